// Elementwise arithmetic, comparisons, logic and casts.
#include "compiler/Builder/Numerics/Floats.h"
#include "compiler/Builder/Numerics/Reinterpret.h"
#include "compiler/Builder/Numerics/SmallFloats.h"
#include "compiler/Builder/Numerics/Trigonometry.h"
#include "compiler/Import/Onnx/Operators.h"

#include <cmath>
#include <numeric>

namespace modelc::onnx_import {
namespace {

using Unary = Tensor (*)(const Tensor &);
using Binary = Tensor (*)(const Tensor &, const Tensor &);

auto unary(Unary function) {
  return [function](Node &n) { return function(n[0]); };
}

auto binary(Binary function) {
  return [function](Node &n) { return function(n[0], n[1]); };
}

auto variadic(Binary function) {
  return [function](Node &n) {
    std::vector<Tensor> inputs = n.getInputs();
    return std::accumulate(inputs.begin() + 1, inputs.end(), inputs[0], function);
  };
}

Tensor buildMod(Node &n) { return n.getInt("fmod", 0) ? n[0] % n[1] : floorMod(n[0], n[1]); }

Tensor buildPow(Node &n) {
  ElementType type = n[0].getType();
  if (!isFloat(type) && !isFloat(n[1].getType()))
    return integerPower(n[0], n[1]);
  ElementType working = getWorkingFloat(n[0]);
  Tensor power = pow(castTo(n[0], working), castTo(n[1], working));
  return isFloat(type) ? relabel(power, type) : castTo(power, type);
}

Tensor buildIsInf(Node &n) {
  Tensor bits = getFloatBits(n[0]);
  auto matches = [&](std::string_view attribute, double infinity) {
    return equal(bits, getFloatBits(like(n[0], infinity))) &
           n.builder.full(ElementType::Bool, {}, n.getInt(attribute, 1) != 0 ? 1 : 0);
  };
  Tensor positive = matches("detect_positive", INFINITY);
  return positive | matches("detect_negative", -INFINITY);
}

Tensor buildCast(Node &n, ElementType type) {
  using enum Narrowing::Mode;
  std::string mode = n.getChoice("round_mode", {"up", "down", "nearest"});
  return castTo(n[0], type,
                {n.getInt("saturate", 1) != 0, mode == "up"     ? Up
                                               : mode == "down" ? Down
                                                                : Nearest});
}

} // namespace

Operators getArithmeticOperators() {
  return {
      {"Abs", 6, unary(abs)},
      {"Acos", 7, unary(acos)},
      {"Acosh", 9, unary(acosh)},
      {"Add", 7, binary(operator+)},
      {"And", 7, binary(operator&)},
      {"Asin", 7, unary(asin)},
      {"Asinh", 9, unary(asinh)},
      {"Atan", 7, unary(atan)},
      {"Atanh", 9, unary(atanh)},
      {"BitCast", 26, [](Node &n) { return reinterpret(n[0], n.getElementType("to")); }},
      {"BitShift", 11,
       [](Node &n) {
         bool left = n.getChoice("direction", {"LEFT", "RIGHT"}) == "LEFT";
         return left ? shiftLeft(n[0], n[1]) : shiftRight(n[0], n[1]);
       }},
      {"BitwiseAnd", 18, binary(operator&)},
      {"BitwiseNot", 18, unary(operator~)},
      {"BitwiseOr", 18, binary(operator|)},
      {"BitwiseXor", 18, binary(operator^)},
      {"Cast", 6, [](Node &n) { return buildCast(n, n.getElementType("to")); }},
      {"CastLike", 15, [](Node &n) { return buildCast(n, n[1].getType()); }},
      {"Ceil", 6, unary(ceil)},
      {"Cos", 7, unary(cos)},
      {"Cosh", 9, unary(cosh)},
      {"Div", 7, binary(operator/)},
      {"Equal", 7, binary(equal)},
      {"Erf", 9, unary(erf)},
      {"Exp", 6, unary(exp)},
      {"Floor", 6, unary(floor)},
      {"Greater", 7, binary(operator>)},
      {"GreaterOrEqual", 12, binary(operator>=)},
      {"IsInf", 10, buildIsInf},
      {"IsNaN", 9, unary(isNaN)},
      {"Less", 7, binary(operator<)},
      {"LessOrEqual", 12, binary(operator<=)},
      {"Log", 6, unary(log)},
      {"Max", 6, variadic(maximum)},
      {"Mean", 6,
       [](Node &n) { return variadic(operator+)(n) / static_cast<double>(n.getInputs().size()); }},
      {"Min", 6, variadic(minimum)},
      {"Mod", 10, buildMod},
      {"Mul", 7, binary(operator*)},
      {"Neg", 6, unary(operator-)},
      {"Not", 1, unary(operator~)},
      {"Or", 7, binary(operator|)},
      {"Pow", 7, buildPow},
      {"Reciprocal", 6, [](Node &n) { return 1 / n[0]; }},
      {"Round", 11, unary(roundEven)},
      {"Sign", 9, unary(sign)},
      {"Sin", 7, unary(sin)},
      {"Sinh", 9, unary(sinh)},
      {"Sqrt", 6, unary(sqrt)},
      {"Sub", 7, binary(operator-)},
      {"Sum", 6, variadic(operator+)},
      {"Tan", 7, [](Node &n) { return sin(n[0]) / cos(n[0]); }},
      {"Where", 9, [](Node &n) { return where(n[0], n[1], n[2]); }},
      {"Xor", 7, binary(operator^)},
  };
}

} // namespace modelc::onnx_import
