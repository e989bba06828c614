// A dynamically quantised layer scales its integer sums by `a * b`, where `a` is found at run time
// and `b` is a weight's. That small product is then broadcast, so fusion would give it a dispatch
// of its own. Here the factors are broadcast instead, and the epilogue multiplies them.
#include "compiler/Analysis/Constants.h"
#include "compiler/Analysis/Matchers.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_INLINESCALES
#include "compiler/Transforms/Passes.h.inc"
namespace {

bool isConvertedInteger(Value value) {
  while (auto view = value.getDefiningOp<graph::ViewInterface>())
    value = view.getSource();
  return static_cast<bool>(matchElementwise<arith::SIToFPOp>(value));
}

void spreadFactors(graph::ViewOp broadcast, linalg::GenericOp product) {
  OpBuilder builder(broadcast);
  Shape shape = getShape(broadcast.getType());
  auto factors = llvm::map_to_vector(product.getInputs(), [&](Value factor) {
    return builder.createOrFold<graph::ViewOp>(broadcast.getLoc(), factor, shape,
                                               broadcast.getMap().getResults());
  });
  broadcast.replaceAllUsesWith(
      graph::createElementwise(builder, product.getLoc(), shape, getElementType(broadcast), factors,
                               [&](OpBuilder &nested, ValueRange values) {
                                 return graph::inlineBody(nested, product, values)[0];
                               }));
}

class InlineScales : public impl::InlineScalesBase<InlineScales> {
  void runOnOperation() override {
    ConstantAnalysis constants;
    for (Operation *op : graph::getOpsInOrder(getOperation())) {
      constants.add(op);
      if (!graph::isElementwise(op) || !matchElementwise<arith::MulFOp>(op->getResult(0)) ||
          llvm::none_of(op->getOperands(), isConvertedInteger))
        continue;
      for (Value operand : op->getOperands()) {
        auto broadcast = operand.getDefiningOp<graph::ViewOp>();
        if (!broadcast || broadcast.getPad() || !broadcast->hasOneUse() ||
            constants.isConstant(broadcast.getInput()))
          continue;
        if (matchElementwise<arith::MulFOp>(broadcast.getInput()))
          spreadFactors(broadcast, broadcast.getInput().getDefiningOp<linalg::GenericOp>());
      }
    }
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace modelc
