// Layers that look along whole axes.
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Import/Caffe/Layer.h"

namespace modelc::caffe {
namespace {

Tensor buildBatchNorm(Layer &layer) {
  const Field &parameters = layer.get("batch_norm_param");
  parameters.ignore({"moving_average_fraction", "engine"});
  const Tensor &x = layer[0];
  double epsilon = parameters.getNumber("eps", 1e-5);
  Shape channels = x.getRank() > 1 ? getExtents(x, 1, 2) : Shape();
  Tensor means = layer.takeBlob(channels, "means"),
         variances = layer.takeBlob(channels, "variances");
  // The two are sums, and this is their weight.
  Tensor total = layer.takeBlob({}, "third blob");
  if (!parameters.getBool("use_global_stats", true)) {
    Axes axes = allAxes(x.getRank());
    std::erase(axes, 1);
    return standardize(x, axes, epsilon).result;
  }
  Tensor factor = where(equal(total, like(total, 0)), total, 1 / total);
  Tensor scale = 1 / sqrt(variances * factor + epsilon);
  return x * placeAt(scale, x, 1) + placeAt(-means * factor * scale, x, 1);
}

Tensor buildLocalResponse(Layer &layer) {
  const Field &parameters = layer.get("lrn_param");
  parameters.ignore({"engine"});
  const Tensor &x = layer[0];
  int64_t size = parameters.getInteger("local_size", 5);
  if (size % 2 != 1)
    refuse("local_size must be odd, but is {0}", size);
  double share = parameters.getNumber("alpha", 1) / static_cast<double>(size);
  double offset = parameters.getNumber("k", 1);
  Tensor base = parameters.getChoice("norm_region", {"ACROSS_CHANNELS", "WITHIN_CHANNEL"},
                                     "ACROSS_CHANNELS") == "ACROSS_CHANNELS"
                    ? offset + share * sumNearbySquares(x, {1}, size)
                    : 1 + share / static_cast<double>(size) * sumNearbySquares(x, {2, 3}, size);
  return x * pow(base, like(x, -parameters.getNumber("beta", 0.75)));
}

Tensor buildMeanVariance(Layer &layer) {
  const Field &parameters = layer.get("mvn_param");
  Axes axes = getAxesFrom(layer[0], parameters.getBool("across_channels", false) ? 1 : 2);
  Tensor centered = layer[0] - mean(layer[0], axes);
  double epsilon = parameters.getNumber("eps", 1e-9);
  if (!parameters.getBool("normalize_variance", true))
    return centered;
  return centered / (sqrt(mean(centered * centered, axes)) + epsilon);
}

Tensor buildNormalize(Layer &layer) {
  const Field &parameters = layer.get("norm_param");
  parameters.ignore({"scale_filler"});
  const Tensor &x = layer[0];
  Axes axes = parameters.getBool("across_spatial", true) ? getAxesFrom(x, 1) : Axes{1};
  Tensor scale = layer.takeBlob(
      parameters.getBool("channel_shared", true) ? Shape() : getExtents(x, 1, 2), "scale");
  return x / sqrt(reduce(Reduction::Sum, x * x, axes) + parameters.getNumber("eps", 1e-10)) *
         placeAt(scale, x, 1);
}

Tensor buildReduction(Layer &layer) {
  const Field &parameters = layer.get("reduction_param");
  std::string operation =
      parameters.getChoice("operation", {"SUM", "ASUM", "SUMSQ", "MEAN"}, "SUM", 1);
  const Tensor &x = layer[0];
  Axes axes = getAxesFrom(x, x.resolveAxis(parameters.getInteger("axis", 0)));
  Tensor terms = operation == "ASUM" ? abs(x) : operation == "SUMSQ" ? x * x : x;
  Tensor y = operation == "MEAN" ? mean(terms, axes) : reduce(Reduction::Sum, terms, axes);
  return squeeze(y, axes) * parameters.getNumber("coeff", 1);
}

Tensor buildArgMax(Layer &layer) {
  const Field &parameters = layer.get("argmax_param");
  bool hasAxis = parameters.has("axis"), givesValues = parameters.getBool("out_max_val", false);
  int64_t axis = parameters.getInteger("axis", 1), count = parameters.getInteger("top_k", 1);
  Tensor x = hasAxis ? swapWithLast(layer[0], axis)
                     : reshapeInferring(layer[0], {layer[0].getExtent(0), 1, -1});
  const Size &length = x.getExtent(-1);
  layer.builder.require(min(count - 1, length - count), "top_k does not fit the input");
  // Of equal values, Caffe puts the later first.
  Tensor backward = reverse(x, -1);
  Tensor fromEnd = count == 1 ? unsqueeze(findExtreme(Reduction::Max, backward, -1), {-1})
                              : findTop(backward, count, /*largest=*/true);
  Tensor positions = layer.builder.known(fromEnd.getType(), {}, {length - 1}) - fromEnd;
  Tensor values = takeAlongLast(x, positions), numbers = castTo(positions, x.getType());
  if (hasAxis)
    return swapWithLast(givesValues ? values : numbers, axis);
  Tensor y = givesValues ? concat({numbers, values}, 1) : numbers;
  Shape shape = y.getShape();
  shape.resize(std::max<int64_t>(layer[0].getRank(), 3), 1);
  return reshape(y, shape);
}

Tensor buildSoftmax(Layer &layer) {
  const Field &parameters = layer.get("softmax_param");
  parameters.ignore({"engine"});
  return softmax(layer[0], {parameters.getInteger("axis", 1)});
}

} // namespace

Handlers getNormalizationHandlers() {
  return {
      {"ArgMax", buildArgMax},    {"BatchNorm", buildBatchNorm}, {"LRN", buildLocalResponse},
      {"MVN", buildMeanVariance}, {"Normalize", buildNormalize}, {"Reduction", buildReduction},
      {"Softmax", buildSoftmax},
  };
}

} // namespace modelc::caffe
