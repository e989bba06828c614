// lavapipe runs the body of a loop once with no lane active even where the loop has no iteration.
// A descriptor that the body fetches before an inner loop or branch, and uses behind it, is then
// null, and the process crashes. The driver does skip a branch that no lane takes, so each such
// loop is put into one. Any program may meet lavapipe, and a GPU pays one comparison.
#include "compiler/Arithmetic/Scalar.h"
#include "compiler/Codegen/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_GUARDEMPTYLOOPS
#include "compiler/Codegen/Passes.h.inc"
namespace {

bool hasInnerControl(Operation *loop) {
  return llvm::any_of(loop->getRegions().back().getOps(),
                      [](Operation &op) { return op.getNumRegions() != 0; });
}

/// Null if the loop is known to run.
Value testFirstIteration(OpBuilder &builder, scf::ForOp loop) {
  if (getConstantIntValue(loop.getUpperBound()) && getConstantIntValue(loop.getLowerBound()))
    return {};
  return ScalarValue(builder, loop.getLowerBound()) < ScalarValue(builder, loop.getUpperBound());
}

/// The generators' loops pass all their values on, and test them with no side effect.
Value testFirstIteration(OpBuilder &builder, scf::WhileOp loop) {
  IRMapping clones;
  clones.map(loop.getBeforeArguments(), loop.getInits());
  for (Operation &op : loop.getBeforeBody()->without_terminator())
    builder.clone(op, clones);
  return clones.lookupOrDefault(loop.getConditionOp().getCondition());
}

template <typename Loop>
void guard(Loop loop) {
  OpBuilder builder(loop);
  Value runs = hasInnerControl(loop) ? testFirstIteration(builder, loop) : Value();
  if (!runs)
    return;
  auto yield = [](ValueRange values) {
    return [=](OpBuilder &inner, Location at) { scf::YieldOp::create(inner, at, values); };
  };
  auto branch = scf::IfOp::create(builder, loop.getLoc(), runs, yield(loop.getResults()),
                                  yield(loop.getInits()));
  loop->moveBefore(branch.thenYield());
  loop->replaceUsesWithIf(branch.getResults(),
                          [&](OpOperand &use) { return use.getOwner() != branch.thenYield(); });
}

class GuardEmptyLoops : public impl::GuardEmptyLoopsBase<GuardEmptyLoops> {
  void runOnOperation() override {
    getOperation().walk(guard<scf::ForOp>);
    getOperation().walk(guard<scf::WhileOp>);
  }
};

} // namespace
} // namespace modelc
