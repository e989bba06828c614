// A concatenation needs no copy where the dispatches that compute its parts can store them straight
// into its result.
#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// On the dispatch of a part: a map from the indices of its own result to an offset in the whole.
constexpr llvm::StringLiteral kPlacementAttribute = "graph.placement";

/// If the dispatch only concatenates, and nothing else needs its inputs, gives each of their
/// dispatches a placement and returns true. The dispatch then needs no kernel.
bool placeParts(graph::DispatchOp whole);

} // namespace modelc
