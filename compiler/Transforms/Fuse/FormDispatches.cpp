// Moves each group that Fusion.cpp plans into a graph.dispatch.
//
// Every output gets a dispatch of its own, with a fixed layout. A transpose and a reshape at the
// end of the graph cost nothing: the first becomes that layout, and the second keeps the bytes.
// What enters or leaves a branch or a loop is stored in the same way. A tap, which `modelc
// verify` adds, is a copy instead, so that the value's own kernel stays as it would be without.
#include "compiler/Analysis/Copies.h"
#include "compiler/Analysis/Fusion.h"
#include "compiler/Analysis/InPlace.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_FORMDISPATCHES
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// The value to store for each output, and its layout.
using Outputs = llvm::MapVector<Value, Axes>;

Value createCopy(OpOperand &use, Value value) {
  OpBuilder builder(use.getOwner());
  Shape shape = getShape(value);
  return graph::ViewOp::create(builder, value.getLoc(), value, shape, indicesOf(shape));
}

/// Such a state holds weights that only the app writes, and costs a run nothing.
bool isUnchangedState(OpOperand *exit) {
  auto function = dyn_cast<func::FuncOp>(exit->getOwner()->getParentOp());
  if (!function || !isa<func::ReturnOp>(exit->getOwner()))
    return false;
  auto state = function.getResultAttrOfType<IntegerAttr>(exit->getOperandNumber(),
                                                         graph::kNextStateAttribute);
  return state && exit->get() == function.getArgument(state.getInt());
}

void claimOutput(OpOperand &output, Outputs &outputs) {
  Operation *user = output.getOwner();
  // A loop overwrites the bytes that it is given, so nothing else may be reading them.
  bool isShared = isa<graph::LoopOp>(user) && !output.get().hasOneUse();
  auto isUnclaimed = [&](Value value) {
    Operation *op = value.getDefiningOp();
    return op && op->getBlock() == user->getBlock() && !outputs.contains(value) && !isShared &&
           !isa<graph::ConstantOp, graph::IfOp, graph::LoopOp>(op) &&
           !(isa<graph::RoutineInterface>(op) && graph::storesItself(op));
  };
  Value value = output.get();
  if (auto reshape = value.getDefiningOp<graph::ReshapeOp>(); reshape && isa<func::ReturnOp>(user))
    value = reshape.getInput();
  Axes layout = allAxes(getShape(value).size());
  auto view = value.getDefiningOp<graph::ViewOp>();
  if (view && view.getPermutation() && view.getInput().hasOneUse() && value.hasOneUse() &&
      output.get().hasOneUse() && isUnclaimed(view.getInput())) {
    layout = view.getPermutation().value_or(layout);
    value = view.getInput();
  } else if (!isUnclaimed(value)) {
    value = createCopy(output, value);
  }
  outputs[value] = layout;
  output.set(value);
}

/// A carried tensor's next value takes the place of the old one. If that is still needed, the new
/// one waits elsewhere and is copied after the last reader.
void protectCarried(graph::LoopOp loop) {
  Block *body = loop.getBody();
  auto pairs = llvm::zip(body->getArguments(), body->getTerminator()->getOpOperands());
  for (auto [carried, next] : pairs)
    moveBehindReaders(carried, next.get().getDefiningOp<graph::DispatchOp>());
  for (auto [carried, next] : pairs) {
    if (findEndangeredReads(carried, next.get().getDefiningOp<graph::DispatchOp>()).empty())
      continue;
    OpBuilder builder(body->getTerminator());
    graph::DispatchOp copy = createCopyDispatch(builder, next.get());
    copy.setLayout(allAxes(getShape(next.get()).size()));
    copy->moveAfter(next.get().getDefiningOp());
    next.set(copy.getResult(0));
    moveBehindReaders(carried, copy);
  }
}

graph::DispatchOp outline(const FusionGroup &group, const Outputs &outputs,
                          const IRMapping &stored) {
  OpBuilder builder(group.ops.back());
  Location location = group.results[0].getLoc();
  auto block = std::make_unique<Block>();
  SmallVector<Value> inputs;
  IRMapping clones;
  builder.setInsertionPointToEnd(block.get());
  for (Operation *op : group.ops) {
    for (Value operand : op->getOperands())
      if (!clones.contains(operand)) {
        inputs.push_back(stored.lookupOrDefault(operand));
        clones.map(operand, block->addArgument(operand.getType(), operand.getLoc()));
      }
    builder.clone(*op, clones);
  }
  graph::YieldOp::create(builder, location, llvm::map_to_vector(group.results, [&](Value result) {
                           return clones.lookup(result);
                         }));

  auto types = llvm::to_vector(ValueRange(group.results).getTypes());
  DenseI64ArrayAttr layout;
  if (const auto *output = outputs.find(group.results[0]); output != outputs.end()) {
    layout = builder.getDenseI64ArrayAttr(output->second);
    types[0] =
        getTensorType(pick(getShape(types[0]), output->second), getElementType(output->first));
  }
  builder.setInsertionPoint(group.ops.back());
  auto dispatch = graph::DispatchOp::create(builder, location, types, inputs, layout);
  dispatch.getGroup().push_back(block.release());
  return dispatch;
}

class FormDispatches : public impl::FormDispatchesBase<FormDispatches> {
public:
  using FormDispatchesBase::FormDispatchesBase;

private:
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    for (OpOperand &tap : function.front().getTerminator()->getOpOperands().take_front(taps))
      tap.set(createCopy(tap, tap.get()));
    SmallVector<OpOperand *> exits;
    for (Operation *op : graph::getOpsInOrder(function))
      if (isa<func::ReturnOp, graph::ContinueOp, graph::LoopOp, graph::ReadOp>(op))
        llvm::append_range(exits, llvm::make_pointer_range(op->getOpOperands()));
    llvm::erase_if(exits, isUnchangedState);
    Outputs outputs;
    for (OpOperand *exit : exits)
      claimOutput(*exit, outputs);
    eraseDeadOps(function);

    IRMapping stored;
    for (const FusionGroup &group :
         planFusion(function, llvm::to_vector(llvm::make_first_range(outputs)), fuse))
      stored.map(group.results, outline(group, outputs, stored).getResults());
    for (OpOperand *exit : exits)
      exit->set(stored.lookup(exit->get()));
    function.setType(FunctionType::get(&getContext(), function.getArgumentTypes(),
                                       function.front().getTerminator()->getOperandTypes()));
    eraseDeadOps(function);
    function.walk(protectCarried);
  }
};

} // namespace
} // namespace modelc
