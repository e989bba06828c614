// Which of SPIR-V's capabilities a kernel may use on its target, and which it then declares.
#pragma once

#include "dialects/Base/Base.h"

#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"

namespace modelc {

/// For MLIR's conversion patterns.
mlir::spirv::TargetEnvAttr allowCapabilities(base::TargetAttr target);

/// Declares those of the allowed capabilities that a `spirv.module`'s ops and types call for, and
/// notes the device's features behind them.
void declareCapabilities(mlir::Operation *module, base::TargetAttr target);

} // namespace modelc
