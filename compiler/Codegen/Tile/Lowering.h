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
  /// The offsets that it accesses, for each input and then each result.
  std::vector<Interval> touched;
};

/// Writes a kernel of the same name ahead of `source`. The caller erases one of the two.
LoweredKernel lowerToKernel(tile::FuncOp source);

} // namespace modelc
