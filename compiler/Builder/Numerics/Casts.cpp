// Conversions between element types, and between a type and its bits.
#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Numerics/Bits.h"
#include "compiler/Builder/Numerics/Floats.h"
#include "compiler/Builder/Numerics/SmallFloats.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace modelc {
namespace {

using enum ElementType;

template <typename Op>
Tensor convert(const Tensor &x, ElementType type) {
  GraphState &graph = x.getBuilder().getGraph();
  auto body = [&](OpBuilder &ops, ValueRange values) -> Value {
    return Op::create(ops, graph.location, getComputeType(graph, type), values[0]);
  };
  return applyElementwise(type, {x}, body, [](const std::vector<Size> &sizes) {
    Interval bounds = sizes[0].getBounds();
    return bounds.min >= INT32_MIN && bounds.max <= INT32_MAX ? std::optional(sizes[0])
                                                              : std::nullopt;
  });
}

// The exponent of float64 is biased by 896 more. Float32's subnormals become zero.
constexpr double kDoubleRebias = 896 * 0x1p52;

Tensor decodeDouble(const Tensor &bits) {
  Tensor magnitude = (bits << 1) >> 1;
  Tensor normal = minimum(roundOff(magnitude - kDoubleRebias, 29), like(bits, kInfinityBits));
  Tensor result = where(magnitude < kDoubleRebias + 0x1p52, like(bits, 0), normal);
  result = where(magnitude > 2047 * 0x1p52, like(bits, kNaNBits), result);
  return bitcast(castTo(result | ((bits >> 63) << 31), UInt32), Float32);
}

Tensor encodeDouble(const Tensor &x) {
  Tensor bits = castTo(bitcast(x, UInt32), UInt64), magnitude = bits & kMagnitudeMask;
  Tensor normal = (magnitude << 29) + kDoubleRebias;
  Tensor result = where(magnitude < kInfinityBits, normal, normal + kDoubleRebias);
  return where(magnitude < 0x800000, like(bits, 0), result) | ((bits >> 31) << 63);
}

Tensor castInteger(const Tensor &x, ElementType type) {
  const GraphState &graph = x.getBuilder().getGraph();
  unsigned from = getComputeType(graph, x.getType()).getIntOrFloatBitWidth();
  unsigned to = getComputeType(graph, type).getIntOrFloatBitWidth();
  if (from == to)
    return wrapAround(relabel(x, type));
  if (from > to)
    return wrapAround(convert<arith::TruncIOp>(x, type));
  return isSignedInteger(x.getType()) ? convert<arith::ExtSIOp>(x, type)
                                      : convert<arith::ExtUIOp>(x, type);
}

void noteLostPrecision(const Tensor &x, ElementType type) {
  if (type == Float64 && !x.getBuilder().getGraph().hasFloat64)
    x.getBuilder().note("the model's float64 values are computed in float32, because a target "
                        "lacks float64");
}

/// Between f32 and f64.
Tensor resizeFloat(const Tensor &x, ElementType type) {
  if (type == Float64)
    return convert<arith::ExtFOp>(x, type);
  // MLIR does not fold a rounding that loses anything.
  std::vector<Scalar> known = x.getState().known;
  for (Scalar &scalar : known)
    scalar = double{static_cast<float>(std::get<double>(scalar))};
  return known.empty() ? convert<arith::TruncFOp>(x, type)
                       : x.getBuilder().known(type, x.getShape(), std::move(known));
}

} // namespace

Tensor relabel(const Tensor &x, ElementType type) {
  const GraphState &graph = x.getBuilder().getGraph();
  if (getComputeType(graph, x.getType()) != getComputeType(graph, type)) {
    if (!isFloat(x.getType()) || !isFloat(type))
      refuse("the operands have different types: {0} and {1}", getName(x.getType()), getName(type));
    return resizeFloat(x, type);
  }
  auto state = std::make_shared<TensorState>(x.getState());
  state->type = type;
  if (!isFloat(type) && getBitWidth(type) < 64)
    for (Scalar &scalar : state->known)
      if (std::optional<int64_t> value = std::get<Size>(scalar).asConstant())
        scalar = isSignedInteger(type) ? Size(static_cast<int32_t>(*value))
                                       : Size(static_cast<uint32_t>(*value));
  return Tensor(state);
}

Tensor bitcast(const Tensor &x, ElementType type) {
  if (isFloat(x.getType()) == isFloat(type))
    refuse("the operand is {0}, but a floating-point type is needed", getName(x.getType()));
  bool narrows = isComputedAsDouble(x) && getBitWidth(type) < 64;
  return convert<arith::BitcastOp>(narrows ? relabel(x, Float32) : x, type);
}

Tensor castTo(const Tensor &x, ElementType type) {
  ElementType from = x.getType();
  if (from == type)
    return x;
  if (type == Bool)
    return ~equal(x, like(x, 0));
  if (!isFloat(type) && !isFloat(from))
    return castInteger(x, type);
  if (!isFloat(type))
    return type == UInt32 || type == UInt64 ? convert<arith::FPToUIOp>(x, type)
                                            : wrapAround(convert<arith::FPToSIOp>(x, type));
  if (isSmallFloat(type))
    return castTo(x, type, Narrowing());
  noteLostPrecision(x, type);
  Tensor result = isFloat(from)           ? relabel(x, type)
                  : isSignedInteger(from) ? convert<arith::SIToFPOp>(x, type)
                                          : convert<arith::UIToFPOp>(x, type);
  return type == BFloat16 ? decode(encode(result), type) : result;
}

Tensor encode(const Tensor &x) {
  ElementType type = x.getType();
  if (isSmallFloat(type))
    return encodeSmallFloat(x, type, {.saturate = false});
  switch (type) {
  case Float32:
    return bitcast(x, UInt32);
  case BFloat16: {
    Tensor bits = bitcast(x, UInt32);
    return where(isNaN(x), like(bits, 0x7FC0), roundOff(bits, 16));
  }
  case Float64:
    return isComputedAsDouble(x) ? bitcast(x, UInt64) : encodeDouble(x);
  case Bool:
    return castTo(x, UInt32);
  default:
    if (getBitWidth(type) >= 32)
      return relabel(x, getBitWidth(type) == 64 ? UInt64 : UInt32);
    return relabel(x, UInt32) & ((1 << getBitWidth(type)) - 1);
  }
}

Tensor decode(const Tensor &bits, ElementType type) {
  noteLostPrecision(bits, type);
  if (isSmallFloat(type))
    return decodeSmallFloat(bits, type);
  switch (type) {
  case Float32:
    return bitcast(bits, type);
  case BFloat16:
    return bitcast(bits << 16, type);
  case Float64:
    return bits.getBuilder().getGraph().hasFloat64 ? bitcast(bits, type)
                                                   : relabel(decodeDouble(bits), type);
  case Bool:
    return castTo(bits, type);
  default:
    return isSignedInteger(type) || getBitWidth(type) < 8 ? wrapAround(relabel(bits, type))
                                                          : relabel(bits, type);
  }
}

} // namespace modelc
