#include "compiler/Codegen/Launch/Concatenations.h"

#include "dialects/Graph/Generics.h"
#include "dialects/Schedule/Schedule.h"

using namespace mlir;

namespace modelc {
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
  auto fits = [&](Type type) {
    return getMaxBytes(type) <= getTarget(dispatch).getBindingBytes() / 4;
  };
  return fits(dispatch.getType()) && llvm::all_of(dispatch.getInputs().getTypes(), fits);
}

bool canBePlaced(graph::DispatchOp part, graph::DispatchOp whole) {
  // A part that is itself a concatenation may have no kernel left to do the storing.
  return part && part->hasOneUse() && part->getBlock() == whole->getBlock() && isSmall(part) &&
         !graph::storesItself(part.getYielded().getDefiningOp()) &&
         !part.getYielded().getDefiningOp<graph::ConcatOp>();
}

} // namespace

bool placeParts(graph::DispatchOp whole) {
  auto concat = whole.getYielded().getDefiningOp<graph::ConcatOp>();
  // The bytes of an output, a state or a carried tensor are not free before their own dispatch.
  if (!concat || !isSmall(whole) ||
      !llvm::all_of(whole->getUsers(), llvm::IsaPred<graph::DispatchOp>))
    return false;
  SmallVector<std::pair<graph::DispatchOp, Size>> placements;
  Size start;
  for (Value input : concat.getInputs()) {
    BlockArgument source;
    std::optional<Indices> indices = followForward(input, source);
    if (!indices)
      return false;
    auto part = whole.getInputs()[source.getArgNumber()].getDefiningOp<graph::DispatchOp>();
    if (!canBePlaced(part, whole))
      return false;
    Size &position = (*indices)[concat.getAxis()];
    position = position + std::exchange(start, start + getShape(input)[concat.getAxis()]);
    placements.emplace_back(
        part, linearize(pick(*indices, whole.getStoredOrder()), getShape(whole.getType())));
  }
  for (auto &[part, offset] : placements)
    part->setAttr(kPlacementAttribute,
                  base::IndexMapAttr::get(whole.getContext(), getShape(part.getType()), {offset}));
  return true;
}

} // namespace modelc
