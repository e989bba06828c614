// Lays a contraction's weight out as [batch, column tiles, reduction steps, columns of a tile], so
// that a tile reads one unbroken run. The recipe gets one more view, and the dispatch gets the
// inverse, which cancels against the kernel's own index arithmetic.
//
// For a depthwise convolution, which the map generator runs, the columns are the channels.
#include "compiler/Passes.h"
#include "compiler/Transforms/AccessPatterns.h"
#include "compiler/Transforms/Cleanup.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_PACKWEIGHTS
#include "compiler/Passes.h.inc"
namespace {

/// The axes of the weight, by the part that they play.
struct Roles {
  Axes batch, steps, columns;
};

Roles assignRoles(graph::DispatchOp dispatch, linalg::GenericOp generic, OpOperand *weight) {
  AffineMap weightMap = generic.getMatchingIndexingMap(weight);
  AffineMap resultMap = generic.getMatchingIndexingMap(generic.getDpsInitOperand(0));
  auto append = [&](Axes &axes, AffineExpr loop) {
    if (std::optional<unsigned> axis = weightMap.getResultPosition(loop))
      axes.push_back(*axis);
  };
  graph::AxesAttr axes = dispatch.getAxesAttr();
  Roles roles;
  for (int64_t axis : axes.getColumns().asArrayRef())
    append(roles.columns, resultMap.getResult(axis));
  bool ordered = dispatch.getTilingAttr().getGenerator() == graph::Generator::Contraction;
  for (int64_t loop :
       ordered ? axes.getReduced().asArrayRef().vec() : graph::getReductionLoops(generic))
    append(roles.steps, getAffineDimExpr(loop, generic.getContext()));
  for (int64_t axis : allAxes(weightMap.getNumResults()))
    if (!llvm::is_contained(roles.columns, axis) && !llvm::is_contained(roles.steps, axis))
      roles.batch.push_back(axis);
  return roles;
}

void pack(OpOperand &input, graph::ConstantOp weight, const Roles &roles, int64_t width) {
  Shape shape = getShape(weight.getType());
  Shape batch = pick(shape, roles.batch), steps = pick(shape, roles.steps);
  Shape columns = pick(shape, roles.columns);
  Shape packed = {countElements(batch), ceilDiv(countElements(columns), width),
                  countElements(steps), width};

  Indices at = indicesOf(packed), source(shape.size());
  place(source, roles.batch, delinearize(at[0], batch));
  place(source, roles.steps, delinearize(at[2], steps));
  place(source, roles.columns, delinearize(at[1] * width + at[3], columns));
  OpBuilder builder(input.getOwner());
  auto copy = cast<graph::ConstantOp>(builder.clone(*weight));
  Operation *yield = copy.getBody()->getTerminator();
  builder.setInsertionPoint(yield);
  yield->setOperand(0, graph::ViewOp::create(builder, weight.getLoc(), yield->getOperand(0), packed,
                                             source, builder.getZeroAttr(getElementType(weight))));
  copy.getResult().setType(cast<RankedTensorType>(yield->getOperand(0).getType()));

  graph::replaceInput(input, copy, [&](OpBuilder &inner, Value argument) {
    Indices own = indicesOf(shape);
    Size column = linearize(pick(own, roles.columns), columns);
    Indices inverse = {linearize(pick(own, roles.batch), batch), floorDiv(column, width),
                       linearize(pick(own, roles.steps), steps), mod(column, width)};
    return graph::ViewOp::create(inner, argument.getLoc(), argument, shape, inverse);
  });
}

class PackWeights : public impl::PackWeightsBase<PackWeights> {
  void runOnOperation() override {
    for (graph::DispatchOp dispatch : graph::getOpsInOrder<graph::DispatchOp>(getOperation())) {
      linalg::GenericOp generic = graph::findOp(dispatch, graph::isContraction);
      if (!generic || !dispatch.getTiling() ||
          dispatch.getTilingAttr().getGenerator() == graph::Generator::Attention)
        continue;
      for (OpOperand *operand : generic.getDpsInputOperands()) {
        graph::ConstantOp weight = getWeight(operand->get());
        if (!weight || !operand->get().hasOneUse())
          continue;
        Roles roles = assignRoles(dispatch, generic, operand);
        // A weight that shares only some of the column axes does not line up with the tiles.
        Size own = countElements(pick(getShape(weight.getType()), roles.columns));
        Size all = countElements(pick(getShape(dispatch.getYielded()),
                                      dispatch.getAxesAttr().getColumns().asArrayRef()));
        if (own == all && own != 1)
          pack(dispatch->getOpOperand(cast<BlockArgument>(operand->get()).getArgNumber()), weight,
               roles, dispatch.getTilingAttr().getWidth());
      }
    }
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace modelc
