#include "compiler/Import/Onnx/Operators.h"

namespace modelc::onnx_import {
namespace {

Tensor buildClip(Node &n) {
  Tensor x = n[0];
  if (n.has("min") || n.hasInput(1))
    x = maximum(x, n.hasInput(1) ? n[1] : like(x, n.getFloat("min")));
  if (n.has("max") || n.hasInput(2))
    x = minimum(x, n.hasInput(2) ? n[2] : like(x, n.getFloat("max")));
  return x;
}

/// Before opset 13, the axis and all those after it count as one.
Axes getSoftmaxAxes(Node &n) {
  int64_t first = n[0].resolveAxis(n.getInt("axis", n.opset < 13 ? 1 : -1));
  Axes axes = {first};
  while (n.opset < 13 && axes.back() + 1 < n[0].getRank())
    axes.push_back(axes.back() + 1);
  return axes;
}

Tensor buildHardmax(Node &n) {
  Axes axes = getSoftmaxAxes(n);
  Shape shape = n[0].getShape();
  shape.erase(shape.begin() + axes[0] + 1, shape.begin() + axes.back() + 1);
  shape[axes[0]] = countElements(pick(n[0].getShape(), axes));
  Tensor winners = unsqueeze(findExtreme(Reduction::Max, reshape(n[0], shape), axes[0]), {axes[0]});
  Tensor positions = n.builder.fromIndices(ElementType::Int64, shape, indicesOf(shape)[axes[0]]);
  return reshape(castTo(equal(positions, winners), n[0].getType()), n[0].getShape());
}

Tensor buildShrink(Node &n) {
  Tensor x = castTo(n[0], isFloat(n[0].getType()) ? n[0].getType() : ElementType::Float32);
  double bias = n.getFloat("bias", 0), limit = n.getFloat("lambd", 0.5);
  return castTo(where(x < -limit, x + bias, where(x > limit, x - bias, like(x, 0))),
                n[0].getType());
}

} // namespace

Operators getActivationOperators() {
  return {
      {"Celu", 12,
       [](Node &n) {
         double alpha = n.getFloat("alpha", 1);
         return relu(n[0]) + minimum(alpha * expm1(n[0] / alpha), like(n[0], 0));
       }},
      {"Clip", 6, buildClip},
      {"Elu", 6, [](Node &n) { return elu(n[0], n.getFloat("alpha", 1)); }},
      {"Gelu", 20,
       [](Node &n) {
         return n.getChoice("approximate", {"none", "tanh"}) == "tanh" ? tanhGelu(n[0])
                                                                       : gelu(n[0]);
       }},
      {"Hardmax", 1, buildHardmax},
      {"HardSigmoid", 6,
       [](Node &n) {
         return clip(n[0] * n.getFloat("alpha", 0.2) + n.getFloat("beta", 0.5), 0, 1);
       }},
      {"HardSwish", 14, [](Node &n) { return hardSwish(n[0]); }},
      {"LeakyRelu", 6,
       [](Node &n) { return leakyRelu(n[0], like(n[0], n.getFloat("alpha", 0.01))); }},
      {"LogSoftmax", 1, [](Node &n) { return logSoftmax(n[0], getSoftmaxAxes(n)); }},
      {"Mish", 18, [](Node &n) { return n[0] * tanh(softplus(n[0])); }},
      {"PRelu", 7, [](Node &n) { return leakyRelu(n[0], n[1]); }},
      {"Relu", 6, [](Node &n) { return relu(n[0]); }},
      {"Selu", 6,
       [](Node &n) {
         return n.getFloat("gamma", 1.05070102) * elu(n[0], n.getFloat("alpha", 1.67326319));
       }},
      {"Shrink", 9, buildShrink},
      {"Sigmoid", 6, [](Node &n) { return sigmoid(n[0]); }},
      {"Softmax", 1, [](Node &n) { return softmax(n[0], getSoftmaxAxes(n)); }},
      {"Softplus", 1, [](Node &n) { return softplus(n[0]); }},
      {"Softsign", 1, [](Node &n) { return n[0] / (1 + abs(n[0])); }},
      {"Swish", 24, [](Node &n) { return n[0] * sigmoid(n.getFloat("alpha", 1) * n[0]); }},
      {"Tanh", 6, [](Node &n) { return tanh(n[0]); }},
      {"ThresholdedRelu", 10,
       [](Node &n) { return where(n[0] > n.getFloat("alpha", 1), n[0], like(n[0], 0)); }},
  };
}

} // namespace modelc::onnx_import
