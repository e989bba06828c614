#include "compiler/Codegen/Generators/TileGrid.h"

#include "compiler/Codegen/Launch/Concatenations.h"

using namespace mlir;

namespace modelc {
namespace {

Slot makeSlot(KernelBuilder &kernel, const Size &index, const Size &extent) {
  return {kernel.clamp(index, extent), {extent - 1 - index}};
}

/// The row and column of a tile, when tiles run down bands of `band` rows. The last may be shorter.
std::pair<Size, Size> locateInBands(KernelBuilder &kernel, const Size &tile, const Size &rows,
                                    const Size &columns, int64_t band) {
  Size top = floorDiv(tile, columns * band) * band, inBand = mod(tile, columns * band);
  Size height = isMultipleOf(rows, band) ? Size(band) : max(min(rows - top, band), 1);
  return {kernel.rename(top + mod(inBand, height), rows),
          kernel.rename(floorDiv(inBand, height), columns)};
}

} // namespace

Slot spreadOverLanes(KernelBuilder &kernel, const Size &step, const Size &extent) {
  int64_t lanes = kernel.tiling.getLanes(), vector = kernel.tiling.getVector();
  Size wanted = step * lanes + kernel.getLane();
  if (!kernel.tiling.getSimd()) {
    Slot slot = makeSlot(kernel, wanted, floorDiv(extent, vector));
    return {slot.index * vector, slot.inside};
  }
  // Clamping each lane would hide that they are neighbours.
  if (!isMultipleOf(extent, lanes))
    kernel.allowIdleLanes();
  return {kernel.clamp(step, ceilDiv(extent, lanes)) * lanes + kernel.getLane(),
          {extent - 1 - wanted}};
}

TileGrid::TileGrid(KernelBuilder &kernel, graph::AxesAttr axes)
    : kernel(kernel), shape(kernel.piece.shape), axes(axes) {
  graph::TilingAttr tiling = kernel.tiling;
  auto count = [&](DenseI64ArrayAttr list) {
    return countElements(pick(shape, list.asArrayRef()));
  };
  height = count(axes.getRows());
  width = count(axes.getColumns());
  Size rowTiles = ceilDiv(height, tiling.getHeight()),
       columnTiles = ceilDiv(width, tiling.getWidth());
  Size perMatrix = rowTiles * columnTiles, tiles = count(axes.getBatch()) * perMatrix;
  bool isStaged = tiling.getStage() != 0;
  int64_t perGroup = isStaged ? 1 : tiling.getTilesInGroup();
  workgroups = ceilDiv(tiles, perGroup);

  Slot tile = makeSlot(kernel,
                       kernel.getWorkgroupId(workgroups) * perGroup +
                           (isStaged ? 0 : kernel.getTileInGroup()),
                       tiles);
  bool single = count(axes.getBatch()) == 1;
  batch = {single ? 0 : kernel.rename(floorDiv(tile.index, perMatrix), count(axes.getBatch())),
           tile.inside};
  std::tie(rowTile, columnTile) =
      locateInBands(kernel, single ? tile.index : mod(tile.index, perMatrix), rowTiles, columnTiles,
                    tiling.getBand());
  // In a block, neighbouring threads take neighbouring rows, which lie in different banks.
  for (int64_t row = 0; row < tiling.getRows(); ++row) {
    Size inTile = isStaged ? row * tiling.getTilesInGroup() + kernel.getTileInGroup() : Size(row);
    rows.push_back(makeSlot(kernel, rowTile * tiling.getHeight() + inTile, height));
  }
  for (int64_t column = 0; column < tiling.getColumns(); ++column) {
    Size step = columnTile * tiling.getColumns() + column;
    if (tiling.getSplitRows())
      columns.push_back(width == 1 && column == 0 ? Slot() : makeSlot(kernel, step, width));
    else if (tiling.getSimd())
      columns.push_back(spreadOverLanes(kernel, step, width));
    else
      llvm::append_range(columns, splitVector(step * tiling.getLanes() + kernel.getLane()));
  }
}

std::vector<Slot> TileGrid::splitVector(const Size &position) const {
  int64_t vector = kernel.tiling.getVector();
  Slot whole = makeSlot(kernel, position, ceilDiv(width, vector));
  std::vector<Slot> elements;
  for (int64_t element = 0; element < vector; ++element) {
    Size index = whole.index * vector + element;
    if (element == 0 || isMultipleOf(width, vector))
      elements.push_back({index, whole.inside});
    else
      elements.push_back(
          {kernel.clamp(index, width), {width - 1 - position * vector - element}, index});
  }
  return elements;
}

Size TileGrid::getBlockRow(const Size &row) const {
  return kernel.clamp(rowTile * kernel.tiling.getHeight() + row, height);
}

std::vector<Slot> TileGrid::getBlockVector(const Size &position) const {
  return splitVector(columnTile * (kernel.tiling.getWidth() / kernel.tiling.getVector()) +
                     position);
}

Indices TileGrid::locate(const Size &row, const Size &column) const {
  Indices indices(shape.size());
  auto spread = [&](ArrayRef<int64_t> list, const Size &index) {
    place(indices, list, delinearize(index, pick(shape, list)));
  };
  spread(axes.getBatch(), batch.index);
  spread(axes.getRows(), row);
  spread(axes.getColumns(), column);
  for (auto [index, start] : llvm::zip(indices, kernel.piece.start))
    index = index + start;
  return indices;
}

Indices TileGrid::getIndices(size_t row, size_t column) const {
  return locate(rows[row].index, columns[column].index);
}

Condition TileGrid::getInside(size_t row, size_t column) const {
  Condition inside = batch.inside;
  llvm::append_range(inside, rows[row].inside);
  llvm::append_range(inside, columns[column].inside);
  return inside;
}

void TileGrid::storeTile(TensorReader &reader, graph::DispatchOp dispatch) const {
  // All loads come before the first store, which a driver would not move them across.
  Values values;
  for (size_t row = 0; row < rows.size(); ++row)
    for (size_t column = 0; column < columns.size(); ++column) {
      reader.setActive(getInside(row, column));
      values.push_back(reader.read(dispatch.getYielded(), getIndices(row, column)));
    }
  size_t vector = isMultipleOf(width, kernel.tiling.getVector()) ? kernel.tiling.getVector() : 1;
  for (size_t row = 0; row < rows.size(); ++row)
    for (size_t first = 0; first < columns.size(); first += vector)
      kernel.guard(getInside(row, first), [&] {
        for (size_t column = first; column < first + vector; ++column)
          kernel.store(values[row * columns.size() + column],
                       getStoredOffset(dispatch, getIndices(row, column)));
      });
}

Size getStoredOffset(graph::DispatchOp dispatch, const Indices &indices) {
  Indices stored = pick(indices, dispatch.getStoredOrder());
  auto placement = dispatch->getAttrOfType<base::IndexMapAttr>(kPlacementAttribute);
  return placement ? placement.apply(stored)[0] : linearize(stored, getShape(dispatch.getType()));
}

} // namespace modelc
