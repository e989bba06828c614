#include "compiler/Builder/Ops/Indexing.h"
#include "compiler/Import/Onnx/Operators.h"

namespace modelc::onnx_import {
namespace {

/// Parameters may have another floating-point type than the input, but all compute alike.
Tensor asTypeOf(const Tensor &parameter, const Tensor &x) {
  if (!isFloat(parameter.getType()) || !isFloat(x.getType()))
    refuse("the input and its parameters must have floating-point types");
  return relabel(parameter, x.getType());
}

Tensor scaleChannels(const Tensor &x, const Tensor &scale, const Tensor &shift) {
  int64_t axis = x.getRank() > 1 ? 1 : 0;
  return x * alongAxis(asTypeOf(scale, x), x.getShape(), axis) +
         alongAxis(asTypeOf(shift, x), x.getShape(), axis);
}

Results buildBatchNorm(Node &n) {
  Tensor x = n[0];
  // With spatial=0, each position counts as a channel of its own.
  bool isSpatial = n.getInt("spatial", 1) != 0;
  if (!isSpatial)
    x = reshape(x, {x.getExtent(0), countElements(std::span(x.getShape()).subspan(1))});
  auto parameter = [&](size_t input) {
    return asTypeOf(isSpatial ? n[input] : reshape(n[input], {x.getExtent(1)}), x);
  };
  Tensor average = parameter(3), variance = parameter(4);
  double momentum = n.getFloat("momentum", 0.9), epsilon = n.getFloat("epsilon", 1e-5);
  // Before opset 14, asking for the statistics is what turns training on.
  if (!n.getInt("training_mode", n.opset < 14 && n.wantsOutput(1) ? 1 : 0)) {
    Tensor scale = parameter(1) / sqrt(variance + epsilon);
    return reshape(scaleChannels(x, scale, parameter(2) - average * scale), n[0].getShape());
  }
  Axes axes = allAxes(x.getRank());
  std::erase(axes, x.resolveAxis(1));
  Tensor batchAverage = mean(x, axes), centered = x - batchAverage;
  Tensor batchVariance = mean(centered * centered, axes);
  Tensor y = scaleChannels(centered / sqrt(batchVariance + epsilon), parameter(1), parameter(2));
  auto asInput = [&](const Tensor &statistic, size_t input) {
    return reshape(asTypeOf(statistic, n[input]), n[input].getShape());
  };
  batchAverage = asInput(batchAverage, 3);
  batchVariance = asInput(batchVariance, 4);
  return {reshape(y, n[0].getShape()), momentum * n[3] + (1 - momentum) * batchAverage,
          momentum * n[4] + (1 - momentum) * batchVariance, batchAverage, batchVariance};
}

/// The standard's body subtracts the squared mean from the mean of squares, which cancels.
Tensor buildMeanVarianceNorm(Node &n) {
  Axes axes = n.getInts("axes", Axes{0, 2, 3});
  Tensor centered = n[0] - mean(n[0], axes);
  return centered / (sqrt(mean(centered * centered, axes)) + 1e-9);
}

Tensor buildInstanceNorm(Node &n) {
  Tensor x = standardize(n[0], getAxesFrom(n[0], 2), n.getFloat("epsilon", 1e-5)).result;
  return scaleChannels(x, n[1], n[2]);
}

Tensor buildGroupNorm(Node &n) {
  n.ignore({"stash_type"});
  Tensor x = n[0];
  int64_t groups = n.getInt("num_groups");
  if (groups < 1)
    refuse("the number of groups must be positive, but is {0}", groups);
  Shape shape = x.getShape();
  shape[x.resolveAxis(1)] = floorDiv(x.getExtent(1), groups);
  shape.insert(shape.begin() + 1, groups);
  Tensor grouped = reshape(x, shape);
  grouped = standardize(grouped, getAxesFrom(grouped, 2), n.getFloat("epsilon", 1e-5)).result;
  // Before opset 21 there is one scale for each group, not for each channel.
  if (n.opset < 21)
    return reshape(scaleChannels(grouped, n[1], n[2]), x.getShape());
  return scaleChannels(reshape(grouped, x.getShape()), n[1], n[2]);
}

Results buildLayerNorm(Node &n) {
  n.ignore({"stash_type"});
  Axes axes = getAxesFrom(n[0], n[0].resolveAxis(n.getInt("axis", -1)));
  auto [x, average, inverseDeviation] = standardize(n[0], axes, n.getFloat("epsilon", 1e-5));
  x = x * broadcastTo(n[1], x.getShape());
  return {n.hasInput(2) ? x + broadcastTo(n[2], x.getShape()) : x,
          relabel(average, ElementType::Float32), relabel(inverseDeviation, ElementType::Float32)};
}

Results buildRmsNorm(Node &n) {
  n.ignore({"stash_type"});
  Tensor x = asTypeOf(n[0], n[1]);
  Axes axes = getAxesFrom(x, x.resolveAxis(n.getInt("axis", -1)));
  Tensor inverse = 1 / sqrt(mean(x * x, axes) + n.getFloat("epsilon", 1e-5));
  return {x * inverse * broadcastTo(n[1], x.getShape()), relabel(inverse, ElementType::Float32)};
}

Tensor buildLpNorm(Node &n) {
  Tensor x = n[0];
  int64_t p = n.getInt("p", 2);
  if (p != 1 && p != 2)
    refuse("p must be 1 or 2, but is {0}", p);
  Tensor norm = reduce(Reduction::Sum, p == 1 ? abs(x) : x * x, {n.getInt("axis", -1)});
  norm = p == 1 ? norm : sqrt(norm);
  return x / where(equal(norm, like(x, 0)), like(x, 1), norm);
}

Tensor buildLocalResponseNorm(Node &n) {
  Tensor x = n[0];
  int64_t size = n.getInt("size");
  Tensor squares = sumNearbySquares(x, {1}, size);
  double alpha = n.getFloat("alpha", 1e-4) / static_cast<double>(size);
  return x * pow(n.getFloat("bias", 1) + alpha * squares, like(x, -n.getFloat("beta", 0.75)));
}

} // namespace

Operators getNormalizationOperators() {
  return {
      {"BatchNormalization", 7, buildBatchNorm},
      {"GroupNormalization", 18, buildGroupNorm},
      {"InstanceNormalization", 6, buildInstanceNorm},
      // ONNX Runtime has had these two since before the standard did.
      {"LayerNormalization", 1, buildLayerNorm},
      {"SimplifiedLayerNormalization", 1, buildRmsNorm},
      {"LpNormalization", 1, buildLpNorm},
      {"LRN", 1, buildLocalResponseNorm},
      {"MeanVarianceNormalization", 9, buildMeanVarianceNorm},
      {"RMSNormalization", 23, buildRmsNorm},
  };
}

} // namespace modelc::onnx_import
