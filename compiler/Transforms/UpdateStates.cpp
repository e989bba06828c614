// The dispatch that computes a state's next value writes it over the old one. That is safe if every
// other reader of the old value runs earlier, and the writer's threads read only the elements that
// they replace. The writer is first moved behind the readers, as far as its own readers allow.
// Those that are still in danger get a copy of the old value, and the user gets a remark.
//
// Weak point: a writer that shifts its state, as a delay line does, always needs the copy.
#include "compiler/Passes.h"
#include "compiler/Transforms/Copies.h"
#include "dialects/Graph/Generics.h"

#include <set>

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_UPDATESTATES
#include "compiler/Passes.h.inc"
namespace {

/// Follows the reads of one thread of a dispatch, back from the element that it stores.
class OwnElementProof {
public:
  OwnElementProof(graph::DispatchOp writer, BlockArgument old) : writer(writer), old(old) {
    SmallVector<Value> open = {old};
    while (!open.empty())
      if (Value value = open.pop_back_val(); dependent.insert(value).second)
        for (Operation *user : value.getUsers())
          llvm::append_range(open, user->getResults());
  }

  bool holds() {
    Indices indices = indicesOf(writer.getDomain());
    Value stored = writer.getYielded();
    if (auto scatter = stored.getDefiningOp<graph::ScatterOp>()) {
      auto offsets = scatter.getOffsets().getDefiningOp<graph::IndexOp>();
      if (!offsets)
        return false;
      written = offsets.getMap().apply(indices)[0];
      stored = scatter.getValues();
    } else {
      written = linearize(pick(indices, writer.getStoredOrder()), getShape(writer.getType()));
    }
    return getElementType(old) == getElementType(stored) && readsOwn(stored, indices);
  }

private:
  bool readsOwn(Value value, const Indices &indices) {
    if (!dependent.contains(value))
      return true;
    Size offset = linearize(indices, getShape(value));
    if (value == old)
      return recombine(offset) == recombine(written);
    if (!followed[value].insert(offset).second)
      return true;
    Operation *op = value.getDefiningOp();
    if (auto view = dyn_cast<graph::ViewInterface>(op))
      return readsOwn(view.getSource(), view.mapIndices(indices));
    return graph::isElementwise(op) &&
           llvm::all_of(op->getOperands(), [&](Value input) { return readsOwn(input, indices); });
  }

  graph::DispatchOp writer;
  BlockArgument old;
  Size written;
  DenseSet<Value> dependent;
  DenseMap<Value, std::set<Size, SizeOrder>> followed;
};

struct Update {
  BlockArgument old;
  graph::DispatchOp writer;
  DictionaryAttr state;

  /// The op that holds `use` and stands in the same block as the writer.
  Operation *getReader(OpOperand &use) const {
    return writer->getBlock()->findAncestorOpInBlock(*use.getOwner());
  }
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

void moveBehindReaders(const Update &update) {
  Operation *last = update.writer;
  for (OpOperand &use : update.old.getUses())
    if (last->isBeforeInBlock(update.getReader(use)))
      last = update.getReader(use);
  auto comesLater = [&](OpOperand &use) { return last->isBeforeInBlock(update.getReader(use)); };
  if (last != update.writer && llvm::all_of(update.writer->getUses(), comesLater))
    update.writer->moveAfter(last);
}

void protectReaders(Update update) {
  SmallVector<OpOperand *> endangered;
  for (OpOperand &use : update.old.getUses())
    if (use.getOwner() == update.writer
            ? !OwnElementProof(update.writer,
                               update.writer.getBody()->getArgument(use.getOperandNumber()))
                   .holds()
            : update.writer->isBeforeInBlock(update.getReader(use)))
      endangered.push_back(&use);
  if (endangered.empty())
    return;

  Operation *reader = endangered.front()->getOwner();
  emitRemark(reader->getLoc()) << "state '" << update.state.getAs<StringAttr>("name").getValue()
                               << "' is copied in each run, because this node "
                               << (reader == update.writer
                                       ? "reads other elements than those that it replaces"
                                       : "needs the old value after the new one is computed");
  OpBuilder builder(update.writer);
  Value copy = createCopyDispatch(builder, update.old);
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
      if (!number)
        continue;
      Update update{
          function.getArgument(number.getInt()), result.get().getDefiningOp<graph::DispatchOp>(),
          function.getArgAttrOfType<DictionaryAttr>(number.getInt(), graph::kStateAttribute)};
      dropInto(update.writer);
      if (!update.state.contains("appends"))
        updates.push_back(update);
    }
    // A writer that moves is also a reader of other states, so all moves come before any proof.
    llvm::for_each(updates, moveBehindReaders);
    llvm::for_each(updates, protectReaders);
  }
};

} // namespace
} // namespace modelc
