#pragma once

#include "compiler/Transforms/Tiling/Rating.h"

namespace modelc {

/// As `rankTilings`, for a dispatch with `graph.attention`, at this number of queries.
std::vector<TilingCandidate> rankAttentionTilings(graph::DispatchOp dispatch, int64_t queries,
                                                  bool explains);

/// The row as a tiling for heads of this width, before it is adapted to the queries and keys.
graph::AttentionTilingAttr createAttentionTiling(const TileRow &row, base::TargetAttr target,
                                                 int64_t width);

/// Whether two matmuls and a softmax are rated above every fused kernel, for many queries.
bool prefersUnfusedAttention(base::TargetAttr target, int64_t width);

} // namespace modelc
