#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// One backward sweep is enough, because users follow what they use.
inline void eraseDeadOps(mlir::Operation *function) {
  llvm::SmallVector<mlir::Operation *> ops = graph::getOpsInOrder(function);
  for (mlir::Operation *op : llvm::reverse(ops))
    if (mlir::isOpTriviallyDead(op))
      op->erase();
}

} // namespace modelc
