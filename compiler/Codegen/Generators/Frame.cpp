#include "compiler/Codegen/Generators/Frame.h"

using namespace mlir;

namespace modelc {

Frame::Frame(TileBuilder &t, graph::DispatchOp dispatch, graph::TilingAttr tiling, Box box)
    : dispatch(dispatch), tiling(tiling), grid(tiling.getGrid()), rows{grid.stacked, grid.rows},
      columns{grid.isWide ? grid.lanes : 1, grid.columns, grid.vector} {
  graph::AxesAttr axes = dispatch.getAxesAttr();
  std::array<ArrayRef<int64_t>, 3> lists = {axes.getBatch(), axes.getRows(), axes.getColumns()};
  for (ArrayRef<int64_t> list : lists)
    matrices.shape.push_back(countElements(pick(box.shape, list)));
  matrices.locate = [lists, box = std::move(box)](const Indices &at) {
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
  Size tile = t.getId(batches * down * across);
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
