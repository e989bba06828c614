#include "compiler/Analysis/Channels.h"

#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {

Axes findChannelAxes(OpOperand &use) {
  Axes axes;
  if (graph::isContraction(use.getOwner()) && use.getOperandNumber() < 2) {
    auto product = cast<linalg::GenericOp>(use.getOwner());
    for (int64_t loop : graph::getReductionLoops(product))
      if (std::optional<unsigned> axis = product.getMatchingIndexingMap(&use).getResultPosition(
              getAffineDimExpr(loop, product.getContext())))
        axes.push_back(*axis);
  } else if (auto gather = dyn_cast<graph::GatherOp>(use.getOwner())) {
    for (auto [axis, index] : llvm::enumerate(gather.getMap().getResults())) {
      bool isPicked = false;
      index.forEachLeaf(
          [&](const Atom &leaf) { isPicked |= leaf.id >= gather.getType().getRank(); });
      if (!isPicked)
        axes.push_back(static_cast<int64_t>(axis));
    }
  }
  return axes;
}

} // namespace modelc
