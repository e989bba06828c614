// A concatenation needs no copy where the dispatches that compute its parts can store them straight
// into its result. If it does nothing else, and nothing else needs its inputs, each part gets a
// placement. The concatenation's own dispatch then gets no kernel.
#include "compiler/Transforms/Passes.h"
#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_PLACECONCATENATIONS
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// Where the element of the input that `value` is a view of lies in `value`. The input is returned
/// in `source`. Nothing unless every view on the way is a transpose or a reshape.
std::optional<Indices> followForward(Value value, BlockArgument &source) {
  if (!value.hasOneUse())
    return std::nullopt;
  if ((source = dyn_cast<BlockArgument>(value)))
    return indicesOf(getShape(value));
  auto view = value.getDefiningOp<graph::ViewInterface>();
  std::optional<Indices> inner = view ? followForward(view.getSource(), source) : std::nullopt;
  if (!inner)
    return std::nullopt;
  if (isa<graph::ReshapeOp>(view))
    return delinearize(linearize(*inner, getShape(view.getSource())), getShape(value));
  std::optional<Axes> permutation = cast<graph::ViewOp>(*view).getPermutation();
  return permutation ? std::optional(pick(*inner, *permutation)) : std::nullopt;
}

/// Whether no tensor of the dispatch is so large that it might go in pieces.
bool isSmall(graph::DispatchOp dispatch) {
  return !dispatch.getStrips() && llvm::all_of(dispatch.getTensors(), [&](Value tensor) {
    return getMaxBytes(tensor.getType()) <= getTarget(dispatch).getBindingBytes() / 4;
  });
}

bool canBePlaced(graph::DispatchOp part, graph::DispatchOp whole) {
  // A part that is itself a concatenation may have no kernel left to do the storing.
  return part && part.getNumResults() == 1 && part->hasOneUse() &&
         part->getBlock() == whole->getBlock() && isSmall(part) &&
         !graph::storesItself(part.getYielded().getDefiningOp()) &&
         !part.getYielded().getDefiningOp<graph::ConcatOp>();
}

void placeParts(graph::DispatchOp whole) {
  auto concat = whole.getYielded().getDefiningOp<graph::ConcatOp>();
  // The bytes of an output, a state or a carried tensor are not free before their own dispatch.
  if (!concat || whole.getNumResults() != 1 || !isSmall(whole) ||
      !llvm::all_of(whole->getUsers(), llvm::IsaPred<graph::DispatchOp>))
    return;
  SmallVector<std::pair<graph::DispatchOp, Size>> placements;
  Size start;
  for (Value input : concat.getInputs()) {
    BlockArgument source;
    std::optional<Indices> indices = followForward(input, source);
    if (!indices)
      return;
    auto part = whole.getInputs()[source.getArgNumber()].getDefiningOp<graph::DispatchOp>();
    if (!canBePlaced(part, whole))
      return;
    Size &position = (*indices)[concat.getAxis()];
    position = position + std::exchange(start, start + getShape(input)[concat.getAxis()]);
    placements.emplace_back(part, whole.getStoredOffset(0, *indices));
  }
  for (auto &[part, offset] : placements)
    part->setAttr(
        graph::kPlacementAttribute,
        base::IndexMapAttr::get(whole.getContext(), getShape(part.getResult(0)), {offset}));
}

class PlaceConcatenations : public impl::PlaceConcatenationsBase<PlaceConcatenations> {
  void runOnOperation() override {
    llvm::for_each(graph::getOpsInOrder<graph::DispatchOp>(getOperation()), placeParts);
  }
};

} // namespace

} // namespace modelc
