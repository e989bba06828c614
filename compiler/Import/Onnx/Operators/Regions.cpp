// Pooling over regions of interest. Results are [regions, channels, rows, columns].
#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Ops/Interpolation.h"
#include "compiler/Import/Onnx/Operators.h"

#include <array>
#include <cmath>
#include <numeric>

namespace modelc::onnx_import {
namespace {

Shape getResultShape(Node &n, int64_t numbersPerRegion, const Axes &bins) {
  Tensor x = n[0], regions = n[1];
  std::string mismatch =
      "regions of shape " + toString(regions.getShape()) + " do not fit " + toString(x.getShape());
  if (x.getRank() != 4 || regions.getRank() != 2 || !isFloat(x.getType()))
    throw Refusal(mismatch);
  n.builder.requireEqual(regions.getExtent(1), numbersPerRegion, mismatch);
  if (bins.size() != 2 || std::ranges::min(bins) < 1 || std::ranges::max(bins) > INT16_MAX)
    refuse("the result needs a positive height and width below 32768");
  return {regions.getExtent(0), x.getExtent(1), bins[0], bins[1]};
}

/// One number of each region, as [regions, 1, 1, 1].
Tensor getColumn(Node &n, int64_t column) {
  return unsqueeze(slice(castTo(n[1], ElementType::Float32), 1, column, 1), {2, 3});
}

/// 0, 1, 2... along one of four axes.
Tensor countUp(Builder &builder, ElementType type, int64_t axis, const Size &extent) {
  Shape shape(4, 1);
  shape[axis] = extent;
  return builder.fromIndices(type, shape, indicesOf(shape)[axis]);
}

/// The evenly spaced samples of each bin, along one axis.
struct Samples {
  Size extent;
  Tensor binStart, spacing, count;
  /// A region may be far larger than the image. Only `visited` samples from `first` on can matter.
  Tensor first, visited;

  Taps getTaps(const Tensor &step) const {
    Tensor at = binStart + (first + step + 0.5) * spacing;
    Tensor counts = (at >= -1) & (at <= toFloat(at.getBuilder(), extent));
    Taps taps =
        getLinearTaps(minimum(maximum(at, like(at, 0)), toFloat(at.getBuilder(), extent - 1)));
    for (Tap &tap : taps)
      tap.weight = where(counts, tap.weight, like(at, 0));
    return taps;
  }
  Tensor has(const Tensor &step) const { return first + step < count; }
};

Samples placeSamples(Node &n, int64_t axis, const Size &bins) {
  bool isCentred =
      n.getChoice("coordinate_transformation_mode",
                  n.opset < 16 ? std::vector<std::string>{"output_half_pixel"}
                               : std::vector<std::string>{"half_pixel", "output_half_pixel"}) ==
      "half_pixel";
  auto corner = [&](int64_t column) {
    return getColumn(n, column) * n.getFloat("spatial_scale", 1) - (isCentred ? 0.5 : 0);
  };
  Tensor start = corner(3 - axis), length = corner(5 - axis) - start;
  length = isCentred ? length : maximum(length, like(length, 1));
  Tensor parts = toFloat(n.builder, bins), binLength = length / parts;
  Samples samples = {n[0].getExtent(axis),
                     start + countUp(n.builder, ElementType::Float32, axis, bins) * binLength};
  int64_t ratio = n.getInt("sampling_ratio", 0);
  samples.count = like(start, static_cast<double>(ratio));
  if (ratio <= 0) {
    // Multiplying back undoes a division that came out a little above a whole number.
    Tensor count = ceil(binLength);
    samples.count = where((count - 1) * parts >= length, count - 1, count);
  }
  samples.spacing = binLength / maximum(samples.count, like(start, 1));
  samples.first = like(start, 0);
  samples.visited = samples.count;
  if (ratio <= 0) {
    // Several samples in a bin are more than half a pixel apart. One more on each side is visited,
    // so that a maximum sees the zeros outside.
    Tensor skipped =
        minimum(floor((-1 - samples.binStart) / samples.spacing) - 1, samples.count - 1);
    samples.first = where(skipped > 0, skipped, samples.first);
    Tensor most = toFloat(n.builder, 2 * samples.extent + 8);
    samples.visited = where(samples.count > 0, minimum(samples.count, most), like(start, 0));
  }
  return samples;
}

Tensor buildRoiAlign(Node &n) {
  constexpr int64_t kMaxRatio = 1024;
  Tensor x = n[0];
  Shape shape = getResultShape(n, 4, {n.getInt("output_height", 1), n.getInt("output_width", 1)});
  bool isMax = n.getChoice("mode", {"avg", "max"}) == "max";
  if (n.getInt("sampling_ratio", 0) > kMaxRatio)
    refuse("the sampling ratio is above {0}", kMaxRatio);
  Samples rows = placeSamples(n, 2, shape[2]), columns = placeSamples(n, 3, shape[3]);
  Position image = {0, alongAxis(n[2], shape, 0)};

  // Each trip takes one sample in every bin, so the largest region decides how many there are.
  auto most = [&](const Samples &samples) {
    Tensor counts = castTo(samples.visited, ElementType::Int32);
    return maximum(reshape(reduce(Reduction::Max, counts, allAxes(counts.getRank())), {}),
                   like(counts, 0));
  };
  Tensor width = most(columns), trips = most(rows) * width;
  auto addSample = [&](const Tensor &trip, const Tensors &carried) {
    Tensor number = castTo(trip, ElementType::Int32);
    Tensor row = castTo(number / width, ElementType::Float32);
    Tensor column = castTo(number % width, ElementType::Float32);
    Tensors terms = readTaps(x, shape, pick(indicesOf(shape), allAxes(2)),
                             {rows.getTaps(row), columns.getTaps(column)}, {image});
    // The standard's maximum is over the weighted corners, not over the samples.
    Tensor next = std::accumulate(
        terms.begin(), terms.end(), carried[0],
        [&](const Tensor &a, const Tensor &b) { return isMax ? maximum(a, b) : a + b; });
    return Trip{{where(rows.has(row) & columns.has(column), next, carried[0])}};
  };
  Loop loop = {.limit = castTo(trips, ElementType::Int64),
               .initial = {n.builder.full(x.getType(), shape, isMax ? -INFINITY : 0)}};
  Tensor pooled = repeat(n.builder, loop, addSample).carried[0];
  if (!isMax)
    pooled = pooled / relabel(rows.count * columns.count, x.getType());
  return where((rows.count > 0) & (columns.count > 0), pooled, like(x, 0));
}

/// The maximum of each bin along one axis, and whether the bin is empty.
std::array<Tensor, 2> poolAlong(Node &n, const Tensor &x, int64_t axis, const Size &bins) {
  auto corner = [&](int64_t column) {
    Tensor at = clip(getColumn(n, column) * n.getFloat("spatial_scale", 1), -0x1p40, 0x1p40);
    return castTo(where(at < 0, at - 0.5, at + 0.5), ElementType::Int64);
  };
  auto scalar = [&](const Size &size) { return n.builder.known(ElementType::Int64, {}, {size}); };
  Tensor start = corner(4 - axis), length = maximum(corner(6 - axis) - start + 1, scalar(1));
  Tensor bin = countUp(n.builder, ElementType::Int64, axis, bins);
  auto inImage = [&](const Tensor &at) {
    return castTo(minimum(maximum(at, scalar(0)), scalar(x.getExtent(axis))), ElementType::Int32);
  };
  Tensor low = inImage(start + bin * length / scalar(bins));
  Tensor high = inImage(start + ((bin + 1) * length + scalar(bins - 1)) / scalar(bins));
  Shape shape = x.getShape();
  shape[axis] = bins;
  shape.push_back(x.getExtent(axis));
  Indices all = indicesOf(shape), indices = pick(all, allAxes(4));
  indices[axis] = all.back();
  Tensor at = n.builder.fromIndices(ElementType::Int32, shape, all.back());
  Tensor isInside = (at >= unsqueeze(low, {4})) & (at < unsqueeze(high, {4}));
  return {
      reduceWindow(Reduction::Max, where(isInside, view(x, shape, indices), like(x, -INFINITY)), 1),
      high <= low};
}

Tensor buildMaxRoiPool(Node &n) {
  Shape shape = getResultShape(n, 5, n.getInts("pooled_shape"));
  Tensor images = take(n[0], castTo(reshape(getColumn(n, 0), {shape[0]}), ElementType::Int32), 0);
  auto [rows, noRow] = poolAlong(n, images, 2, shape[2]);
  auto [bins, noColumn] = poolAlong(n, rows, 3, shape[3]);
  return where(noRow | noColumn, like(bins, 0), bins);
}

} // namespace

Operators getRegionOperators() {
  return {
      {"MaxRoiPool", 1, buildMaxRoiPool},
      {"RoiAlign", 10, buildRoiAlign},
  };
}

} // namespace modelc::onnx_import
