#include "compiler/Analysis/InPlace.h"

#include "dialects/Graph/Generics.h"

#include <set>

using namespace mlir;

namespace modelc {
namespace {

/// Follows the reads of one thread of a dispatch, back from the element that it stores.
class OwnElementProof {
public:
  OwnElementProof(BlockArgument old, Size own) : old(old), own(std::move(own)) {
    SmallVector<Value> open = {old};
    while (!open.empty())
      if (Value value = open.pop_back_val(); dependent.insert(value).second)
        for (Operation *user : value.getUsers())
          llvm::append_range(open, user->getResults());
  }

  bool readsOwn(Value value, const Indices &indices) {
    if (!dependent.contains(value))
      return true;
    Size offset = linearize(indices, getShape(value));
    if (value == old)
      return recombine(offset) == recombine(own);
    if (!followed[value].insert(offset).second)
      return true;
    Operation *op = value.getDefiningOp();
    if (auto view = dyn_cast<graph::ViewInterface>(op))
      return readsOwn(view.getSource(), view.mapIndices(indices));
    auto gather = dyn_cast<graph::GatherOp>(op);
    bool keepsIndices = gather ? !dependent.contains(gather.getInput()) : graph::isElementwise(op);
    return keepsIndices &&
           llvm::all_of(op->getOperands(), [&](Value input) { return readsOwn(input, indices); });
  }

private:
  BlockArgument old;
  Size own;
  DenseSet<Value> dependent;
  DenseMap<Value, std::set<Size, SizeOrder>> followed;
};

/// The op that holds `use` and stands in the same block as the writer.
Operation *getReader(OpOperand &use, Operation *writer) {
  return writer->getBlock()->findAncestorOpInBlock(*use.getOwner());
}

} // namespace

bool readsOwnElements(graph::DispatchOp dispatch, unsigned input, bool inDomain) {
  Shape domain = dispatch.getDomain();
  Indices indices = indicesOf(domain);
  Size own = linearize(indices, domain);
  auto scatter = dispatch.getYielded().getDefiningOp<graph::ScatterOp>();
  if (!scatter) {
    own = dispatch.getStoredOffset(0, indices);
  } else if (!inDomain) {
    auto offsets = scatter.getOffsets().getDefiningOp<graph::IndexOp>();
    if (!offsets)
      return false;
    own = offsets.getMap().apply(indices)[0];
  }
  return readsOnlyAt(dispatch, input, own);
}

bool readsOnlyAt(graph::DispatchOp dispatch, unsigned input, const Size &offset) {
  Indices indices = indicesOf(dispatch.getDomain());
  OwnElementProof proof(dispatch.getBody()->getArgument(input), offset);
  return llvm::all_of(dispatch.getBody()->getTerminator()->getOperands(), [&](Value yielded) {
    auto scatter = yielded.getDefiningOp<graph::ScatterOp>();
    return scatter ? proof.readsOwn(scatter.getValues(), indices) &&
                         proof.readsOwn(scatter.getOffsets(), indices)
                   : proof.readsOwn(yielded, indices);
  });
}

void moveBehindReaders(Value old, graph::DispatchOp writer) {
  Operation *last = writer;
  for (OpOperand &use : old.getUses())
    if (last->isBeforeInBlock(getReader(use, writer)))
      last = getReader(use, writer);
  auto comesLater = [&](OpOperand &use) { return last->isBeforeInBlock(getReader(use, writer)); };
  if (last != writer && llvm::all_of(writer->getUses(), comesLater))
    writer->moveAfter(last);
}

SmallVector<OpOperand *> findEndangeredReads(Value old, graph::DispatchOp writer) {
  SmallVector<OpOperand *> endangered;
  for (OpOperand &use : old.getUses())
    if (use.getOwner() == writer ? getElementType(old) != getElementType(writer.getResult(0)) ||
                                       !readsOwnElements(writer, use.getOperandNumber())
                                 : writer->isBeforeInBlock(getReader(use, writer)))
      endangered.push_back(&use);
  return endangered;
}

} // namespace modelc
