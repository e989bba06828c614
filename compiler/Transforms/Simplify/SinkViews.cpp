// Rewrites f(reshape(x), y) as reshape(f(x, y')) for an elementwise f, and the same for transposes,
// where y' is y seen through the inverse. Afterwards an epilogue always has its producer's own
// indices, so fusion never has to invert a view, and every view is applied by a reader.
//
// One forward walk carries a view past a whole chain. A view stays if its source is stored anyway.
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"
#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_SINKVIEWS
#include "compiler/Transforms/Passes.h.inc"
namespace {

bool isInvertible(Operation *op) {
  auto view = dyn_cast<graph::ViewOp>(op);
  return view ? view.getPermutation().has_value() : isa<graph::ReshapeOp>(op);
}

/// `value` has the shape of `view`'s result, and the answer has that of its source.
Value applyInverse(OpBuilder &builder, graph::ViewInterface view, Value value) {
  Location location = value.getLoc();
  if (auto transpose = dyn_cast<graph::ViewOp>(*view))
    return graph::createTranspose(builder, location, value,
                                  invertPermutation(transpose.getPermutation().value_or(Axes())));
  Shape shape = getShape(view.getSource());
  if (!value.getDefiningOp<graph::ViewOp>() || isInvertible(value.getDefiningOp()))
    return builder.createOrFold<graph::ReshapeOp>(location, value, shape);
  // A broadcast stays one view, so that later passes see which axes it varies along.
  Indices indices =
      graph::ReshapeOp::create(builder, location, value, shape).mapIndices(indicesOf(shape));
  return builder.createOrFold<graph::ViewOp>(location, value, shape, indices);
}

class SinkViews : public impl::SinkViewsBase<SinkViews> {
  void runOnOperation() override {
    movable.clear();
    for (Operation *op : graph::getOpsInOrder(getOperation())) {
      if (graph::isElementwise(op))
        sinkThrough(cast<linalg::GenericOp>(op));
      else if (isInvertible(op))
        consider(cast<graph::ViewInterface>(op));
    }
    eraseDeadOps(getOperation());
  }

  void consider(graph::ViewInterface view) {
    Operation *producer = view.getSource().getDefiningOp();
    bool computed = isa_and_present<linalg::GenericOp, graph::AttentionOp>(producer) ||
                    movable.contains(producer);
    bool feedsElementwise = llvm::all_of(view->getUsers(), [](Operation *user) {
      return graph::isElementwise(user) || isInvertible(user);
    });
    if (computed && view.getSource().hasOneUse() && feedsElementwise)
      movable.insert(view);
  }

  void sinkThrough(linalg::GenericOp generic) {
    auto isMovable = [&](Value input) { return movable.contains(input.getDefiningOp()); };
    auto first = llvm::find_if(generic.getInputs(), isMovable);
    if (first == generic.getInputs().end())
      return;
    SmallVector<graph::ViewInterface> chain;
    for (Value input = *first; isMovable(input); input = chain.back().getSource())
      chain.push_back(input.getDefiningOp<graph::ViewInterface>());

    OpBuilder builder(generic);
    SmallVector<Value> inputs = generic.getInputs();
    for (graph::ViewInterface view : chain)
      for (Value &input : inputs)
        input = input == view->getResult(0) ? view.getSource() : applyInverse(builder, view, input);
    Value result = graph::createElementwise(
        builder, generic.getLoc(), getShape(chain.back().getSource()),
        getElementType(generic.getResult(0)), inputs, [&](OpBuilder &nested, ValueRange values) {
          return graph::inlineBody(nested, generic, values)[0];
        });

    SmallVector<graph::ViewInterface> moved;
    for (graph::ViewInterface view : llvm::reverse(chain)) {
      Operation *copy = builder.clone(*view);
      copy->setOperand(0, result);
      copy->getResult(0).setType(
          getTensorType(getShape(copy->getResult(0)), getElementType(result)));
      result = copy->getResult(0);
      moved.push_back(cast<graph::ViewInterface>(copy));
    }
    generic.getResult(0).replaceAllUsesWith(result);
    generic.erase();
    for (graph::ViewInterface view : moved)
      consider(view);
  }

  DenseSet<Operation *> movable;
};

} // namespace
} // namespace modelc
