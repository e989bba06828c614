// The activations, norms and products that ONNX Runtime's optimiser fuses from standard operators.
#include "compiler/Import/Onnx/Operators.h"

namespace modelc::onnx_import {
namespace {

Tensor plusOptional(const Tensor &x, const Tensor &other) {
  return other ? x + broadcastTo(other, x.getShape()) : x;
}

/// `getParameter` takes a position in the activation's list of parameters, and the name there.
Tensor activate(Node &n, const Tensor &x,
                const std::function<double(size_t, const std::string &)> &getParameter) {
  std::string name =
      n.getChoice("activation", {"", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh", "Clip",
                                 "Elu", "HardSigmoid", "LeakyRelu", "Selu", "ThresholdedRelu"});
  auto alpha = [&] { return getParameter(0, "alpha"); };
  auto elu = [&] { return where(x < 0, alpha() * expm1(minimum(x, like(x, 0))), x); };
  if (name == "Clip")
    return clip(x, getParameter(0, "min"), getParameter(1, "max"));
  if (name == "Elu")
    return elu();
  if (name == "HardSigmoid")
    return clip(x * alpha() + getParameter(1, "beta"), 0, 1);
  if (name == "LeakyRelu")
    return where(x < 0, x * alpha(), x);
  if (name == "Selu")
    return getParameter(1, "gamma") * elu();
  if (name == "ThresholdedRelu")
    return where(x > alpha(), x, like(x, 0));
  return name.empty() ? x : n.buildAs(name, {x});
}

Tensor buildFusedConv(Node &n) {
  std::vector<double> parameters;
  if (n.has("activation_params"))
    parameters = n.getFloats("activation_params");
  Tensor x = plusOptional(n.buildAs("Conv", {n[0], n[1], n.getOptional(2)}), n.getOptional(3));
  return activate(n, x, [&](size_t position, const std::string &name) {
    if (position >= parameters.size())
      refuse("'activation_params' lacks the activation's {0}", name);
    return parameters[position];
  });
}

Tensor buildFusedGemm(Node &n) {
  return activate(
      n, n.buildAs("Gemm", {n[0], n[1], n.getOptional(2)}),
      [&](size_t, const std::string &name) { return n.getFloat("activation_" + name); });
}

Tensor buildFusedMatMul(Node &n) {
  auto arrange = [&](const Tensor &x, const std::string &side) {
    bool movesFirst = n.getInt("transBatch" + side, 0), swapsLast = n.getInt("trans" + side, 0);
    if (x.getRank() < 2)
      return x;
    Axes order = allAxes(x.getRank());
    if (movesFirst)
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (swapsLast)
      std::swap(order.end()[-1], order.end()[-2]);
    return transpose(x, order);
  };
  Tensor lhs = arrange(n[0], "A"), product = matmul(lhs, arrange(n[1], "B"));
  double alpha = n.getFloat("alpha", 1);
  return alpha == 1 ? product : product * alpha;
}

Tensor inFloat32(const Tensor &x) { return castTo(x, ElementType::Float32); }

Results buildSkipLayerNorm(Node &n) {
  Tensor sum = plusOptional(plusOptional(n[0], n[1]), n.getOptional(4));
  auto [x, average, inverseDeviation] = standardize(sum, {-1}, n.getFloat("epsilon", 1e-12));
  return {plusOptional(x * broadcastTo(n[2], x.getShape()), n.getOptional(3)), inFloat32(average),
          inFloat32(inverseDeviation), sum};
}

Results buildSkipRmsNorm(Node &n) {
  Tensor sum = plusOptional(plusOptional(n[0], n[1]), n.getOptional(3));
  Tensor inverse = 1 / sqrt(mean(sum * sum, {-1}) + n.getFloat("epsilon", 1e-12));
  return {sum * inverse * broadcastTo(n[2], sum.getShape()), Tensor(), inFloat32(inverse), sum};
}

Results buildEmbedLayerNorm(Node &n) {
  // It says only whether a mask is given.
  n.ignore({"mask_index_type"});
  if (n[0].getRank() != 2)
    refuse("the ids must be [batch, sequence], but are {0}", toString(n[0].getShape()));
  Shape sequence = {n[0].getExtent(1)};
  Tensor positions =
      n.hasInput(8) ? n[8]
                    : n.builder.fromIndices(ElementType::Int32, sequence, indicesOf(sequence)[0]);
  Tensor sum = plusOptional(take(n[2], n[0], 0), take(n[3], positions, 0));
  if (n.hasInput(1))
    sum = plusOptional(sum, take(n[4], n[1], 0));
  Tensor x = standardize(sum, {-1}, n.getFloat("epsilon", 1e-12)).result;
  Tensor attended = n.hasInput(7) ? castTo(equal(n[7], like(n[7], 1)), ElementType::Int32)
                                  : n.builder.full(ElementType::Int32, n[0].getShape(), 0);
  return {plusOptional(x * broadcastTo(n[5], x.getShape()), n[6]),
          squeeze(reduce(Reduction::Sum, attended, {1}), {1}), sum};
}

} // namespace

Operators getMicrosoftFusedOperators() {
  Operators operators = {
      {"BiasGelu", 1, [](Node &n) { return gelu(plusOptional(n[0], n[1])); }},
      {"EmbedLayerNormalization", 1, buildEmbedLayerNorm},
      {"FastGelu", 1, [](Node &n) { return tanhGelu(plusOptional(n[0], n.getOptional(1))); }},
      {"FusedConv", 1, buildFusedConv},
      {"FusedGemm", 1, buildFusedGemm},
      {"FusedMatMul", 1, buildFusedMatMul},
      {"Gelu", 1, [](Node &n) { return gelu(n[0]); }},
      {"QuickGelu", 1, [](Node &n) { return n[0] * sigmoid(n[0] * n.getFloat("alpha", 1.702)); }},
      {"SkipLayerNormalization", 1, buildSkipLayerNorm},
      {"SkipSimplifiedLayerNormalization", 1, buildSkipRmsNorm},
      {"TransposeMatMul", 1, buildFusedMatMul},
  };
  for (Operator &op : operators)
    op.domain = kMicrosoft;
  return operators;
}

} // namespace modelc::onnx_import
