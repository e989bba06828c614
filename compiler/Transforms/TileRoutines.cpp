// Attention and box suppression have generators of their own, each with one way to deal out its
// work. Their layouts and tilings follow from their shapes, and need no table.
#include "compiler/Passes.h"
#include "compiler/Target/TileTables.h"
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
  setTiling(dispatch, allAxes(queries), {queries + 1}, queries,
            graph::TilingAttr::get(dispatch.getContext(), graph::Generator::Attention, lanes, lanes,
                                   width, 1, 1, block > kMaxBlock ? kBlock : block, 1, false,
                                   simd));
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
      }
  }
};

} // namespace
} // namespace modelc
