// Moves one tiled dispatch down into another. MergeDispatches.cpp says where that pays.
#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// Why `earlier` cannot run as part of `later`, whatever their tilings. Null if it can.
const char *findHazard(graph::DispatchOp earlier, graph::DispatchOp later, bool inStep);

class MergeRules {
public:
  explicit MergeRules(mlir::Operation *function);

  /// Why the merged dispatch would be wrong, or could not run. Null if it is fine. `inStep` says
  /// that `areInStep` holds.
  const char *findObstacle(graph::DispatchOp earlier, graph::DispatchOp later, bool inStep) const;

private:
  bool fitsBindings(graph::DispatchOp earlier, graph::DispatchOp later) const;

  base::TargetAttr target;
  /// Whether one binding is sure to reach all of the arena.
  bool isArenaSmall;
};

/// Whether one thread can take an element through both maps: whatever one of them writes, they read
/// only at the thread's own offset. A thread loads before it stores, so they may write in place.
bool areInStep(graph::DispatchOp earlier, graph::DispatchOp later);

/// Replaces both by one dispatch, with the place and the tiling of `later`. Its results are those
/// of `later`, and then those of `earlier` that others need.
graph::DispatchOp merge(graph::DispatchOp earlier, graph::DispatchOp later);

} // namespace modelc
