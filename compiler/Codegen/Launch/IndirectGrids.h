#pragma once

#include "compiler/Codegen/Launch/SizeEmitter.h"

#include "mlir/IR/SymbolTable.h"

namespace modelc {

/// A launch of the largest grid, whose last inputs are the words of `used`.
struct OpenGrid {
  kernel::LaunchOp launch;
  Reads used;
  /// How many of its workgroups are needed.
  Size needed;
};

/// Makes the large ones among these launches indirect. They are in program order, and the host
/// reads nothing between them.
void makeGridsIndirect(llvm::ArrayRef<OpenGrid> grids, mlir::SymbolTable &kernels);

} // namespace modelc
