#include "compiler/Codegen/Generators/Frame.h"

using namespace mlir;

namespace modelc {

/// Reorders an image's pixels so that each `grid.rows` in a row make a patch.
static Size gatherPatches(const Size &pixel, const graph::Grid &grid, const Size &line) {
  int64_t width = grid.rows / grid.patch;
  Size patch = floorDiv(pixel, grid.rows), inPatch = mod(pixel, grid.rows);
  Size across = floorDiv(line, width);
  return (floorDiv(patch, across) * grid.patch + floorDiv(inPatch, width)) * line +
         mod(patch, across) * width + mod(inPatch, width);
}

Frame::Frame(TileBuilder &t, graph::DispatchOp dispatch, graph::TilingAttr tiling, Box box,
             Splitting parts)
    : dispatch(dispatch), tiling(tiling), grid(tiling.getGrid()), splitting(std::move(parts)),
      rows{grid.stacked, grid.rows},
      columns{grid.isWide ? grid.lanes : 1, grid.columns, grid.vector} {
  graph::AxesAttr axes = dispatch.getAxesAttr();
  std::array<ArrayRef<int64_t>, 3> lists = {axes.getBatch(), axes.getRows(), axes.getColumns()};
  for (ArrayRef<int64_t> list : lists)
    matrices.shape.push_back(countElements(pick(box.shape, list)));
  // A piece of a dispatch may cut through groups and patches, and then does without them.
  bool isWhole = llvm::all_of(box.start, [](const Size &start) { return start == 0; });
  int64_t group = isWhole && isMultipleOf(matrices.shape[0], grid.group) ? grid.group : 1;
  Size line = lists[1].empty() ? 1 : box.shape[lists[1].back()];
  bool hasPatches = grid.patch > 1 && isMultipleOf(line, grid.rows / grid.patch) &&
                    isMultipleOf(matrices.shape[1], line * grid.patch);
  matrices.shape[0] = floorDiv(matrices.shape[0], group);
  matrices.shape[1] = matrices.shape[1] * group;
  reorder = [=, grid = grid](const Size &matrix, const Size &place) {
    return std::pair(matrix * group + mod(place, group),
                     hasPatches ? gatherPatches(place, grid, line) : floorDiv(place, group));
  };
  matrices.locate = [lists, reorder = reorder, box = std::move(box)](Indices at) {
    std::tie(at[0], at[1]) = reorder(at[0], at[1]);
    Indices indices(box.shape.size());
    for (auto [list, index] : llvm::zip(lists, at))
      place(indices, list, delinearize(index, pick(box.shape, list)));
    for (auto [index, start] : llvm::zip(indices, box.start))
      index = index + start;
    return indices;
  };

  const Size &batches = matrices.shape[0];
  Size down = ceilDiv(matrices.shape[1], grid.getHeight());
  Size across = ceilDiv(matrices.shape[2], grid.getWidth());
  Size tiles = batches * down * across, tile = t.getId(splitting.count * tiles);
  if (splitting.count != 1) {
    split = t.rename(floorDiv(tile, tiles), splitting.count);
    tile = t.rename(mod(tile, tiles), tiles);
  }
  if (batches != 1) {
    batch = t.rename(floorDiv(tile, down * across), batches);
    tile = mod(tile, down * across);
  }
  // Tiles run down bands of rows, the last of which may be shorter.
  Size top = floorDiv(tile, across * grid.band) * grid.band, inBand = mod(tile, across * grid.band);
  Size height =
      isMultipleOf(down, grid.band) ? Size(grid.band) : max(min(down - top, grid.band), 1);
  row = t.rename(top + mod(inBand, height), down) * grid.getHeight();
  column = t.rename(floorDiv(inBand, height), across) * grid.getWidth();
}

void Frame::writePart(TileBuilder &t, Value tile, const Size &part, const Size &width,
                      int64_t shift) const {
  Shape shape = {splitting.scratch[0], matrices.shape[0], matrices.shape[1], width};
  Indices at = indicesOf(shape);
  std::tie(at[1], at[2]) = reorder(at[1], at[2]);
  t.write(tile, {part, batch, row, width == 1 ? 0 : column}, shape,
          linearize(at, splitting.scratch) + shift);
}

Form Frame::spread(const Spread &down, const Spread &across) const {
  Shape registers = {down.count * down.vector, across.count * across.vector};
  Shape domain = {down.threads, across.threads, countElements(registers)};
  Indices at = indicesOf(domain), own = delinearize(at[2], registers);
  auto locate = [](const Spread &axis, const Size &thread, const Size &number) {
    return axis.isCopied ? number
                         : (floorDiv(number, axis.vector) * axis.threads + thread) * axis.vector +
                               mod(number, axis.vector);
  };
  auto getExtent = [](const Spread &axis) {
    return (axis.isCopied ? 1 : axis.threads) * axis.count * axis.vector;
  };
  MLIRContext *context = tiling.getContext();
  auto map = base::IndexMapAttr::get(context, domain,
                                     {locate(down, at[0], own[0]), locate(across, at[1], own[1])});
  int64_t vector = grid.simd && !across.isCopied ? across.threads : across.vector;
  return {getExtent(down), getExtent(across), tile::ThreadsAttr::get(context, map, vector)};
}

} // namespace modelc
