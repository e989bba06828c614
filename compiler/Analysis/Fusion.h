// Decides which tensors are stored. Everything else is recomputed where it is read.
#pragma once

#include "dialects/Graph/Graph.h"

#include <vector>

namespace modelc {

struct FusionGroup {
  /// One value, or all the results of a routine that stores them itself.
  llvm::SmallVector<mlir::Value, 1> results;
  /// In program order. Views and casts may be in several groups.
  std::vector<mlir::Operation *> ops;
};

/// An op that costs a reader no more than a load does, so each reader gets its own copy.
bool isFreeToRepeat(mlir::Operation *op);

/// Whether each part would add much to the formulas of where the later ones start.
bool hasManyUnknownParts(graph::ConcatOp concat);

/// The groups that compute `outputs`, in program order.
std::vector<FusionGroup> planFusion(mlir::Operation *function, llvm::ArrayRef<mlir::Value> outputs,
                                    bool fuse);

} // namespace modelc
