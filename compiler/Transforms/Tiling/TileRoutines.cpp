// Attention, box suppression, sparse products, compaction and fused loops have generators of their
// own, each with one way to deal out its work. Their tilings follow from shapes, and need no table.
#include "compiler/Passes.h"
#include "compiler/Target/TileTables.h"
#include "compiler/Transforms/Loops/FusedLoops.h"
#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_TILEROUTINES
#include "compiler/Passes.h.inc"
namespace {

constexpr int64_t kWorkgroup = 64;
/// Sums that one thread holds. A wider result goes in parts, each of which repeats the scores.
constexpr int64_t kMaxHeldWidth = 128;
/// Keys in a block. A longer one rescales less often, but needs more registers and more code.
constexpr int64_t kBlock = 8, kMaxBlock = 12;
constexpr int64_t kSiftUnroll = 4;
/// A workgroup that splits attention's keys has at most this many threads.
constexpr int64_t kSlicedWorkgroup = 256;
/// A sparse product's entries at a time, and the most vectors of sums in a SIMD thread.
constexpr int64_t kEntryUnroll = 4, kSimdSums = 8;

void setTiling(graph::DispatchOp dispatch, const Axes &batch, const Axes &rows, int64_t columns,
               graph::TilingAttr tiling) {
  MLIRContext *context = dispatch.getContext();
  auto list = [&](const Axes &axes) { return DenseI64ArrayAttr::get(context, axes); };
  dispatch.setLayout(dispatch.getStoredOrder());
  dispatch.setAxesAttr(
      graph::AxesAttr::get(context, list(batch), list(rows), list({columns}), list({})));
  dispatch.setTilingAttr(tiling);
}

void tileAttention(graph::DispatchOp dispatch, graph::AttentionOp attention) {
  Shape shape = dispatch.getDomain();
  base::TargetAttr target = getTarget(dispatch);
  const Family &family = getFamily(target.getFamily());
  int64_t queries = std::ssize(shape) - 2;
  int64_t width = std::min({shape.back().getMax(), kMaxHeldWidth, family.registers / 2});
  while (width > 1 && !isMultipleOf(shape.back(), width))
    --width;
  Size keys = getShape(attention.getLogits()).back();
  int64_t block = kBlock;
  while (block <= kMaxBlock && !isMultipleOf(keys, block))
    ++block;
  bool simd = family.simd;
  // A workgroup stays within one head, so that its threads load the same keys.
  int64_t lanes =
      simd ? target.getSubgroupSize()
           : std::min<int64_t>(kWorkgroup, llvm::bit_ceil<uint64_t>(shape[queries].getMax()));
  block = block > kMaxBlock ? kBlock : block;
  int64_t threads = countElements(shape).getMax() / width, slices = 1;
  while (slices < family.keySlices && threads * slices < 4 * family.busyThreads &&
         2 * slices * block <= keys.getMax())
    slices *= 2;
  if (slices > 1)
    lanes = std::min(lanes, std::min(kSlicedWorkgroup, target.getWorkgroupSize()) / slices);
  setTiling(dispatch, allAxes(queries), {queries + 1}, queries,
            graph::TilingAttr::get(dispatch.getContext(), graph::Generator::Attention,
                                   lanes * slices, lanes, width, 1, 1, block, 1, false, simd,
                                   slices, 0, 1, 0));
}

/// Lanes run along the columns, and so share each entry, unless the columns are too few.
void tileSparseProduct(graph::DispatchOp dispatch) {
  Shape shape = dispatch.getDomain();
  base::TargetAttr target = getTarget(dispatch);
  const Family &family = getFamily(target.getFamily());
  int64_t last = std::ssize(shape) - 1, width = shape.back().getMax();
  int64_t threads = family.simd ? target.getSubgroupSize() : family.workgroup;
  auto create = [&](int64_t lanes, int64_t columns, int64_t vector, int64_t band) {
    return graph::TilingAttr::get(dispatch.getContext(), graph::Generator::Sparse, threads, lanes,
                                  1, columns, vector, kEntryUnroll, band, false, family.simd);
  };
  if (width < 4)
    return setTiling(dispatch, allAxes(last - 1), {last}, last - 1, create(threads, 1, 1, 1));
  int64_t vector = !family.simd && isMultipleOf(shape.back(), 4) ? 4 : 1;
  int64_t lanes =
      family.simd ? threads : std::min<int64_t>(threads, llvm::bit_ceil<uint64_t>(width / vector));
  int64_t sums = family.simd ? std::min(kSimdSums, llvm::divideCeilSigned(width, lanes)) : 1;
  // All rows take their turn at one strip of the table, while that is in cache.
  int64_t rows = countElements(std::span(shape).first(last)).getMax();
  setTiling(dispatch, {}, allAxes(last), last,
            create(lanes, sums, vector, std::max<int64_t>(rows, 1)));
}

/// For a generator that deals out its work itself, to workgroups of `threads` or of one vector.
void tileAsWhole(graph::DispatchOp dispatch, graph::Generator generator, int64_t threads,
                 int64_t unroll) {
  base::TargetAttr target = getTarget(dispatch);
  bool simd = getFamily(target.getFamily()).simd;
  int64_t lanes = simd ? target.getSubgroupSize() : threads;
  int64_t last = std::ssize(dispatch.getDomain()) - 1;
  setTiling(dispatch, allAxes(last), {}, last,
            graph::TilingAttr::get(dispatch.getContext(), generator, lanes, lanes, 1, 1, 1, unroll,
                                   1, false, simd));
}

void tileSuppression(graph::DispatchOp dispatch) {
  setTiling(dispatch, {0}, {}, 1,
            graph::TilingAttr::get(dispatch.getContext(), graph::Generator::Suppression, kWorkgroup,
                                   kWorkgroup, 1, 1, 1, kSiftUnroll, 1, false, false));
}

class TileRoutines : public impl::TileRoutinesBase<TileRoutines> {
  void runOnOperation() override {
    for (graph::DispatchOp dispatch : graph::getOpsInOrder<graph::DispatchOp>(getOperation()))
      for (Operation &op : *dispatch.getBody()) {
        if (auto attention = dyn_cast<graph::AttentionOp>(op))
          tileAttention(dispatch, attention);
        else if (isa<graph::SuppressOp>(op))
          tileSuppression(dispatch);
        else if (isa<graph::SparseProductOp>(op))
          tileSparseProduct(dispatch);
        else if (isa<graph::CompactOp>(op))
          tileAsWhole(dispatch, graph::Generator::Compaction, kWorkgroup, kSiftUnroll);
        else if (isa<graph::FusedLoopOp>(op))
          tileAsWhole(dispatch, graph::Generator::Loop, kFusedLoopThreads, kFusedLoopUnroll);
      }
  }
};

} // namespace
} // namespace modelc
