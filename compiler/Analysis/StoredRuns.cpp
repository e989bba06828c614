#include "compiler/Analysis/StoredRuns.h"

#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {

/// The axes along which a thread's registers are neighbours, and how many of them are.
static std::pair<ArrayRef<int64_t>, int64_t> findRun(graph::AxesAttr axes,
                                                     graph::TilingAttr tiling) {
  graph::Grid grid = tiling.getGrid();
  if (isa<graph::AttentionTilingAttr>(tiling) && grid.lanes == 1)
    return {axes.getColumns(), grid.columns * grid.vector};
  if (isa<graph::RowTilingAttr>(tiling))
    return {axes.getReduced(), grid.vector};
  return {axes.getColumns(), grid.vector};
}

int64_t getStripStep(graph::DispatchOp dispatch) {
  int64_t step = dispatch.getStripsAttr().getGranule();
  while (!isMultipleOf(dispatch.getDomain()[dispatch.getStripsAttr().getAxis()], step))
    step /= 2;
  return step;
}

Box getLaunchBox(graph::DispatchOp dispatch, const Shape &domain) {
  Box box = {Shape(domain.size()), domain};
  graph::StripsAttr strips = dispatch.getStripsAttr();
  if (!strips)
    return box;
  int64_t granule = strips.getGranule(), longest = 0, begin = 0;
  for (int64_t end : strips.getEnds().asArrayRef())
    longest = std::max(longest, end - std::exchange(begin, end));
  Size &length = box.shape[strips.getAxis()];
  int64_t step = getStripStep(dispatch);
  // The length's range is rounded up, so that more dispatches can share a kernel.
  box.start[strips.getAxis()] =
      Size::symbol(kStripStart.str(), 0, (length.getMax() - 1) / granule) * granule;
  length = Size::symbol(kStripLength.str(), 0,
                        static_cast<int64_t>(llvm::PowerOf2Ceil(llvm::divideCeil(longest, step)))) *
           step;
  return box;
}

bool storesInFours(graph::DispatchOp dispatch, unsigned result, graph::TilingAttr tiling,
                   const Box &box) {
  auto [along, length] = findRun(dispatch.getAxesAttr(), tiling);
  Shape extents = pick(box.shape, along);
  if (graph::storesItself(dispatch.getYielded(result).getDefiningOp()) || length % 4 != 0 ||
      !isMultipleOf(countElements(extents), 4))
    return false;
  Size run = Size::index(static_cast<int>(box.shape.size()), floorDiv(countElements(extents), 4));
  auto getOffset = [&, along = along](int64_t element) {
    Indices indices = indicesOf(box.shape);
    place(indices, along, delinearize(run * 4 + element, extents));
    for (auto [index, start] : llvm::zip(indices, box.start))
      index = index + start;
    return dispatch.getStoredOffset(result, indices);
  };
  Size first = getOffset(0);
  return isMultipleOf(first, 4) && llvm::all_of(llvm::seq<int64_t>(1, 4), [&](int64_t element) {
           return getOffset(element) == first + element;
         });
}

bool needsFours(Type storage, base::TargetAttr target) {
  return storage.isInteger(8) || (storage.isF16() && !target.hasHalfAccesses());
}

} // namespace modelc
