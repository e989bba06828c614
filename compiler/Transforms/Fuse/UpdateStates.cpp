// The dispatch that computes a state's next value writes it over the old one. That is safe if every
// other reader of the old value runs earlier, and the writer's threads read only the elements that
// they replace. The writer is first moved behind the readers, as far as its own readers allow.
// Those that are still in danger get a copy of the old value, and the user gets a remark.
//
// Weak point: a writer that shifts its state, as a delay line does, always needs the copy.
#include "compiler/Analysis/Copies.h"
#include "compiler/Analysis/InPlace.h"
#include "compiler/Transforms/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_UPDATESTATES
#include "compiler/Transforms/Passes.h.inc"
namespace {

struct Update {
  BlockArgument old;
  graph::DispatchOp writer;
  DictionaryAttr state;
};

/// In the state's own bytes, a scatter keeps the other elements without reading them.
void dropInto(graph::DispatchOp writer) {
  auto scatter = writer.getYielded().getDefiningOp<graph::ScatterOp>();
  if (!scatter || !scatter.getInto())
    return;
  auto into = cast<BlockArgument>(scatter.getInto());
  scatter.getIntoMutable().clear();
  if (!into.use_empty())
    return;
  writer.getInputsMutable().erase(into.getArgNumber());
  writer.getBody()->eraseArgument(into.getArgNumber());
}

void protectReaders(Update update) {
  SmallVector<OpOperand *> endangered = findEndangeredReads(update.old, update.writer);
  if (endangered.empty())
    return;

  Operation *reader = endangered.front()->getOwner();
  emitRemark(reader->getLoc()) << "state '" << update.state.getAs<StringAttr>("name").getValue()
                               << "' is copied in each run, because this node "
                               << (reader == update.writer
                                       ? "reads other elements than those that it replaces"
                                       : "needs the old value after the new one is computed");
  OpBuilder builder(update.writer);
  Value copy = createCopyDispatch(builder, update.old).getResult(0);
  for (OpOperand *use : endangered)
    graph::replaceInput(*use, copy, [&](OpBuilder &inner, Value argument) {
      return narrowCopy(inner, argument, getElementType(update.old));
    });
}

class UpdateStates : public impl::UpdateStatesBase<UpdateStates> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    SmallVector<Update> updates;
    for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
      auto number = function.getResultAttrOfType<IntegerAttr>(result.getOperandNumber(),
                                                              graph::kNextStateAttribute);
      if (!number || isa<BlockArgument>(result.get()))
        continue;
      Update update{
          function.getArgument(number.getInt()), result.get().getDefiningOp<graph::DispatchOp>(),
          function.getArgAttrOfType<DictionaryAttr>(number.getInt(), graph::kStateAttribute)};
      dropInto(update.writer);
      if (!update.state.contains("appends"))
        updates.push_back(update);
    }
    // A writer that moves is also a reader of other states, so all moves come before any proof.
    for (const Update &update : updates)
      moveBehindReaders(update.old, update.writer);
    llvm::for_each(updates, protectReaders);
  }
};

} // namespace
} // namespace modelc
