#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseMap.h"

namespace modelc {

/// Counts the reads that one element of a recipe takes. The evaluator shares a value among its
/// elementwise users, but follows each path through views and concats on its own, and a small
/// graph can have exponentially many of those.
class RecipeReads {
public:
  /// Ops come in order. False if the op's result would take too many.
  bool add(mlir::Operation *op);

private:
  /// For each value, the nearest ops above it that are not elementwise, and their reads.
  using Sources = llvm::SmallDenseMap<mlir::Operation *, int64_t, 2>;
  llvm::DenseMap<mlir::Value, Sources> sources;
};

} // namespace modelc
