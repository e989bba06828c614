// A texel is stored whole, so one thread must have all its channels. The dispatch that computes an
// image gets channel axes, which its tiling will respect. Where it cannot, or where others read its
// result too, a copy makes the texels.
#include "compiler/Analysis/Copies.h"
#include "compiler/Analysis/Pixels.h"
#include "compiler/Analysis/Texels.h"
#include "compiler/Transforms/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_GATHERTEXELS
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// Nothing if an axis of the domain counts both pixels and channels.
std::optional<Axes> findChannelAxes(graph::DispatchOp dispatch, const Texels &texels) {
  Shape domain = dispatch.getDomain();
  Indices place = texels.locate(dispatch.getStoredOffset(0, indicesOf(domain)));
  Axes channels;
  for (int axis = 0; axis < std::ssize(domain); ++axis) {
    if (!place[2].usesIndex(axis))
      continue;
    if (place[0].usesIndex(axis) || place[1].usesIndex(axis) || !domain[axis].isConstant())
      return std::nullopt;
    channels.push_back(axis);
  }
  return channels;
}

bool canWriteTexels(graph::DispatchOp dispatch) {
  auto isLongRow = [](Operation *op) {
    return graph::isRowReduction(op) &&
           graph::countReductionSteps(cast<linalg::GenericOp>(op)).getMax() > kMaxPixelChannels;
  };
  return dispatch->hasOneUse() && dispatch.getNumResults() == 1 && !dispatch.getRoutine() &&
         !graph::storesItself(dispatch.getYielded().getDefiningOp()) &&
         !graph::findOp(dispatch, isLongRow);
}

graph::DispatchOp copyInto(OpOperand &output, const Shape &shape) {
  OpBuilder builder(output.getOwner());
  graph::DispatchOp copy = createCopyDispatch(builder, output.get());
  Operation *yield = copy.getBody()->getTerminator();
  builder.setInsertionPoint(yield);
  yield->setOperand(
      0, builder.createOrFold<graph::ReshapeOp>(copy.getLoc(), copy.getYielded(), shape));
  copy.getResult(0).setType(cast<RankedTensorType>(copy.getYielded().getType()));
  copy.setLayout(allAxes(shape.size()));
  output.set(copy.getResult(0));
  return copy;
}

class GatherTexels : public impl::GatherTexelsBase<GatherTexels> {
  void runOnOperation() override {
    func::FuncOp model = getOperation();
    Operation *end = model.front().getTerminator();
    for (OpOperand &output : end->getOpOperands()) {
      Texels texels(model.getResultAttr(output.getOperandNumber(), graph::kPortAttribute));
      if (!texels)
        continue;
      auto dispatch = output.get().getDefiningOp<graph::DispatchOp>();
      if (!dispatch || !canWriteTexels(dispatch) || !findChannelAxes(dispatch, texels))
        dispatch = copyInto(output, texels.getPlaces().getDomain());
      dispatch->setAttr(kChannelAxesAttribute,
                        DenseI64ArrayAttr::get(&getContext(),
                                               findChannelAxes(dispatch, texels).value_or(Axes())));
    }
    model.setType(
        FunctionType::get(&getContext(), model.getArgumentTypes(), end->getOperandTypes()));
  }
};

} // namespace
} // namespace modelc
