// Arithmetic, comparisons, activations and conversions.
#include "compiler/Builder/Numerics/Reinterpret.h"
#include "compiler/Builder/Numerics/Trigonometry.h"
#include "compiler/Import/TFLite/Operators.h"

#include <cmath>
#include <numbers>

namespace modelc::tflite {
namespace {

using enum ElementType;
using X = const Tensor &;

template <typename Function>
auto unary(Function function) {
  return [function](Node &n) { return function(n[0]); };
}

template <typename Function>
auto binary(Function function) {
  return [function](Node &n) { return function(n[0], n[1]); };
}

/// Codes are brought to a common scale, with 20 bits below the point, and then combined.
template <typename Function>
Tensor addOrSubtract(Node &n, Activation activation, Function function) {
  if (!n.takesBytes({0, 1}))
    return activate(function(n[0], n[1]), activation);
  constexpr double kHeadroom = 0x1p20;
  double common = 2.0 * std::max(n.getScales(0).scales[0], n.getScales(1).scales[0]);
  auto align = [&](size_t input) {
    Scales scales = n.getScales(input);
    return rescale(toSteps(n.getRaw(input), scales) * kHeadroom, {scales.scales[0] / common});
  };
  Scales wanted = n.getOutputScales();
  return saturate(rescale(function(align(0), align(1)), {common / (kHeadroom * wanted.scales[0])}),
                  wanted, n.getOutputType(), activation);
}

Tensor buildMul(Node &n) {
  Activation activation = n.get<MulOptions>().activation();
  if (!n.takesBytes({0, 1}))
    return activate(n[0] * n[1], activation);
  Scales lhs = n.getScales(0), rhs = n.getScales(1), wanted = n.getOutputScales();
  Tensor product = toSteps(n.getRaw(0), lhs) * toSteps(n.getRaw(1), rhs);
  return saturate(rescale(product, {lhs.scales[0] * rhs.scales[0] / wanted.scales[0]}), wanted,
                  n.getOutputType(), activation);
}

Tensor buildQuantize(Node &n) {
  if (!n.takesBytes({0}))
    return n[0];
  Scales own = n.getScales(0), wanted = n.getOutputScales();
  return saturate(rescale(toSteps(n.getRaw(0), own), {double{own.scales[0]} / wanted.scales[0]}),
                  wanted, n.getOutputType(), Activation::NONE);
}

Tensor divideDown(X lhs, X rhs) {
  return isFloat(lhs.getType()) ? floor(castTo(lhs, Float32) / castTo(rhs, Float32))
                                : (lhs - floorMod(lhs, rhs)) / rhs;
}

Tensor atan2(X y, X x) {
  auto isNegative = [](X value) { return bitcast(castTo(value, Float32), UInt32) >= 0x1p31; };
  Tensor angle = where(equal(y, like(y, 0)), like(y, 0), atan(abs(y) / abs(x)));
  angle = where(isNegative(x), std::numbers::pi - angle, angle);
  return where(isNegative(y), -angle, angle);
}

Tensor buildSelect(Node &n) {
  Tensor condition = n.getRaw(0), ifTrue = n.getCodes(1);
  // A vector chooses whole rows.
  if (condition.getRank() == 1 && ifTrue.getRank() > 1)
    condition = alongAxis(condition, ifTrue.getShape(), 0);
  return where(condition, ifTrue, n.getCodes(2));
}

Tensor buildAddN(Node &n) {
  Tensor sum = n[0];
  for (size_t input = 1; input < n.countInputs(); ++input)
    sum = sum + n[input];
  return sum;
}

Tensor buildBitcast(Node &n) {
  if (getBitWidth(n.getRaw(0).getType()) != getBitWidth(n.getOutputType()))
    refuse("only types of the same width are supported");
  return reinterpret(n.getRaw(0), n.getOutputType());
}

Tensor buildFakeQuant(Node &n) {
  const auto &options = n.get<FakeQuantOptions>();
  if (options.bits() < 2 || options.bits() > 16 || options.narrow())
    refuse("it needs 2 to 16 bits, and the full range");
  // The range is moved so that zero falls on a step.
  float steps = std::ldexp(1.0F, options.bits()) - 1;
  float scale = (options.high() - options.low()) / steps;
  float zero = std::round(std::clamp(-options.low() / scale, 0.0F, steps)), low = -zero * scale;
  return floor((clip(n[0], low, (steps - zero) * scale) - low) * (1 / scale) + 0.5) * scale + low;
}

Tensor buildBucketize(Node &n) {
  const flatbuffers::Vector<float> *given = n.get<BucketizeOptions>().boundaries();
  if (!given || given->size() == 0)
    return n.builder.full(Int32, n[0].getShape(), 0);
  std::string bytes(reinterpret_cast<const char *>(given->data()), given->size() * sizeof(float));
  Tensor edges = n.builder.constant(Float32, {int64_t{given->size()}}, Bytes::own(bytes));
  Tensor passed = edges <= unsqueeze(castTo(n[0], Float32), {-1});
  return reduceWindow(Reduction::Sum, castTo(passed, Int32), 1);
}

/// A complex tensor is the list of its two parts.
Tensor getPart(Node &n, size_t part) {
  const std::vector<Tensor> *parts = n.getRaw(0).asList();
  if (!parts)
    refuse("its input must be the complex result of RFFT2D");
  return (*parts)[part];
}

} // namespace

Operators getElementwiseOperators() {
  return {
      {"ABS", unary([](X x) { return abs(x); })},
      {"ADD",
       [](Node &n) { return addOrSubtract(n, n.get<AddOptions>().activation(), std::plus()); }},
      {"ADD_N", buildAddN},
      {"ATAN2", binary([](X y, X x) { return atan2(y, x); })},
      {"BITCAST", buildBitcast},
      {"BITWISE_XOR", binary(std::bit_xor())},
      {"BUCKETIZE", buildBucketize},
      {"CAST", [](Node &n) { return castTo(n.getRaw(0), n.getOutputType()); }},
      {"CEIL", unary([](X x) { return ceil(x); })},
      {"COMPLEX_ABS",
       [](Node &n) { return sqrt(getPart(n, 0) * getPart(n, 0) + getPart(n, 1) * getPart(n, 1)); }},
      {"COS", unary([](X x) { return cos(x); })},
      {"DENSIFY", [](Node &n) { return n.getRaw(0); }},
      {"DEQUANTIZE", [](Node &n) { return n[0]; }},
      {"DIV", [](Node &n) { return activate(n[0] / n[1], n.get<DivOptions>().activation()); }},
      {"ELU", unary([](X x) { return elu(x, 1); })},
      {"EQUAL", binary(equal)},
      {"EXP", unary([](X x) { return exp(x); })},
      {"FAKE_QUANT", buildFakeQuant},
      {"FLOOR", unary([](X x) { return floor(x); })},
      {"FLOOR_DIV", binary(divideDown)},
      {"FLOOR_MOD", binary(floorMod)},
      {"GELU",
       [](Node &n) { return n.get<GeluOptions>().approximate() ? tanhGelu(n[0]) : gelu(n[0]); }},
      {"GREATER", binary(std::greater())},
      {"GREATER_EQUAL", binary(std::greater_equal())},
      {"HARD_SWISH", unary(hardSwish)},
      {"IMAG", [](Node &n) { return getPart(n, 1); }},
      {"LEAKY_RELU",
       [](Node &n) {
         Tensor x = n[0];
         return leakyRelu(x, like(x, n.get<LeakyReluOptions>().alpha()));
       }},
      {"LESS", binary(std::less())},
      {"LESS_EQUAL", binary(std::less_equal())},
      {"LOG", unary([](X x) { return log(x); })},
      {"LOGICAL_AND", binary(std::bit_and())},
      {"LOGICAL_NOT", unary(std::bit_not())},
      {"LOGICAL_OR", binary(std::bit_or())},
      {"LOGISTIC", unary(sigmoid)},
      {"MAXIMUM", binary(maximum)},
      {"MINIMUM", binary(minimum)},
      {"MUL", buildMul},
      {"NEG", unary(std::negate())},
      {"NOT_EQUAL", binary([](X a, X b) { return ~equal(a, b); })},
      {"POW",
       binary([](X a, X b) { return isFloat(a.getType()) ? pow(a, b) : integerPower(a, b); })},
      {"PRELU", binary(leakyRelu)},
      {"QUANTIZE", buildQuantize},
      {"REAL", [](Node &n) { return getPart(n, 0); }},
      {"RELU", unary(relu)},
      {"RELU6", unary([](X x) { return clip(x, 0, 6); })},
      {"RELU_0_TO_1", unary([](X x) { return clip(x, 0, 1); })},
      {"RELU_N1_TO_1", unary([](X x) { return clip(x, -1, 1); })},
      {"RIGHT_SHIFT", binary([](X x, X bits) {
         return shiftRight(x, clip(bits, 0, getBitWidth(x.getType()) - 1));
       })},
      {"ROUND", unary(roundEven)},
      {"RSQRT", unary([](X x) { return 1 / sqrt(x); })},
      {"SELECT", buildSelect},
      {"SELECT_V2", [](Node &n) { return where(n.getRaw(0), n.getCodes(1), n.getCodes(2)); }},
      {"SIGN", unary(sign)},
      {"SIN", unary([](X x) { return sin(x); })},
      {"SQRT", unary([](X x) { return sqrt(x); })},
      {"SQUARE", unary([](X x) { return x * x; })},
      {"SQUARED_DIFFERENCE", binary([](X a, X b) {
         Tensor difference = a - b;
         return difference * difference;
       })},
      {"SUB",
       [](Node &n) { return addOrSubtract(n, n.get<SubOptions>().activation(), std::minus()); }},
      {"TANH", unary([](X x) { return tanh(x); })},
  };
}

} // namespace modelc::tflite
