// Convolutions, products, pooling and resizing.
#include "compiler/Builder/Ops/Resample.h"
#include "compiler/Import/Caffe/Layer.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::caffe {
namespace {

/// One number for all axes, one for each, or PREFIX_h and PREFIX_w.
Axes getPerAxis(const Field &parameters, const std::string &key, const std::string &prefix,
                size_t count, std::optional<int64_t> fallback) {
  Axes values = parameters.getIntegers(key);
  if (parameters.has(prefix + "_h") || parameters.has(prefix + "_w"))
    values = {parameters.getInteger(prefix + "_h", fallback),
              parameters.getInteger(prefix + "_w", fallback)};
  if (values.size() <= 1)
    values.assign(count, parameters.getInteger(key, fallback));
  if (values.size() != count || llvm::any_of(values, [](int64_t value) { return value < 0; }))
    refuse("its {0} does not fit {1} spatial axes", key, count);
  return values;
}

Window getWindow(const Field &parameters, const Tensor &x) {
  if (x.getRank() < 3)
    refuse("its input has the shape {0}, with no spatial axis", toString(x.getShape()));
  size_t count = x.getRank() - 2;
  Window window;
  for (auto [kernel, stride, dilation, pad] :
       llvm::zip(getPerAxis(parameters, "kernel_size", "kernel", count, std::nullopt),
                 getPerAxis(parameters, "stride", "stride", count, 1),
                 getPerAxis(parameters, "dilation", "dilation", count, 1),
                 getPerAxis(parameters, "pad", "pad", count, 0)))
    window.axes.push_back({kernel, stride, dilation, pad, pad});
  return window;
}

int64_t getPositive(const Field &parameters, const char *key,
                    std::optional<int64_t> fallback = {}) {
  int64_t value = parameters.getInteger(key, fallback);
  if (value < 1)
    refuse("{0} must be positive, but is {1}", key, value);
  return value;
}

Tensor addBias(Layer &layer, const Field &parameters, const Tensor &x, int64_t axis) {
  parameters.ignore({"weight_filler", "bias_filler"});
  if (!parameters.getBool("bias_term", true))
    return x;
  return x + alongAxis(layer.takeBlob({x.getExtent(axis)}, "bias"), x.getShape(), axis);
}

/// Every bottom goes through the same filters.
Results buildConvolution(Layer &layer, bool isTransposed) {
  const Field &parameters = layer.get("convolution_param");
  parameters.ignore({"engine", "force_nd_im2col"});
  if (layer[0].resolveAxis(parameters.getInteger("axis", 1)) != 1)
    refuse("the channels must be axis 1");
  int64_t outputs = getPositive(parameters, "num_output"),
          groups = getPositive(parameters, "group", 1);
  Results results;
  for (const Tensor &x : layer.bottoms) {
    Window window = getWindow(parameters, x);
    Shape shape = isTransposed ? Shape{x.getExtent(1), outputs / groups}
                               : Shape{outputs, floorDiv(x.getExtent(1), groups)};
    for (const WindowAxis &axis : window.axes)
      shape.push_back(axis.kernel);
    layer.blobsTaken = 0;
    Tensor filters = layer.takeBlob(shape, "weights");
    Tensor y = (isTransposed ? convolveTransposed : convolve)(x, filters, window, groups);
    results.push_back(addBias(layer, parameters, y, 1));
  }
  return results;
}

Tensor buildInnerProduct(Layer &layer) {
  const Field &parameters = layer.get("inner_product_param");
  const Tensor &x = layer[0];
  int64_t axis = x.resolveAxis(parameters.getInteger("axis", 1));
  Size outputs = getPositive(parameters, "num_output");
  Size depth = countElements(getExtents(x, axis, x.getRank()));
  Tensor weights = parameters.getBool("transpose", false)
                       ? layer.takeBlob({depth, outputs}, "weights")
                       : transpose(layer.takeBlob({outputs, depth}, "weights"), {1, 0});
  Shape rows = getExtents(x, 0, axis);
  rows.push_back(weights.getExtent(0));
  return addBias(layer, parameters, matmul(reshape(x, rows), weights), axis);
}

Tensor buildEmbed(Layer &layer) {
  const Field &parameters = layer.get("embed_param");
  Tensor table = layer.takeBlob(
      {getPositive(parameters, "input_dim"), getPositive(parameters, "num_output")}, "weights");
  return addBias(layer, parameters, take(table, castTo(layer[0], ElementType::Int32), 0), -1);
}

Tensor buildPooling(Layer &layer) {
  const Field &parameters = layer.get("pooling_param");
  parameters.ignore({"engine"});
  const Tensor &x = layer[0];
  bool isMax = parameters.getChoice("pool", {"MAX", "AVE"}, "MAX") == "MAX";
  // The second is the spelling of several forks.
  bool roundsUp = parameters.getChoice("round_mode", {"CEIL", "FLOOR"}, "CEIL") == "CEIL";
  roundsUp = parameters.getBool("ceil_mode", roundsUp);
  if (parameters.getBool("global_pooling", false)) {
    parameters.ignore({"stride", "stride_h", "stride_w", "pad", "pad_h", "pad_w"});
    return isMax ? reduce(Reduction::Max, x, getAxesFrom(x, 2)) : mean(x, getAxesFrom(x, 2));
  }
  Window window = getWindow(parameters, x);
  window.roundUp = roundsUp;
  Tensor y = isMax ? maxPool(x, window) : averagePool(x, window, /*countPadding=*/true);
  if (!roundsUp || llvm::any_of(window.axes, [](auto &axis) { return axis.padBefore != 0; }))
    return y;
  // With no padding, Caffe keeps a last window that starts past the data. It gives zero.
  Shape shape = y.getShape();
  for (auto [number, axis] : llvm::enumerate(window.axes))
    if (axis.stride > axis.kernel.getMax())
      shape[number + 2] = max(ceilDiv(x.getShape()[number + 2] - axis.kernel, axis.stride) + 1, 0);
  return shape == y.getShape() ? y : view(y, shape, indicesOf(shape), 0);
}

/// DeepLab's bilinear resizing, in which the corners meet. Its pads can only crop. A second bottom
/// gives the size, as in several forks.
Tensor buildInterp(Layer &layer) {
  const Field &parameters = layer.get("interp_param");
  Tensor x = layer[0];
  if (llvm::any_of(layer.bottoms, [](const Tensor &bottom) { return bottom.getRank() != 4; }))
    refuse("its bottoms need four axes");
  int64_t before = parameters.getInteger("pad_beg", 0), after = parameters.getInteger("pad_end", 0);
  if (std::max(before, after) > 0 || std::min(before, after) < -INT32_MAX)
    refuse("pad_beg and pad_end can only crop, but are {0} and {1}", before, after);
  bool shrinks = parameters.has("shrink_factor"), zooms = parameters.has("zoom_factor");
  bool hasSize = parameters.has("height") && parameters.has("width");
  // The order of DeepLab's own tests: one factor, then a size, then both factors.
  bool usesFactors = shrinks != zooms || (shrinks && !hasSize);
  for (auto [axis, key] : {std::pair(2, "height"), std::pair(3, "width")}) {
    Size kept = x.getExtent(axis) + before + after;
    layer.builder.require(kept - 1, "the pads leave nothing of the input");
    kept = max(kept, 1);
    Size scaled = floorDiv(kept - 1, getPositive(parameters, "shrink_factor", 1)) *
                      getPositive(parameters, "zoom_factor", 1) +
                  1;
    Size extent = layer.bottoms.size() > 1 ? layer[1].getExtent(axis)
                  : usesFactors            ? scaled
                                           : getPositive(parameters, key);
    x = resample(slice(x, axis, -before, kept), axis, extent, {extent, kept},
                 {.coordinates = Resampling::Coordinates::AlignCorners});
  }
  return x;
}

} // namespace

Handlers getWindowHandlers() {
  auto convolution = [](Layer &layer) { return buildConvolution(layer, /*isTransposed=*/false); };
  return {
      {"Convolution", convolution},
      {"ConvolutionDepthwise", convolution},
      {"Deconvolution",
       [](Layer &layer) { return buildConvolution(layer, /*isTransposed=*/true); }},
      {"DepthwiseConvolution", convolution},
      {"Embed", buildEmbed},
      {"InnerProduct", buildInnerProduct},
      {"Interp", buildInterp},
      {"Pooling", buildPooling},
  };
}

} // namespace modelc::caffe
