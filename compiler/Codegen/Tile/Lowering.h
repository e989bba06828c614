#pragma once

#include "dialects/Kernel/Kernel.h"
#include "dialects/Tile/Tile.h"

namespace modelc {

struct LoweredKernel {
  kernel::FuncOp function;
  /// What a launch must pass besides the tensors.
  Shape sizes;
  bool usesZeros;
  mlir::ArrayAttr failures;
};

/// Writes a kernel of the same name ahead of each source, in parallel.
std::vector<LoweredKernel> lowerToKernels(llvm::ArrayRef<tile::FuncOp> sources);

} // namespace modelc
