#include "compiler/Analysis/Quantized.h"

#include "compiler/Arithmetic/Scalar.h"

using namespace mlir;

namespace modelc {

Value createDequantization(OpBuilder &builder, Location location, Value codes, Value zero,
                           Value scale) {
  TypedAttr uniform = getUniformValue(zero);
  bool isCentered = uniform && matchPattern(uniform, m_Zero());
  if (isCentered && !scale)
    return codes;
  SmallVector<Value> inputs = {codes};
  if (!isCentered)
    inputs.push_back(zero);
  if (scale)
    inputs.push_back(scale);
  Type element = getElementType(scale ? scale : codes);
  return graph::createElementwise(
      builder, location, getShape(codes), element, inputs,
      [&](OpBuilder &nested, ValueRange values) -> Value {
        auto toType = [](ScalarValue x, Type type) {
          return x.getType() == type ? x : x.convert<arith::SIToFPOp>(type);
        };
        ScalarValue value(nested, values[0]);
        if (!isCentered)
          value = toType(value, values[1].getType()) - ScalarValue(nested, values[1]);
        return scale ? toType(value, element) * ScalarValue(nested, values.back()) : value;
      });
}

void expandDequantization(graph::DequantizeOp op) {
  OpBuilder builder(op);
  op.replaceAllUsesWith(
      createDequantization(builder, op.getLoc(), op.getCodes(), op.getZero(), op.getScale()));
}

TypedAttr getUniformValue(Value tensor) {
  while (auto view = tensor.getDefiningOp<graph::ViewInterface>()) {
    if (view.getPadValue())
      return {};
    tensor = view.getSource();
  }
  auto splat = tensor.getDefiningOp<graph::SplatOp>();
  return splat ? splat.getValue() : TypedAttr();
}

bool packsBytes(Operation *op) {
  return graph::isElementwise(op) &&
         isa<graph::PackBytesOp>(cast<linalg::GenericOp>(op).getBody()->front());
}

} // namespace modelc
