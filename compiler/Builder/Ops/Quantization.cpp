#include "compiler/Builder/Ops/Quantization.h"

#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Ops/Layers.h"

#include <cmath>

namespace modelc {
namespace {

using enum ElementType;

Tensor toFloat(const Tensor &x) { return castTo(x, Float32); }

Tensor spreadOverMatrix(const Tensor &parameter, const Tensor &x, int64_t axis) {
  if (!parameter || parameter.getRank() < 2)
    return spreadParameter(parameter, x, axis);
  (void)broadcastTo(parameter, x.getShape());
  return parameter;
}

/// A `graph.dequantize`, or null if that cannot take these types or `x` is known.
Tensor describeCodes(const Tensor &x, const Tensor &zero, const Tensor &scale) {
  ElementType type = x.getType();
  bool hasRealZero = zero && scale && zero.getType() == Float32;
  if (isFloat(type) || type == Bool || getBitWidth(type) > 8 || !x.getState().known.empty() ||
      (zero && zero.getType() != type && !hasRealZero))
    return {};
  Builder &builder = x.getBuilder();
  Shape shape = x.getShape();
  for (const Tensor &parameter : {zero, scale})
    shape = parameter ? broadcastShapes(builder, shape, parameter.getShape()) : shape;
  auto spread = [&](const Tensor &part) { return materialize(broadcastTo(part, shape)); };
  mlir::Value codes = spread(x), zeros = spread(zero ? zero : like(x, 0));
  mlir::Value scales = scale ? spread(toFloat(scale)) : mlir::Value();
  GraphState &graph = builder.getGraph();
  return wrap(builder, scale ? Float32 : Int32,
              graph::DequantizeOp::create(
                  graph.ops, graph.location, (scale ? scales : codes).getType(), codes, zeros,
                  scales, static_cast<uint64_t>(getBitWidth(type)), isSignedInteger(type)));
}

/// The least and the greatest of `x` and zero. Each has a first axis of two equal elements, so that
/// one dispatch can derive two numbers from them.
std::pair<Tensor, Tensor> findRange(const Tensor &x) {
  Shape ones(x.getRank() + 1, 1);
  ones[0] = 2;
  // The least of x is the greatest of -x, so one pass over the data finds both.
  Tensor both = unsqueeze(x, {0}) * x.getBuilder().known(Float32, ones, {-1.0, 1.0});
  if (x.getRank() > 1)
    both = reduce(Reduction::Max, both, {-1});
  Axes rest = allAxes(both.getRank());
  rest.erase(rest.begin());
  auto finish = [&](int64_t side) {
    Tensor rows = broadcastTo(slice(both, 0, side, 1), both.getShape());
    return maximum(reduce(Reduction::Max, rows, rest), like(x, 0));
  };
  return {-finish(0), finish(1)};
}

} // namespace

Tensor unpackBits(const Tensor &bytes, int width, const Size &count) {
  std::vector<Scalar> shifts;
  for (int shift = 0; shift < 8; shift += width)
    shifts.emplace_back(Size(shift));
  Shape shape = bytes.getShape();
  shape.back() = shape.back() * (8 / width);
  Tensor fields = shiftRight(unsqueeze(castTo(bytes, UInt32), {-1}),
                             bytes.getBuilder().known(UInt32, {8 / width}, std::move(shifts)));
  return slice(reshape(fields & ((1 << width) - 1), shape), -1, 0, count);
}

Tensor spreadParameter(const Tensor &parameter, const Tensor &x, int64_t axis, int64_t blockSize) {
  if (!parameter)
    return parameter;
  if (blockSize < 0 || blockSize > INT32_MAX)
    refuse("the block size {0} is out of range", blockSize);
  if (countElements(parameter.getShape()) == 1)
    return reshape(parameter, {});
  axis = x.resolveAxis(axis);
  Shape shape(x.getRank() - axis, 1);
  if (blockSize == 0) {
    // Not yet at the size of `x`, so that arithmetic on the parameter stays small.
    shape[0] = x.getExtent(axis);
    (void)alongAxis(parameter, x.getShape(), axis);
    return reshape(parameter, shape);
  }
  shape = x.getShape();
  shape[axis] = ceilDiv(shape[axis], blockSize);
  std::string mismatch = llvm::formatv(
      "blocks of {0} along axis {1} of {2} need scales and zero points of shape {3}, not {4}",
      blockSize, axis, toString(x.getShape()), toString(shape), toString(parameter.getShape()));
  if (parameter.getRank() != x.getRank())
    throw Refusal(mismatch);
  for (size_t i = 0; i < shape.size(); ++i)
    x.getBuilder().requireEqual(parameter.getShape()[i], shape[i], mismatch);
  Indices indices = indicesOf(x.getShape());
  indices[axis] = floorDiv(indices[axis], blockSize);
  return view(parameter, x.getShape(), indices);
}

Tensor center(const Tensor &x, const Tensor &zero) {
  if (Tensor described = describeCodes(x, zero, {}))
    return described;
  ElementType wide = isFloat(x.getType()) ? Float32 : Int32;
  return zero ? castTo(x, wide) - castTo(zero, wide) : castTo(x, wide);
}

Tensor dequantize(const Tensor &x, const Tensor &scale, const Tensor &zero) {
  if (Tensor described = describeCodes(x, zero, scale))
    return described;
  return toFloat(center(zero && isFloat(zero.getType()) ? toFloat(x) : x, zero)) * toFloat(scale);
}

void allowByteActivations(const Tensor &weights) {
  if (auto op = materialize(weights).getDefiningOp<graph::DequantizeOp>())
    op->setAttr(graph::kByteOperandsAttribute, mlir::UnitAttr::get(op.getContext()));
}

Tensor roundToQuantized(const Tensor &steps, const Tensor &zero, ElementType type,
                        Narrowing narrowing) {
  if (getBitWidth(type) > 16 || type == Bool)
    refuse("values cannot be quantised to {0}", getName(type));
  Tensor value = isFloat(type) ? toFloat(steps) : roundEven(toFloat(steps));
  if (zero)
    value = value + toFloat(zero);
  if (isFloat(type))
    return castTo(value, type, narrowing);
  double count = std::ldexp(1, getBitWidth(type)), lowest = isSignedInteger(type) ? -count / 2 : 0;
  return castTo(clip(value, lowest, lowest + count - 1), type);
}

Tensor quantize(const Tensor &x, const Tensor &scale, const Tensor &zero, ElementType type) {
  return roundToQuantized(toFloat(x) / toFloat(scale), zero, type);
}

Tensor requantize(const Tensor &sums, const Tensor &scale, const Tensor &resultScale,
                  const Tensor &resultZero) {
  return roundToQuantized(toFloat(sums) * (scale / toFloat(resultScale)), resultZero,
                          resultZero.getType());
}

Quantized quantizeDynamically(const Tensor &x) {
  Tensor values = toFloat(x);
  auto [low, high] = findRange(values);
  Tensor step = where(equal(low, high), like(low, 1), (high - low) / 255);
  Tensor isScale = x.getBuilder().known(Bool, low.getShape(), {Size(1), Size(0)});
  Tensor pair = reshape(where(isScale, step, toFloat(quantize(-low, step, {}, UInt8))), {2});
  Tensor scale = reshape(slice(pair, 0, 0, 1), {}), zero = reshape(slice(pair, 0, 1, 1), {});
  return {quantize(values, scale, zero, UInt8), scale, relabel(castTo(zero, Int32), UInt8)};
}

Tensor multiplyIntegers(const Tensor &lhs, const Tensor &lhsZero, const Tensor &rhs,
                        const Tensor &rhsZero) {
  return matmul(center(lhs, spreadOverRows(lhsZero, lhs)),
                center(rhs, spreadOverColumns(rhsZero, rhs)));
}

Tensor multiplyQuantized(const Quantized &lhs, const Quantized &rhs) {
  if (!isFloat(lhs.scale.getType()))
    refuse("the scale is {0}, but a floating-point type is needed", getName(lhs.scale.getType()));
  Tensor sums = multiplyIntegers(lhs.values, lhs.zero, rhs.values, rhs.zero);
  Tensor scale =
      spreadOverRows(toFloat(lhs.scale), sums) * spreadOverColumns(toFloat(rhs.scale), sums);
  return relabel(toFloat(sums) * scale, lhs.scale.getType());
}

Tensor spreadOverRows(const Tensor &parameter, const Tensor &x) {
  return spreadOverMatrix(parameter, x, -2);
}

Tensor spreadOverColumns(const Tensor &parameter, const Tensor &x) {
  return spreadOverMatrix(parameter, x, -1);
}

Tensor withChannelsFirst(const Tensor &x, bool channelsLast,
                         const std::function<Tensor(const Tensor &)> &layer) {
  if (!channelsLast || x.getRank() < 3)
    return layer(x);
  Axes order = allAxes(x.getRank());
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return transpose(layer(transpose(x, order)), invertPermutation(order));
}

} // namespace modelc
