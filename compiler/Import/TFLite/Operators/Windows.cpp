// Products, convolutions, pooling and resizing. Images have their channels last.
#include "compiler/Builder/Ops/Resample.h"
#include "compiler/Import/TFLite/Operators.h"

#include "llvm/ADT/STLExtras.h"

#include <cstring>

namespace modelc::tflite {
namespace {

using enum ElementType;
using Product = std::function<Tensor(const Tensor &x, const Tensor &weights)>;

/// Where an operator has these among its inputs.
struct Operands {
  size_t x = 0, weights = 1, bias = 2;
};

/// How LiteRT's reference kernel scales integer sums to the output.
enum class Rescaling : uint8_t { FixedPoint, Double };

/// `product` must give its channels last. Codes are multiplied as integers.
Tensor applyWeights(Node &n, Operands at, Activation activation, const Product &product,
                    Rescaling rescaling = Rescaling::FixedPoint) {
  auto addBias = [&](const Tensor &sums, const Tensor &bias) {
    return sums + alongAxis(flatten(castTo(bias, sums.getType())), sums.getShape(), -1);
  };
  if (!n.takesBytes({at.x}, at.weights)) {
    Tensor x = n[at.x], sums = product(x, castTo(n[at.weights], x.getType()));
    return activate(n.has(at.bias) ? addBias(sums, n[at.bias]) : sums, activation);
  }
  Scales own = n.getScales(at.x), weights = n.getScales(at.weights), wanted = n.getOutputScales();
  Tensor sums = product(toSteps(n.getRaw(at.x), own), toSteps(n.getRaw(at.weights), weights));
  std::vector<double> factors;
  for (double scale : weights.scales)
    factors.push_back(own.scales[0] * scale / wanted.scales[0]);
  sums = n.has(at.bias) ? addBias(sums, n.getRaw(at.bias)) : sums;
  Tensor steps = rescaling == Rescaling::Double ? rescaleInDouble(sums, factors, n.getOutputType())
                                                : rescale(sums, factors);
  return saturate(steps, wanted, n.getOutputType(), activation);
}

void requireRank(const Tensor &x, int64_t rank, const char *what) {
  if (x.getRank() != rank)
    refuse("{0} must have {1} axes, but has the shape {2}", what, rank, toString(x.getShape()));
}

/// `extents` and `kernel` have a size for each spatial axis.
Window makeWindow(PaddingKind padding, std::span<const Size> extents, std::span<const Size> kernel,
                  const Axes &strides, const Axes &dilations) {
  Window window;
  for (auto [extent, size, stride, dilation] : llvm::zip(extents, kernel, strides, dilations)) {
    if (stride < 1 || dilation < 1)
      refuse("the strides and dilations must be positive");
    WindowAxis &axis = window.axes.emplace_back(WindowAxis{size, stride, dilation});
    if (padding == PaddingKind::SAME)
      axis.padToKeep(extent, /*moreAfter=*/true);
  }
  return window;
}

std::span<const Size> getSpatial(const Tensor &channelsFirst) {
  return std::span(channelsFirst.getShape()).subspan(2);
}

/// `order` brings the weights to [outputs, channels, kernel...].
Product convolution(PaddingKind padding, const Axes &strides, const Axes &dilations,
                    const Axes &order) {
  return [=](const Tensor &input, const Tensor &weights) {
    requireRank(input, std::ssize(order), "the input");
    requireRank(weights, std::ssize(order), "the filter");
    Tensor filters = transpose(weights, order);
    int64_t groups = floorDiv(input.getExtent(-1), filters.getExtent(1)).asConstant().value_or(1);
    return withChannelsFirst(input, true, [&](const Tensor &x) {
      return convolve(x, filters,
                      makeWindow(padding, getSpatial(x), getSpatial(filters), strides, dilations),
                      std::max<int64_t>(groups, 1));
    });
  };
}

template <typename Options>
Tensor buildConv2D(Node &n, const Axes &order) {
  const auto &o = n.get<Options>();
  return applyWeights(n, {}, o.activation(),
                      convolution(o.padding(), {o.stride_h(), o.stride_w()},
                                  {o.dilation_h(), o.dilation_w()}, order));
}

Tensor buildConv3D(Node &n) {
  const auto &o = n.get<Conv3DOptions>();
  return applyWeights(n, {}, o.activation(),
                      convolution(o.padding(), {o.stride_d(), o.stride_h(), o.stride_w()},
                                  {o.dilation_d(), o.dilation_h(), o.dilation_w()},
                                  {4, 3, 0, 1, 2}));
}

/// The padding is that of the convolution from the result back to the input. `order` brings the
/// weights to [channels, outputs, kernel...].
Product transposedConvolution(PaddingKind padding, const Shape &result, const Axes &strides,
                              const Axes &dilations, const Axes &order) {
  return [=](const Tensor &input, const Tensor &weights) {
    requireRank(input, std::ssize(order), "the input");
    requireRank(weights, std::ssize(order), "the filter");
    if (result.size() != order.size())
      refuse("the output shape {0} does not fit the input", toString(result));
    Tensor filters = transpose(weights, order);
    std::span<const Size> extents = std::span(result).subspan(1, strides.size());
    return withChannelsFirst(input, true, [&](const Tensor &x) {
      Window window = makeWindow(padding, extents, getSpatial(filters), strides, dilations);
      for (auto [axis, own, wanted] : llvm::zip(window.axes, getSpatial(x), extents))
        axis.padAfter = (own - 1) * axis.stride + axis.getReach() - axis.padBefore - wanted;
      return convolveTransposed(x, filters, window, 1);
    });
  };
}

Tensor buildTransposeConv(Node &n) {
  const auto &o = n.get<TransposeConvOptions>();
  return applyWeights(n, {2, 1, 3}, o.activation(),
                      transposedConvolution(o.padding(), n.getShape(0),
                                            {o.stride_h(), o.stride_w()}, {1, 1}, {3, 0, 1, 2}));
}

Tensor buildTransposeConv3D(Node &n) {
  const auto &o = n.get<Conv3DOptions>();
  return applyWeights(
      n, {2, 1, 3}, o.activation(),
      transposedConvolution(o.padding(), n.getShape(0), {o.stride_d(), o.stride_h(), o.stride_w()},
                            {o.dilation_d(), o.dilation_h(), o.dilation_w()}, {4, 3, 0, 1, 2}));
}

/// MediaPipe's. Its options are a C structure.
Tensor buildTransposeBias(Node &n) {
  struct {
    int32_t padding, strideW, strideH;
  } options{};
  constexpr int32_t kSame = 1;
  if (n.getCustomOptions().size() < sizeof(options))
    refuse("its options are too short");
  std::memcpy(&options, n.getCustomOptions().data(), sizeof(options));
  requireRank(n.getRaw(0), 4, "the input");
  requireRank(n.getRaw(1), 4, "the filter");
  Axes strides = {options.strideH, options.strideW};
  bool isSame = options.padding == kSame;
  Shape result = n.getRaw(0).getShape();
  for (int64_t axis : {1, 2}) {
    int64_t stride = strides[axis - 1];
    result[axis] = (result[axis] - 1) * stride + (isSame ? stride : n.getRaw(1).getExtent(axis));
  }
  return applyWeights(n, {}, Activation::NONE,
                      transposedConvolution(isSame ? PaddingKind::SAME : PaddingKind::VALID, result,
                                            strides, {1, 1}, {3, 0, 1, 2}));
}

Tensor buildFullyConnected(Node &n) {
  const auto &options = n.get<FullyConnectedOptions>();
  if (options.weights_format() != 0)
    refuse("shuffled weights are not supported");
  auto product = [&](const Tensor &x, const Tensor &weights) {
    requireRank(weights, 2, "the weights");
    return matmul(options.keep_axes() ? x : reshapeInferring(x, {-1, weights.getExtent(1)}),
                  transpose(weights, {1, 0}));
  };
  return applyWeights(n, {}, options.activation(), product, Rescaling::Double);
}

Tensor buildBatchMatMul(Node &n) {
  const auto &options = n.get<BatchMatMulOptions>();
  return applyWeights(n, {}, Activation::NONE, [&](const Tensor &lhs, const Tensor &rhs) {
    return matmul(options.transpose_lhs() ? swapWithLast(lhs, -2) : lhs,
                  options.transpose_rhs() ? swapWithLast(rhs, -2) : rhs);
  });
}

Tensor pool(Node &n, const Tensor &input,
            const std::function<Tensor(const Tensor &, const Window &)> &apply) {
  const auto &o = n.get<Pool2DOptions>();
  requireRank(input, 4, "the input");
  return withChannelsFirst(input, true, [&](const Tensor &x) {
    return apply(x, makeWindow(o.padding(), getSpatial(x), Shape{o.height(), o.width()},
                               {o.stride_h(), o.stride_w()}, {1, 1}));
  });
}

Tensor average(const Tensor &x, const Window &window) {
  return averagePool(x, window, /*countPadding=*/false);
}

/// Halves go away from zero.
Tensor averageCodes(const Tensor &codes, const Window &window) {
  Tensor sums = sumPool(castTo(codes, Int32), window);
  Shape plane = {1, 1, codes.getExtent(2), codes.getExtent(3)};
  Tensor counts = sumPool(codes.getBuilder().full(Int32, plane, 1), window);
  return (sums + where(sums > 0, counts, -counts) / 2) / counts;
}

Tensor buildPool(Node &n, bool isAverage) {
  Activation activation = n.get<Pool2DOptions>().activation();
  Scales scales = n.getOutputScales();
  if (!n.takesBytes({0}) || n.getScales(0) != scales)
    return activate(pool(n, n[0], isAverage ? average : maxPool), activation);
  Tensor codes = castTo(pool(n, n.getRaw(0), isAverage ? averageCodes : maxPool), Int32);
  return saturate(codes - static_cast<double>(scales.zeros[0]), scales, n.getOutputType(),
                  activation);
}

Tensor resize(Node &n, Tensor x, bool alignCorners, bool halfPixel, bool isNearest) {
  using enum Resampling::Coordinates;
  using enum Resampling::Filter;
  Shape sizes = n.getShape(1);
  requireRank(x, 4, "the input");
  if (sizes.size() != 2 || (alignCorners && halfPixel))
    refuse("it needs two sizes, and at most one of align_corners and half_pixel_centers");
  Resampling method{.coordinates = alignCorners ? AlignCorners
                                   : !halfPixel ? Asymmetric
                                   : isNearest  ? ShiftedHalf
                                                : HalfPixel,
                    .filter = !isNearest     ? Linear
                              : alignCorners ? RoundHalfUp
                                             : Floor};
  for (int64_t axis : {1, 2}) {
    const Size &size = sizes[axis - 1];
    n.builder.require(min(size, x.getExtent(axis)) - 1, "an image to resize must not be empty");
    x = resample(x, axis, size, Fraction{size, x.getExtent(axis)}.simplify(), method);
  }
  return x;
}

} // namespace

Operators getWindowOperators() {
  return {
      {"AVERAGE_POOL_2D", [](Node &n) { return buildPool(n, /*isAverage=*/true); }},
      {"BATCH_MATMUL", buildBatchMatMul},
      {"CONV_2D", [](Node &n) { return buildConv2D<Conv2DOptions>(n, {0, 3, 1, 2}); }},
      {"CONV_3D", buildConv3D},
      {"CONV_3D_TRANSPOSE", buildTransposeConv3D},
      {"Convolution2DTransposeBias", buildTransposeBias},
      {"DEPTHWISE_CONV_2D",
       [](Node &n) { return buildConv2D<DepthwiseConv2DOptions>(n, {3, 0, 1, 2}); }},
      {"FULLY_CONNECTED", buildFullyConnected},
      {"L2_POOL_2D",
       [](Node &n) {
         Tensor x = n[0];
         return activate(sqrt(pool(n, x * x, average)), n.get<Pool2DOptions>().activation());
       }},
      {"MAX_POOL_2D", [](Node &n) { return buildPool(n, /*isAverage=*/false); }},
      {"RESIZE_BILINEAR",
       [](Node &n) {
         const auto &o = n.get<ResizeBilinearOptions>();
         return resize(n, n[0], o.align_corners(), o.half_pixel(), /*isNearest=*/false);
       }},
      {"RESIZE_NEAREST_NEIGHBOR",
       [](Node &n) {
         const auto &o = n.get<ResizeNearestNeighborOptions>();
         return resize(n, n.getCodes(0), o.align_corners(), o.half_pixel(), /*isNearest=*/true);
       }},
      {"TRANSPOSE_CONV", buildTransposeConv},
  };
}

} // namespace modelc::tflite
