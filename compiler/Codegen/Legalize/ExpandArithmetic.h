#pragma once

#include "mlir/IR/Operation.h"

namespace modelc {

/// Roughly how many instructions the scalar ops inside `op` become, with loops at their longest.
int64_t countInstructions(mlir::Operation *op);

} // namespace modelc
