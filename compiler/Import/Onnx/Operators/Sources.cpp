// Operators that make a tensor from attributes or from sizes.
#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Numerics/Floats.h"
#include "compiler/Builder/Sizes/ComputedSizes.h"
#include "compiler/Import/Onnx/Lists.h"
#include "compiler/Import/Onnx/Operators.h"

#include <cmath>

namespace modelc::onnx_import {
namespace {

Tensor buildConstant(Node &n) {
  if (n.has("value_float"))
    return n.builder.full(ElementType::Float32, {}, n.getFloat("value_float"));
  if (n.has("value_int"))
    return n.builder.known(ElementType::Int64, {}, {Size(n.getInt("value_int"))});
  if (n.has("value_floats"))
    return makeList(n.builder, n.getFloats("value_floats"));
  if (n.has("value_ints"))
    return makeList(n.builder, n.getInts("value_ints"));
  if (n.has("sparse_value"))
    return n.getSparseTensor("sparse_value");
  if (n.has("value_string") || n.has("value_strings"))
    refuse("strings are not supported");
  if (!n.has("value"))
    n.refuseUnreadAttributes();
  return n.getTensor("value");
}

Tensor buildConstantOfShape(Node &n) {
  Tensor value =
      n.has("value") ? n.getTensor("value") : n.builder.full(ElementType::Float32, {}, 0);
  return broadcastTo(reshape(value, {}), n.getShape(0));
}

Tensor buildShape(Node &n) {
  const Shape shape = n[0].getShape();
  int64_t rank = std::ssize(shape);
  auto resolve = [&](int64_t at) { return std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank); };
  int64_t start = resolve(n.getInt("start", 0));
  int64_t end = std::max(start, resolve(n.getInt("end", rank)));
  return n.builder.sizes({shape.begin() + start, shape.begin() + end});
}

/// For a limit that is a formula of sizes, where the start and the step are whole.
std::optional<Size> countFloatRange(Node &n, double step) {
  std::optional<std::vector<Fraction>> limit = n.getFractions(1);
  double start = limit ? n.getNumbers(0)[0] : 0;
  auto isWhole = [](double value) {
    return std::abs(value) < 0x1p24 && value == std::floor(value);
  };
  if (!limit || !limit->front().isWhole() || !isWhole(start) || !isWhole(step))
    return std::nullopt;
  Size distance = limit->front().roundDown() - static_cast<int64_t>(start);
  return max(ceilDiv(step > 0 ? distance : -distance, static_cast<int64_t>(std::abs(step))), 0);
}

Size computeCount(Node &n) {
  Tensor distance = reshape(n[1], {}) - reshape(n[0], {}), step = reshape(n[2], {});
  Tensor count = isFloat(step.getType())
                     ? ceil(distance / step)
                     : (where(step < 0, -distance, distance) + abs(step) - 1) / abs(step);
  count = castTo(count, ElementType::Int64);
  return computeSizes(maximum(count, like(count, 0)), "count")[0];
}

Size countRange(Node &n) {
  for (size_t input = 0; input < 3; ++input)
    if (countElements(n[input].getShape()) != 1)
      refuse("input {0} must be a scalar", input);
  if (!n[2].getKnown() || (!isFloat(n[2].getType()) && !n.getSizes(2)[0].isConstant()))
    return computeCount(n);
  double step = n.getNumbers(2)[0];
  if (step == 0)
    refuse("the step is zero");
  // A length that the model predicts, such as that of speech.
  if (!n[1].getKnown() && n[0].getKnown() && !isFloat(n[0].getType()) && step > 0 &&
      !followsFromSizes(n[1])) {
    Tensor count = (maximum(n[1] - n[0], like(n[0], 0)) + n[2] - 1) / n[2];
    return readSize(count, "length", getUserBound(n.builder, "length"));
  }
  if (!n[0].getKnown() || (!n[1].getKnown() && !countFloatRange(n, step)))
    return computeCount(n);
  if (!isFloat(n[0].getType())) {
    Size distance = n.getSizes(1)[0] - n.getSizes(0)[0], stride = n.getSizes(2)[0];
    return max(step > 0 ? ceilDiv(distance, stride) : ceilDiv(-distance, -stride), 0);
  }
  if (auto count = countFloatRange(n, step))
    return *count;
  double distance = n.getNumbers(1)[0] - n.getNumbers(0)[0];
  double count =
      std::ceil((isComputedAsDouble(n[0]) ? distance : static_cast<float>(distance)) / step);
  if (!(count <= INT32_MAX))
    refuse("the range is too long");
  return static_cast<int64_t>(std::max(count, 0.0));
}

Tensor buildRange(Node &n) {
  Shape shape = {countRange(n)};
  Tensor steps = n.builder.fromIndices(n[0].getType(), shape, indicesOf(shape)[0]);
  return reshape(n[0], {}) + steps * reshape(n[2], {});
}

Tensor buildEyeLike(Node &n) {
  const Shape shape = n[0].getShape();
  if (shape.size() != 2)
    refuse("the input must be a matrix, but has the shape {0}", toString(shape));
  Indices at = indicesOf(shape);
  Tensor diagonal =
      n.builder.fromIndices(ElementType::Int32, shape, at[1] - at[0] - n.getInt("k", 0));
  return castTo(equal(diagonal, like(diagonal, 0)),
                n.has("dtype") ? n.getElementType("dtype") : n[0].getType());
}

} // namespace

Operators getSourceOperators() {
  return {
      {"Constant", 1, buildConstant},
      {"ConstantOfShape", 9, buildConstantOfShape},
      {"EyeLike", 9, buildEyeLike},
      {"Range", 11, buildRange},
      {"Shape", 1, buildShape},
      {"Size", 1,
       [](Node &n) {
         return n.builder.known(ElementType::Int64, {}, {countElements(n[0].getShape())});
       }},
  };
}

} // namespace modelc::onnx_import
