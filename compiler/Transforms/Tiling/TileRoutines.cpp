// Box suppression, sparse products and updates, compaction and fused loops have generators of their
// own, each with one way to deal out its work. Their tilings follow from shapes, and need no table.
#include "compiler/Target/TileTables.h"
#include "compiler/Transforms/Loops/FusedLoops.h"
#include "compiler/Transforms/Passes.h"
#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_TILEROUTINES
#include "compiler/Transforms/Passes.h.inc"
namespace {

constexpr int64_t kWorkgroup = 64;
constexpr int64_t kSiftUnroll = 4;
/// A sparse product's entries at a time, and the most vectors of sums in a SIMD thread.
constexpr int64_t kEntryUnroll = 4, kSimdSums = 8;
/// The rows of an update's block where a SIMD workgroup takes one.
constexpr int64_t kSimdBlockRows = 128;

void setTiling(graph::DispatchOp dispatch, const Axes &batch, const Axes &rows, const Axes &columns,
               graph::TilingAttr tiling) {
  MLIRContext *context = dispatch.getContext();
  auto list = [&](const Axes &axes) { return DenseI64ArrayAttr::get(context, axes); };
  Axes layout;
  for (unsigned result = 0; result < dispatch.getNumResults(); ++result)
    llvm::append_range(layout, dispatch.getStoredOrder(result));
  dispatch.setLayout(layout);
  dispatch.setAxesAttr(
      graph::AxesAttr::get(context, list(batch), list(rows), list(columns), list({})));
  dispatch.setTilingAttr(tiling);
}

/// Lanes run along the columns, and so share each entry, unless the columns are too few.
void tileSparseProduct(graph::DispatchOp dispatch) {
  Shape shape = dispatch.getDomain();
  base::TargetAttr target = getTarget(dispatch);
  const Family &family = getFamily(target.getFamily());
  int64_t last = std::ssize(shape) - 1, width = shape.back().getMax();
  int64_t threads = family.simd ? target.getSimdWidth() : family.workgroup;
  auto create = [&](int64_t lanes, int64_t columns, int64_t vector, int64_t band) {
    return graph::SparseTilingAttr::get(dispatch.getContext(), threads, lanes, columns, vector,
                                        kEntryUnroll, band, family.simd);
  };
  if (width < 4)
    return setTiling(dispatch, allAxes(last - 1), {last}, {last - 1}, create(threads, 1, 1, 1));
  int64_t vector = !family.simd && isMultipleOf(shape.back(), 4) ? 4 : 1;
  int64_t lanes =
      family.simd ? threads : std::min<int64_t>(threads, llvm::bit_ceil<uint64_t>(width / vector));
  int64_t sums = family.simd ? std::min(kSimdSums, llvm::divideCeilSigned(width, lanes)) : 1;
  // All rows take their turn at one strip of the table, while that is in cache.
  int64_t rows = countElements(std::span(shape).first(last)).getMax();
  setTiling(dispatch, {}, allAxes(last), {last},
            create(lanes, sums, vector, std::max<int64_t>(rows, 1)));
}

/// For a generator that divides its work itself. With `simdWidth`, its workgroup is one vector.
template <typename Tiling>
void tileAsWhole(graph::DispatchOp dispatch, int64_t threads, int64_t unroll, int64_t simdWidth) {
  setTiling(dispatch, allAxes(dispatch.getDomain().size()), {}, {},
            Tiling::get(dispatch.getContext(), simdWidth != 0 ? simdWidth : threads, unroll,
                        simdWidth != 0));
}

void tileUpdate(graph::DispatchOp dispatch, graph::UpdateOp update, int64_t simdWidth) {
  Shape shape = dispatch.getDomain();
  int64_t width = chooseBlockWidth(shape.back().getMax(), kWorkgroup, simdWidth);
  // A GPU hides a load's latency behind other threads, so each takes only a few rows.
  int64_t stacked =
      std::max<int64_t>(kWorkgroup * (isMultipleOf(shape.back(), 4) ? 4 : 1) / width, 1);
  update.setWidth(width);
  update.setHeight(std::min(shape.end()[-2].getMax(),
                            simdWidth != 0 ? kSimdBlockRows : stacked * update.kRowsAtOnce));
  tileAsWhole<graph::UpdateTilingAttr>(dispatch, kWorkgroup, 1, simdWidth);
}

class TileRoutines : public impl::TileRoutinesBase<TileRoutines> {
  void runOnOperation() override {
    int64_t simd = getTarget(getOperation()).getSimdWidth();
    for (graph::DispatchOp dispatch : graph::getOpsInOrder<graph::DispatchOp>(getOperation())) {
      Operation *op = dispatch.getRoutine();
      if (isa_and_present<graph::AttentionOp>(op))
        dispatch.setLayout(dispatch.getStoredOrder());
      else if (isa_and_present<graph::SparseProductOp>(op))
        tileSparseProduct(dispatch);
      else if (isa_and_present<graph::SuppressOp>(op))
        tileAsWhole<graph::SuppressionTilingAttr>(dispatch, kWorkgroup, kSiftUnroll, 0);
      else if (isa_and_present<graph::CompactOp>(op))
        tileAsWhole<graph::CompactionTilingAttr>(dispatch, kWorkgroup, kSiftUnroll, simd);
      else if (auto update = dyn_cast_if_present<graph::UpdateOp>(op))
        tileUpdate(dispatch, update, simd);
      else if (isa_and_present<graph::FusedLoopOp>(op))
        tileAsWhole<graph::LoopTilingAttr>(dispatch, kFusedLoopThreads, kFusedLoopUnroll, simd);
    }
  }
};

} // namespace
} // namespace modelc
