#pragma once

#include "mlir/IR/Operation.h"

#include <vector>

namespace modelc {

/// A `spirv.module`, optimised and then validated for Vulkan 1.1 by SPIRV-Tools. Throws a Refusal.
std::vector<std::vector<uint32_t>> buildSpirvBinaries(llvm::ArrayRef<mlir::Operation *> modules);

std::string disassemble(const std::vector<uint32_t> &binary);

/// The module's kernels, in their order.
llvm::SmallVector<mlir::Operation *> getSpirvModules(mlir::Operation *module);

} // namespace modelc
