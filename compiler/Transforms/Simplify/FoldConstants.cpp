// Wraps each weight that the device reads, with the arithmetic that leads up to it, in a
// graph.constant. Nothing is computed here: the serializer evaluates the recipe.
//
// The walk goes backward from the device's work, and stops at the first value that is no larger
// than its sources. So broadcasts stay views, and quantised weights stay narrow.
#include "compiler/Analysis/Constants.h"
#include "compiler/Analysis/Quantized.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Weights/Recipes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_FOLDCONSTANTS
#include "compiler/Transforms/Passes.h.inc"
namespace {

class FoldConstants : public impl::FoldConstantsBase<FoldConstants> {
  void runOnOperation() override {
    SmallVector<Operation *> ops = graph::getOpsInOrder(getOperation());
    ConstantAnalysis constants;
    for (Operation *op : ops)
      constants.add(op);
    for (Operation &op : llvm::make_pointee_range(llvm::reverse(ops))) {
      if (isOpTriviallyDead(&op)) {
        op.erase();
        continue;
      }
      // No kernel takes one, and an earlier pass may have made its recipe too deep.
      if (auto dequantize = dyn_cast<graph::DequantizeOp>(op);
          dequantize && !constants.isCompact(dequantize)) {
        expandDequantization(dequantize);
        op.erase();
        continue;
      }
      if (op.getNumResults() != 1 || !constants.isCompact(op.getResult(0)) ||
          isa<graph::IndexOp>(op))
        continue;
      OpBuilder builder(&op);
      builder.setInsertionPointAfter(&op);
      auto constant = graph::ConstantOp::create(builder, op.getLoc(), op.getResult(0).getType());
      builder.createBlock(&constant.getRecipe());
      IRMapping clones;
      graph::YieldOp::create(builder, op.getLoc(),
                             cloneWithProducers(builder, op.getResult(0), clones));
      op.replaceAllUsesWith(constant);
      op.erase();
    }
  }
};

} // namespace
} // namespace modelc
