// A loop works in memory of its own, so each state of the model is copied before it and after it.
// A loop of one workgroup does that itself, and a short run is then a single launch.
#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// Moves into the loop's dispatch, which has no inputs yet, the work of the dispatches that only
/// fill or copy its initial values. Those are left for the caller to erase.
void inlineInitialCopies(graph::FusedLoopOp loop);

/// Makes the loop's results the model's outputs and states, where a dispatch only copies them
/// there.
void dropFinalCopies(graph::FusedLoopOp loop);

} // namespace modelc
