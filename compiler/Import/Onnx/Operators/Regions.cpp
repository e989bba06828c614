// Pooling over regions of interest. Results are [regions, channels, rows, columns].
#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Ops/Interpolation.h"
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Builder/Ops/Segments.h"
#include "compiler/Builder/Ops/Sorting.h"
#include "compiler/Import/Onnx/Operators.h"

#include <array>
#include <cmath>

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

/// The evenly spaced samples of each region's bins. All are [regions, 2, 1, 1], for y and then x.
struct Samples {
  Tensor start, binLength, count;
};

/// A size for y and one for x, along axis 1 of `shape`, as float32.
Tensor perAxis(Builder &builder, const Shape &shape, const Size &y, const Size &x) {
  return builder.fromIndices(ElementType::Float32, shape, y + indicesOf(shape)[1] * (x - y));
}

Samples placeSamples(Node &n, const Shape &shape, int64_t ratio) {
  bool isCentred =
      n.getChoice("coordinate_transformation_mode",
                  n.opset < 16 ? std::vector<std::string>{"output_half_pixel"}
                               : std::vector<std::string>{"half_pixel", "output_half_pixel"}) ==
      "half_pixel";
  auto corner = [&](int64_t yColumn) {
    Tensor at = unsqueeze(slice(castTo(n[1], ElementType::Float32), 1, yColumn, 2, -1), {2, 3});
    return at * n.getFloat("spatial_scale", 1) - (isCentred ? 0.5 : 0);
  };
  Tensor start = corner(1), length = corner(3) - start;
  length = isCentred ? length : maximum(length, like(length, 1));
  Tensor parts = perAxis(n.builder, start.getShape(), shape[2], shape[3]),
         binLength = length / parts;
  if (ratio > 0)
    return {start, binLength,
            n.builder.full(ElementType::Float32, start.getShape(), static_cast<double>(ratio))};
  // Multiplying back undoes a division that came out a little above a whole number.
  Tensor count = ceil(binLength);
  return {start, binLength, where((count - 1) * parts >= length, count - 1, count)};
}

/// A region may be far larger than the image. Its samples are more than half a pixel apart, so only
/// this many of a bin can matter. That includes one on each side, whose zero a maximum must see.
Tensor countVisited(const Tensor &x, const Tensor &count) {
  Tensor most = 2 * perAxis(x.getBuilder(), count.getShape(), x.getExtent(2), x.getExtent(3)) + 8;
  return where(count > 0, minimum(count, most), like(count, 0));
}

/// The two neighbours of some samples of every bin, as [regions, 2, bins, samples, neighbour, 2]:
/// their position and their weight, which is negative if the bin has no such sample. `steps`
/// numbers the samples, and broadcasts to [regions, 2, 1, samples]. With `skips`, it counts from
/// the image's edge.
Tensor findNeighbours(const Tensor &x, const Samples &samples, const Tensor &steps,
                      const Size &bins, bool skips) {
  Builder &builder = x.getBuilder();
  Shape shape = {samples.start.getExtent(0), 2, bins, steps.getExtent(3), 2, 2};
  // Broadcasting first lets all of this be one dispatch.
  auto spread = [&](const Tensor &each) { return broadcastTo(unsqueeze(each, {4, 5}), shape); };
  Tensor count = spread(samples.count), binLength = spread(samples.binLength),
         zero = like(count, 0);
  Tensor binStart =
      spread(samples.start) +
      builder.fromIndices(ElementType::Float32, shape, indicesOf(shape)[2]) * binLength;
  Tensor spacing = binLength / maximum(count, like(count, 1)), number = spread(steps);
  if (skips) {
    Tensor skipped = minimum(floor((-1 - binStart) / spacing) - 1, count - 1);
    number = number + where(skipped > 0, skipped, zero);
  }
  Tensor at = binStart + (number + 0.5) * spacing;
  Tensor side = castTo(countAlong(builder, {2, 1}, 0), ElementType::Float32);
  Shape pair = {1, 2, 1, 1, 1, 1};
  Tensor extent = perAxis(builder, pair, x.getExtent(2), x.getExtent(3));
  Tensor last = perAxis(builder, pair, x.getExtent(2) - 1, x.getExtent(3) - 1);
  Tensor inside = minimum(where(at > 0, at, zero), last), offset = inside - floor(inside);
  Tensor weight = where((at >= -1) & (at <= extent), where(side > 0, offset, 1 - offset), zero);
  return where(countAlong(builder, {2}, 0) < 1, minimum(floor(inside) + side, last),
               where(number < count, weight, like(weight, -1)));
}

/// Reduces what `findNeighbours` lists, into [regions, channels, rows, columns].
Tensor poolSamples(Reduction kind, const Tensor &x, const Tensor &images, const Tensor &neighbours,
                   const Shape &result) {
  const Size &samples = neighbours.getExtent(3);
  Shape shape = {neighbours.getExtent(0), result[1], result[2], result[3], samples, samples, 2, 2};
  Indices all = indicesOf(shape);
  auto read = [&](int64_t axis, int64_t field) {
    return view(neighbours, shape,
                {all[0], axis, all[2 + axis], all[4 + axis], all[6 + axis], field});
  };
  std::vector<Position> positions = {{0, alongAxis(images, shape, 0)}};
  for (int64_t axis : {0, 1})
    positions.push_back({2 + axis, castTo(read(axis, 0), ElementType::Int32)});
  Tensor values = gather(x, shape, {0, all[1], 0, 0}, positions, OutOfRange::Impossible);
  Tensor high = read(0, 1), wide = read(1, 1), weight = relabel(high * wide, x.getType());
  // An infinity that has no weight must not make a NaN.
  Tensor terms = where(equal(weight, like(x, 0)), like(x, 0), values * weight);
  // The standard's maximum is over the weighted corners, not over the samples.
  return reduceWindow(kind, where((high < 0) | (wide < 0), getNeutral(kind, x), terms), 4);
}

/// For regions that differ in their numbers of samples. Each iteration of a loop takes one sample
/// of every bin in every slot, and a large region is shared among several slots. So the work
/// follows the sum of all samples, and not the largest region.
Tensor poolInSlots(Reduction kind, const Tensor &x, const Tensor &images, const Samples &samples,
                   const Shape &shape, bool skips) {
  using enum ElementType;
  // These keep the loop short when the regions are few.
  constexpr int64_t kSpareSlots = 64;
  Builder &builder = x.getBuilder();
  const Size &regions = shape[0];
  Tensor visited = castTo(skips ? countVisited(x, samples.count) : samples.count, Int32);
  auto getSide = [](const Tensor &both, int64_t axis) {
    return reshape(slice(both, 1, axis, 1), {both.getExtent(0)});
  };
  Tensor work = maximum(getSide(visited, 0) * getSide(visited, 1), like(visited, 1));
  Tensor total = reshape(reduce(Reduction::Sum, castTo(work, Int64), {0}), {});
  Tensor trips = (total - 1) / builder.known(Int64, {}, {regions + kSpareSlots}) + 1;
  Size perSlot = max(readSize(trips, "samples", INT32_MAX), 1);
  Tensor shares = (work - 1) / builder.fromIndices(Int32, {regions}, perSlot) + 1;
  Tensor ends = accumulate(Reduction::Sum, shares, 0), firsts = ends - shares;
  Size slots =
      readSize(reduce(Reduction::Sum, shares, {0}), "slots", 2 * regions.getMax() + kSpareSlots);

  Tensor slot = countAlong(builder, {slots}, 0), owner = bisect(firsts, slot);
  auto own = [&](const Tensor &each) { return take(each, owner, 0, OutOfRange::Impossible); };
  Samples owned = {own(samples.start), own(samples.binLength), own(samples.count)};
  Tensor starts = own(firsts), ownImages = own(images);
  Shape both = {slots, 2, 1, 1}, pooled = {slots, shape[1], shape[2], shape[3]};
  Tensor width =
      relabel(maximum(alongAxis(own(getSide(visited, 1)), both, 0), like(slot, 1)), UInt32);
  auto addSample = [&](const Tensor &trip, const Tensors &carried) {
    Tensor share = countAlong(builder, both, 0) - alongAxis(starts, both, 0);
    Tensor number = share * builder.fromIndices(Int32, both, perSlot) + castTo(trip, Int32);
    number = relabel(number, UInt32);
    Tensor row = number / width;
    Tensor steps = where(countAlong(builder, {2, 1, 1}, 0) < 1, row, number - row * width);
    Tensor neighbours =
        findNeighbours(x, owned, castTo(steps, Float32), max(shape[2], shape[3]), skips);
    Tensor more = poolSamples(kind, x, ownImages, neighbours, shape);
    return Trip{{combinePair(kind, carried[0], more)}};
  };
  Loop loop = {.limit = builder.known(Int64, {}, {perSlot}),
               .initial = {broadcastTo(getNeutral(kind, x), pooled)}};
  Tensor parts =
      reshape(repeat(builder, loop, addSample).carried[0], {slots, shape[1] * shape[2] * shape[3]});
  return reshape(reduceSegments(kind, parts, {starts, {}}, ends - 1), shape);
}

Tensor buildRoiAlign(Node &n) {
  // Up to the first ratio, one thread takes all the samples of a bin.
  constexpr int64_t kMaxDirectRatio = 16, kMaxRatio = 1024;
  Tensor x = n[0];
  Shape shape = getResultShape(n, 4, {n.getInt("output_height", 1), n.getInt("output_width", 1)});
  Reduction kind = n.getChoice("mode", {"avg", "max"}) == "max" ? Reduction::Max : Reduction::Sum;
  int64_t ratio = n.getInt("sampling_ratio", 0);
  if (ratio > kMaxRatio)
    refuse("the sampling ratio is above {0}", kMaxRatio);
  Samples samples = placeSamples(n, shape, ratio);
  requireShape(n[2], {shape[0]}, "the batch indices");
  // One that is out of range fails the run here.
  Tensor images = take(countAlong(n.builder, {x.getExtent(0)}, 0),
                       view(n[2], {shape[0]}, {indicesOf(shape)[0]}), 0);
  Tensor pooled;
  if (ratio > 0 && ratio <= kMaxDirectRatio) {
    Tensor steps = countUp(n.builder, ElementType::Float32, 3, ratio);
    Tensor neighbours = findNeighbours(x, samples, steps, max(shape[2], shape[3]), /*skips=*/false);
    pooled = poolSamples(kind, x, images, neighbours, shape);
  } else {
    pooled = poolInSlots(kind, x, images, samples, shape, /*skips=*/ratio <= 0);
  }
  auto getCount = [&](int64_t axis) {
    return broadcastTo(slice(samples.count, 1, axis, 1), shape);
  };
  Tensor rows = getCount(0), columns = getCount(1);
  if (kind == Reduction::Sum)
    pooled = pooled / relabel(rows * columns, x.getType());
  return where((rows > 0) & (columns > 0), pooled, like(x, 0));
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
