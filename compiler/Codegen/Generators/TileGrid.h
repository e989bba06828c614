// Deals the elements of a tensor to threads, as `graph::TilingAttr` describes. All three generators
// start from it.
//
// A tile that hangs over the edge repeats the last row or column instead, so loads need no guard,
// every thread reaches every barrier, and only stores are conditional.
#pragma once

#include "compiler/Codegen/Emit/TensorReader.h"

namespace modelc {

/// A place along rows or columns. `index` is safe to load at; `inside` says whether it is this
/// thread's to store.
struct Slot {
  Size index;
  Condition inside;
  /// For an element of a vector that may hang over the edge: where it would be without that edge.
  std::optional<Size> unclamped;
};

/// The `step`th vector that this lane takes from `extent` elements.
Slot spreadOverLanes(KernelBuilder &kernel, const Size &step, const Size &extent);

class TileGrid {
public:
  TileGrid(KernelBuilder &kernel, graph::AxesAttr axes);

  const Size &getWorkgroups() const { return workgroups; }
  size_t countRows() const { return rows.size(); }
  /// In elements, not vectors.
  size_t countColumns() const { return columns.size(); }

  Indices getIndices(size_t row, size_t column) const;
  Condition getInside(size_t row, size_t column) const;
  const Slot &getColumn(size_t column) const { return columns[column]; }

  /// The indices of any row and column of this tile's matrix.
  Indices locate(const Size &row, const Size &column) const;
  /// With a stage: a row, and a vector of columns, of the workgroup's block.
  Size getBlockRow(const Size &row) const;
  std::vector<Slot> getBlockVector(const Size &position) const;
  const Size &getWidth() const { return width; }

  /// Computes the dispatch's value at each element of the tile, then stores them all.
  void storeTile(TensorReader &reader, graph::DispatchOp dispatch) const;

private:
  std::vector<Slot> splitVector(const Size &position) const;

  KernelBuilder &kernel;
  Shape shape;
  graph::AxesAttr axes;
  Size height, width, workgroups, rowTile, columnTile;
  Slot batch;
  std::vector<Slot> rows, columns;
};

/// Where the yielded tensor's element is stored.
Size getStoredOffset(graph::DispatchOp dispatch, const Indices &indices);

} // namespace modelc
