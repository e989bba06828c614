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

/// Where several workgroups share each tile's reduction, one kernel leaves their parts in a scratch
/// tensor, and a second adds them up.
struct Splitting {
  Size count = 1;
  /// [parts, batch, rows, columns], at their largest. Empty where nothing is split.
  Shape scratch;
};

/// Sees a box of the dispatch's domain as a batch of matrices, as its `axes` say, and cuts those
/// into tiles, as the grid says.
class Frame {
public:
  Frame(TileBuilder &t, graph::DispatchOp dispatch, graph::TilingAttr tiling, Box box,
        Splitting splitting = {});

  graph::DispatchOp dispatch;
  const graph::TilingAttr tiling;
  const graph::Grid grid;
  /// Of the domain: [batch, rows, columns].
  Matrices matrices;
  /// Where this tile starts.
  Size batch, row, column;
  const Splitting splitting;
  /// Which of the tile's workgroups this is.
  Size split;
  /// How the threads hold the tile of the result.
  Spread rows, columns;

  Form spread(const Spread &down, const Spread &across) const;
  Form getForm() const { return spread(rows, columns); }
  Indices getOrigin() const { return {batch, row, column}; }
  /// Stores the first `width` columns of a tile in scratch matrix `part`, from column `shift` on.
  void writePart(TileBuilder &t, mlir::Value tile, const Size &part, const Size &width,
                 int64_t shift = 0) const;

private:
  /// From a batch and a row of `matrices` to those that the dispatch's axes count.
  std::function<std::pair<Size, Size>(const Size &, const Size &)> reorder;
};

} // namespace modelc
