// Where a tile lies in its dispatch, and which thread holds each of its elements.
#pragma once

#include "compiler/Analysis/StoredRuns.h"
#include "compiler/Codegen/Generators/TileBuilder.h"

namespace modelc {

/// How one axis of a tile is spread over `threads`: they take turns, each with a vector, until
/// each has `count` vectors.
struct Spread {
  int64_t threads = 1, count = 1, vector = 1;
  bool isCopied = false;

  /// An axis of `extent` elements, all of which each of the same threads holds.
  Spread copied(int64_t extent = 1) const { return {threads, extent, 1, true}; }
};

/// Sees a box of the dispatch's domain as a batch of matrices, as its `axes` say, and cuts those
/// into tiles, as the grid says.
class Frame {
public:
  Frame(TileBuilder &t, graph::DispatchOp dispatch, graph::TilingAttr tiling, Box box);

  graph::DispatchOp dispatch;
  const graph::TilingAttr tiling;
  const graph::Grid grid;
  /// Of the domain: [batch, rows, columns].
  Matrices matrices;
  /// Where this tile starts.
  Size batch, row, column;
  /// How the threads hold the tile of the result.
  Spread rows, columns;

  Form spread(const Spread &down, const Spread &across) const;
  Form getForm() const { return spread(rows, columns); }
  Indices getOrigin() const { return {batch, row, column}; }
};

} // namespace modelc
