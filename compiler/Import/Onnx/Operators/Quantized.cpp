// The standard's quantised operators, and ONNX Runtime's variants of them.
#include "compiler/Builder/Ops/Quantization.h"
#include "compiler/Import/Onnx/Operators.h"

namespace modelc::onnx_import {
namespace {

using enum ElementType;

ElementType getTypeOr(Node &n, std::string_view attribute, ElementType fallback) {
  return n.getInt(attribute, 0) != 0 ? n.getElementType(attribute) : fallback;
}

Tensor spread(Node &n, const Tensor &parameter) {
  return spreadParameter(parameter, n[0], n.getInt("axis", 1), n.getInt("block_size", 0));
}

Tensor buildQuantize(Node &n) {
  ElementType type = getTypeOr(n, "output_dtype", n.hasInput(2) ? n[2].getType() : UInt8);
  if (n.hasInput(2) && n[2].getType() != type)
    refuse("output_dtype is {0}, but the zero point is {1}", getName(type),
           getName(n[2].getType()));
  ElementType precision = getTypeOr(n, "precision", n[1].getType());
  if (!isFloat(precision) || getBitWidth(precision) < 16)
    precision = Float32;
  auto narrow = [&](const Tensor &x) { return castTo(castTo(x, precision), Float32); };
  Tensor steps = narrow(narrow(n[0]) / spread(n, narrow(n[1])));
  return roundToQuantized(steps, spread(n, n.getOptional(2)), type,
                          {.saturate = n.getInt("saturate", 1) != 0});
}

Tensor buildDequantize(Node &n) {
  ElementType type = getTypeOr(n, "output_dtype", n[1].getType());
  if (!isFloat(type) || getBitWidth(type) < 16)
    refuse("the result cannot be {0}\n  note: output_dtype sets its type", getName(type));
  return relabel(dequantize(n[0], spread(n, castTo(n[1], Float32)), spread(n, n.getOptional(2))),
                 type);
}

Results buildDynamicQuantize(Node &n) {
  auto [values, scale, zero] = quantizeDynamically(n[0]);
  return {values, scale, zero};
}

Tensor buildQLinearMatMul(Node &n) {
  Tensor sums = multiplyIntegers(n[0], n[2], n[3], n[5]);
  Tensor scale =
      spreadOverRows(castTo(n[1], Float32), sums) * spreadOverColumns(castTo(n[4], Float32), sums);
  return requantize(sums, scale, spreadOverRows(n[6], sums), spreadOverRows(n[7], sums));
}

/// The padding stands for real zeros, so the zero points are taken off first.
Tensor convolveIntegers(Node &n, const Tensor &x, const Tensor &zero, const Tensor &weights,
                        const Tensor &weightZero, const Tensor &bias) {
  return n.buildAs("Conv", {center(x, spreadParameter(zero, x, 1)),
                            center(weights, spreadParameter(weightZero, weights, 0)), bias});
}

Tensor convolveQuantized(Node &n, const Tensor &x) {
  Tensor sums = convolveIntegers(n, x, n[2], n[3], n[5], n.getOptional(8));
  return requantize(sums, reshape(n[1], {}) * spreadParameter(n[4], sums, 1), reshape(n[6], {}),
                    reshape(n[7], {}));
}

} // namespace

Operators getQuantizedOperators() {
  return {
      {"ConvInteger", 10,
       [](Node &n) {
         return convolveIntegers(n, n[0], n.getOptional(2), n[1], n.getOptional(3), {});
       }},
      {"DequantizeLinear", 10, buildDequantize},
      {"DequantizeLinear", 1, buildDequantize, kMicrosoft},
      {"DynamicQuantizeLinear", 11, buildDynamicQuantize},
      {"MatMulInteger", 10,
       [](Node &n) { return multiplyIntegers(n[0], n.getOptional(2), n[1], n.getOptional(3)); }},
      {"QLinearConv", 10, [](Node &n) { return convolveQuantized(n, n[0]); }},
      {"QLinearConv", 1,
       [](Node &n) {
         return withChannelsFirst(n[0], n.getInt("channels_last", 0) != 0,
                                  [&](const Tensor &x) { return convolveQuantized(n, x); });
       },
       kMicrosoft},
      {"QLinearMatMul", 10, buildQLinearMatMul},
      {"QuantizeLinear", 10, buildQuantize},
      {"QuantizeLinear", 1, buildQuantize, kMicrosoft},
  };
}

} // namespace modelc::onnx_import
