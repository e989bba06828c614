#include "compiler/Transforms/Quantize/RangeOutputs.h"

#include "compiler/Support/Precision.h"
#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {

/// A dispatch that reduces the whole tensor as one row.
static Value findLargestMagnitude(OpBuilder &builder, Value tensor) {
  Location location = tensor.getLoc();
  Shape shape = getShape(tensor);
  Type element = getElementType(tensor), type = getTensorType(Shape(shape.size(), 1), element);
  auto dispatch = graph::DispatchOp::create(builder, location, type, tensor,
                                            builder.getDenseI64ArrayAttr(allAxes(shape.size())));
  Block *body = builder.createBlock(&dispatch.getGroup(), {}, tensor.getType(), location);
  Value magnitudes =
      graph::createElementwise(builder, location, shape, element, body->getArgument(0),
                               [&](OpBuilder &nested, ValueRange x) {
                                 return math::AbsFOp::create(nested, location, x[0]);
                               });
  Value start = graph::SplatOp::create(builder, location, type, builder.getZeroAttr(element));
  SmallVector<AffineExpr> zeros(shape.size(), builder.getAffineConstantExpr(0));
  SmallVector<AffineMap> maps = {builder.getMultiDimIdentityMap(shape.size()),
                                 AffineMap::get(shape.size(), 0, zeros, builder.getContext())};
  SmallVector<utils::IteratorType> iterators(shape.size(), utils::IteratorType::reduction);
  auto largest =
      linalg::GenericOp::create(builder, location, type, magnitudes, start, maps, iterators,
                                [&](OpBuilder &nested, Location, ValueRange x) {
                                  Value larger =
                                      arith::MaximumFOp::create(nested, location, x[1], x[0]);
                                  linalg::YieldOp::create(nested, location, larger);
                                });
  graph::YieldOp::create(builder, location, largest.getResult(0));
  return dispatch.getResult(0);
}

void addRangeOutputs(func::FuncOp function, ArrayRef<MeasuredTensor> tensors) {
  OpBuilder builder(function.getContext());
  unsigned count = 0;
  for (const auto &[tensor, dispatch, layer] : tensors) {
    if (dispatch->getParentOp() != function || countElements(getShape(tensor)) == 1)
      continue;
    // The dispatch may overwrite an operand that is a state.
    builder.setInsertionPoint(tensor.getDefiningOp() == dispatch ? dispatch->getNextNode()
                                                                 : dispatch);
    Value range = findLargestMagnitude(builder, tensor);
    std::string name = std::string(kRangePrefix) + std::to_string(count) + ":" + layer;
    DictionaryAttr port = builder.getDictionaryAttr(
        {builder.getNamedAttr("name", builder.getStringAttr(name)),
         builder.getNamedAttr("type", builder.getStringAttr("float32")),
         builder.getNamedAttr("shape", base::ShapeAttr::get(builder.getContext(), {}))});
    (void)function.insertResult(
        count, range.getType(),
        builder.getDictionaryAttr(builder.getNamedAttr(graph::kPortAttribute, port)));
    function.front().getTerminator()->insertOperands(count++, range);
  }
}

} // namespace modelc
