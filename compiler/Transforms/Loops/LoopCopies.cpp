#include "compiler/Transforms/Loops/LoopCopies.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace modelc {
namespace {

/// Each state and each output is a buffer of its own.
bool mayBindPorts(graph::FusedLoopOp loop) {
  base::TargetAttr target = getTarget(loop);
  auto model = dyn_cast<func::FuncOp>(loop->getParentOp()->getParentOp());
  // The weights, the arena and the status take one binding each.
  return model &&
         (target.getDeviceAddresses() ||
          model.getNumArguments() + model.getNumResults() + 3 <= target.getStorageBuffers());
}

/// The input whose bytes the dispatch stores as they are, or null.
Value getCopied(graph::DispatchOp copy) {
  Value value = copy.getYielded();
  Indices indices = indicesOf(getShape(value));
  Size own = copy.getStoredOffset(0, indices);
  while (auto view = value.getDefiningOp<graph::ViewInterface>()) {
    if (view.getPadValue())
      return {};
    indices = view.mapIndices(indices);
    value = view.getSource();
  }
  auto input = dyn_cast<BlockArgument>(value);
  bool isWhole = input && countElements(getShape(input)) == countElements(copy.getDomain()) &&
                 recombine(linearize(indices, getShape(input))) == recombine(own);
  return isWhole ? copy.getInputs()[input.getArgNumber()] : Value();
}

/// The state whose next value this is, or null.
Value getState(OpOperand &result) {
  auto model = cast<func::FuncOp>(result.getOwner()->getParentOp());
  auto number =
      model.getResultAttrOfType<IntegerAttr>(result.getOperandNumber(), graph::kNextStateAttribute);
  return number ? model.getArgument(number.getInt()) : Value();
}

bool isOverwrittenBefore(Value tensor, Operation *op) {
  return llvm::any_of(op->getBlock()->getTerminator()->getOpOperands(), [&](OpOperand &result) {
    Operation *writer = result.get().getDefiningOp();
    return getState(result) == tensor && writer && writer->isBeforeInBlock(op);
  });
}

/// Whether nothing needs the state once the loop has read this initial value from it.
bool isOnlyInitial(Value state, graph::FusedLoopOp loop, unsigned number) {
  auto dispatch = cast<graph::DispatchOp>(loop->getParentOp());
  return llvm::all_of(state.getUses(), [&](OpOperand &use) {
    Operation *reader = dispatch->getBlock()->findAncestorOpInBlock(*use.getOwner());
    if (reader != dispatch)
      return reader->isBeforeInBlock(dispatch);
    Value inner = dispatch.getBody()->getArgument(use.getOperandNumber());
    if (inner.hasOneUse() && isa<graph::ReshapeOp>(*inner.user_begin()))
      inner = inner.user_begin()->getResult(0);
    return inner.hasOneUse() && *inner.user_begin() == loop &&
           inner.use_begin()->getOperandNumber() == number;
  });
}

} // namespace

void inlineInitialCopies(graph::FusedLoopOp loop) {
  if (!mayBindPorts(loop))
    return;
  OpBuilder builder(loop);
  for (OpOperand &initial : loop.getInitialMutable()) {
    auto copy = initial.get().getDefiningOp<graph::DispatchOp>();
    if (!copy || copy.getNumResults() != 1)
      continue;
    Value source = getCopied(copy);
    Shape shape = getShape(initial.get());
    if (auto splat = copy.getYielded().getDefiningOp<graph::SplatOp>())
      initial.set(graph::SplatOp::create(builder, copy.getLoc(), initial.get().getType(),
                                         splat.getValue()));
    else if (source && !isOverwrittenBefore(source, loop->getParentOp()))
      initial.set(getShape(source) == shape
                      ? source
                      : graph::ReshapeOp::create(builder, copy.getLoc(), source, shape));
  }
}

void dropFinalCopies(graph::FusedLoopOp loop) {
  if (!mayBindPorts(loop))
    return;
  Operation *dispatch = loop->getParentOp(), *end = dispatch->getBlock()->getTerminator();
  for (OpOperand &output : end->getOpOperands()) {
    auto copy = output.get().getDefiningOp<graph::DispatchOp>();
    if (!copy || copy.getNumResults() != 1 || !copy->hasOneUse())
      continue;
    auto result = dyn_cast_if_present<OpResult>(getCopied(copy));
    Value state = getState(output);
    if (!result || result.getOwner() != dispatch || !result.hasOneUse() ||
        (state && !isOnlyInitial(state, loop, result.getResultNumber())))
      continue;
    output.set(result);
    copy.erase();
  }
  auto model = cast<func::FuncOp>(end->getParentOp());
  model.setType(
      FunctionType::get(model.getContext(), model.getArgumentTypes(), end->getOperandTypes()));
}

} // namespace modelc
