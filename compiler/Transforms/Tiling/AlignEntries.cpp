// A weight is packed for the width of its matmul's tiles, so two entries that tile it differently
// would each have a copy on the device. The matmul with the most elements keeps its tiling, and the
// others read its layout. One whose width is no multiple of that takes its best
// candidate of that width.
#include "compiler/Analysis/AccessPatterns.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/Tiling/Packing.h"
#include "compiler/Transforms/Tiling/TilingCandidates.h"
#include "compiler/Weights/Recipes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_ALIGNENTRIES
#include "compiler/Transforms/Passes.h.inc"
namespace {

void align(graph::DispatchOp dispatch, int64_t width) {
  int64_t own = dispatch.getTilingAttr().getGrid().getWidth();
  if (own == width)
    return;
  if (own % width == 0) {
    dispatch->setAttr(kPackedWidthAttribute, Builder(dispatch).getI64IntegerAttr(width));
    return;
  }
  for (const TilingCandidate &candidate : rankTilings(dispatch)) {
    if (candidate.tiling.getGrid().getWidth() != width || candidate.axes != dispatch.getAxesAttr())
      continue;
    dispatch.setTilingAttr(candidate.tiling);
    dispatch.removeVariantsAttr();
    if (SmallVector<Attribute> variants = findVariants(dispatch, candidate); !variants.empty())
      dispatch.setVariantsAttr(ArrayAttr::get(dispatch.getContext(), variants));
    return;
  }
}

class AlignEntries : public impl::AlignEntriesBase<AlignEntries> {
  void runOnOperation() override {
    auto entries = getOperation().getOps<func::FuncOp>();
    if (llvm::hasSingleElement(entries))
      return;
    std::map<std::string, SmallVector<graph::DispatchOp>> readers;
    for (func::FuncOp entry : entries)
      for (graph::DispatchOp dispatch : graph::getOpsInOrder<graph::DispatchOp>(entry)) {
        linalg::GenericOp matmul = graph::findOp(dispatch, graph::isContraction);
        for (Value factor : matmul ? matmul.getInputs().take_front(2) : ValueRange())
          if (auto input = dyn_cast<BlockArgument>(factor); input && getWeight(input))
            readers[describeRecipe(graph::getYielded(*getWeight(input).getBody()))].push_back(
                dispatch);
      }
    for (const SmallVector<graph::DispatchOp> &same : llvm::make_second_range(readers)) {
      graph::DispatchOp leader = std::ranges::max(same, {}, [](graph::DispatchOp each) {
        return countElements(each.getDomain()).getMax();
      });
      for (graph::DispatchOp dispatch : same)
        if (dispatch->getParentOfType<func::FuncOp>() != leader->getParentOfType<func::FuncOp>())
          align(dispatch, leader.getTilingAttr().getGrid().getWidth());
    }
  }
};

} // namespace
} // namespace modelc
