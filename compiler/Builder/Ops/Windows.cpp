// Convolution and pooling: a window view that feeds a contraction or a reduction.
#include "compiler/Builder/Numerics/Floats.h"
#include "compiler/Builder/Ops/Interpolation.h"
#include "compiler/Builder/Ops/WindowParts.h"

#include <cmath>
#include <limits>

namespace modelc {
namespace {

using namespace windows;

/// A pool of up to this many taps along an axis visits them all, even those in the padding.
constexpr int64_t kMaxWholeWindow = 16;

Size countPositions(const Tensor &x, const Size &extent, const WindowAxis &axis, bool roundUp) {
  Size room = extent + axis.padBefore + axis.padAfter + axis.overhang - axis.getReach();
  Size steps = floorDiv(room, axis.stride);
  // The extra window must still start inside the input or the padding before it.
  if (roundUp)
    steps = min(ceilDiv(room, axis.stride), floorDiv(extent + axis.padBefore - 1, axis.stride));
  x.getBuilder().require(steps, llvm::formatv("a window of {0} does not fit an input of shape {1}",
                                              axis.getReach().str(), toString(x.getShape())));
  return max(steps + 1, 0);
}

Tensor slide(const Tensor &x, const Window &window, const Shape &positions, double pad) {
  return viewWindows(x, window, positions, pad, [&](size_t i, const Size &at, const Size &tap) {
    const WindowAxis &axis = window.axes[i];
    return at * axis.stride + tap * axis.dilation - axis.padBefore;
  });
}

/// Like `slide`, but a window that is longer than the input has only as many taps as fit in that.
Tensor slideWithin(const Tensor &x, const Window &window, const Shape &positions, double pad) {
  Window cut = window;
  for (auto [i, axis] : llvm::enumerate(cut.axes))
    if (axis.kernel.getMax() > kMaxWholeWindow)
      axis.kernel = min(axis.kernel, max(ceilDiv(x.getShape()[i + 2], axis.dilation), 1));
  return viewWindows(x, cut, positions, pad, [&](size_t i, const Size &at, const Size &tap) {
    const WindowAxis &axis = window.axes[i];
    Size start = at * axis.stride - axis.padBefore, spare = axis.kernel - cut.axes[i].kernel;
    Size skipped = spare == 0 ? 0 : min(max(ceilDiv(-start, axis.dilation), 0), spare);
    return start + (skipped + tap) * axis.dilation;
  });
}

/// How many taps of the window at `position` lie in [low, high).
Size countTaps(const WindowAxis &axis, const Size &position, const Size &low, const Size &high) {
  Size start = position * axis.stride - axis.padBefore;
  return min(ceilDiv(high - start, axis.dilation), axis.kernel) -
         max(ceilDiv(low - start, axis.dilation), 0);
}

} // namespace

namespace windows {

void checkWindow(const Tensor &x, const Window &window) {
  if (x.getRank() != static_cast<int64_t>(window.axes.size()) + 2)
    refuse("a window of {0} axes does not fit an input of shape {1}", window.axes.size(),
           toString(x.getShape()));
  for (const WindowAxis &axis : window.axes)
    if (std::min({axis.stride, axis.dilation, axis.kernel.getMax()}) < 1 ||
        std::max({axis.stride, axis.dilation, axis.kernel.getMax()}) > INT32_MAX)
      refuse("the kernel size, strides and dilations must be positive 32-bit numbers");
}

Tensor viewWindows(const Tensor &x, const Window &window, const Shape &positions, double pad,
                   const Locate &locate) {
  size_t count = window.axes.size(), leading = x.getRank() - count;
  Shape shape = pick(x.getShape(), allAxes(leading));
  shape.insert(shape.end(), positions.begin(), positions.end());
  for (const WindowAxis &axis : window.axes)
    shape.push_back(axis.kernel);
  Indices all = indicesOf(shape), indices = pick(all, allAxes(leading));
  for (size_t i = 0; i < count; ++i)
    indices.push_back(locate(i, all[leading + i], all[leading + count + i]));
  return view(x, shape, indices, pad);
}

Shape getPositions(const Tensor &x, const Window &window) {
  checkWindow(x, window);
  Shape positions;
  for (size_t i = 0; i < window.axes.size(); ++i)
    positions.push_back(countPositions(x, x.getShape()[i + 2], window.axes[i], window.roundUp));
  return positions;
}

Shape getKernel(const Window &window) {
  Shape kernel;
  for (const WindowAxis &axis : window.axes)
    kernel.push_back(axis.kernel);
  return kernel;
}

Shape join(Shape shape, const Shape &more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}

Tensor splitGroups(const Tensor &x, int64_t axis, int64_t groups) {
  if (groups < 1)
    refuse("the number of groups must be positive, but is {0}", groups);
  Shape shape = x.getShape();
  x.getBuilder().require(
      -mod(shape[axis], groups),
      llvm::formatv("{0} groups do not divide axis {1} of {2}", groups, axis, toString(shape)));
  shape[axis] = floorDiv(shape[axis], groups);
  shape.insert(shape.begin() + axis, groups);
  return reshape(x, shape);
}

Tensor joinGroups(const Tensor &x) {
  Shape shape = x.getShape();
  shape[2] = shape[1] * shape[2];
  shape.erase(shape.begin() + 1);
  return reshape(x, shape);
}

Tensor applyFilters(const Tensor &windows, const Tensor &filters) {
  enum Loop : uint8_t { Batch, Group, Output, Channel, FirstPosition };
  int64_t count = filters.getRank() - 3;
  Axes windowLoops = {Batch, Group, Channel}, filterLoops = {Group, Output, Channel};
  Axes resultLoops = {Batch, Group, Output};
  for (int64_t i = 0; i < 2 * count; ++i) {
    windowLoops.push_back(FirstPosition + i);
    (i < count ? resultLoops : filterLoops).push_back(FirstPosition + i);
  }
  return joinGroups(contract(windows, windowLoops, filters, filterLoops, resultLoops));
}

void checkFilters(const Tensor &x, const Tensor &weights, const Size &channels) {
  std::string mismatch = llvm::formatv("weights of shape {0} do not fit an input of shape {1}",
                                       toString(weights.getShape()), toString(x.getShape()));
  if (weights.getRank() != x.getRank())
    throw Refusal(mismatch);
  x.getBuilder().requireEqual(x.getExtent(1), channels, mismatch);
}

} // namespace windows

void WindowAxis::padToKeep(const Size &extent, bool moreAfter) {
  Size total = max(getReach() - 1 - mod(extent - 1, stride), 0);
  padBefore = moreAfter ? floorDiv(total, 2) : total - floorDiv(total, 2);
  padAfter = total - padBefore;
}

Tensor convolve(const Tensor &x, const Tensor &weights, const Window &window, int64_t groups) {
  Shape positions = getPositions(x, window);
  checkFilters(x, weights, weights.getExtent(1) * groups);
  return applyFilters(slide(splitGroups(x, 1, groups), window, positions, 0),
                      splitGroups(weights, 0, groups));
}

Tensor convolveDeformed(const Tensor &x, const Tensor &weights, const Tensor &offsets,
                        const Tensor &mask, const Window &window, int64_t groups,
                        int64_t offsetGroups) {
  Shape positions = getPositions(x, window), kernel = getKernel(window);
  checkFilters(x, weights, weights.getExtent(1) * groups);
  Tensor image = splitGroups(x, 1, offsetGroups), filters = splitGroups(weights, 0, groups);
  Size batch = x.getExtent(0), taps = countElements(kernel), places = countElements(positions);
  auto rank = std::ssize(kernel);
  requireShape(offsets, join({batch, offsetGroups * taps * rank}, positions), "the offsets");
  Tensor shifts =
      reshape(castTo(offsets, getWorkingFloat(x)), {batch, offsetGroups, taps, rank, places});
  Indices at = indicesOf(Shape{taps, places});
  Indices tap = delinearize(at[0], kernel), position = delinearize(at[1], positions);
  std::vector<Taps> reads;
  for (int64_t i = 0; i < rank; ++i) {
    const WindowAxis &axis = window.axes[i];
    Size regular = position[i] * axis.stride + tap[i] * axis.dilation - axis.padBefore;
    Tensor coordinate = x.getBuilder().fromIndices(shifts.getType(), {taps, places}, regular) +
                        transpose(slice(shifts, 3, i, 1), {0, 1, 3, 2, 4});
    reads.push_back(dropOutside(getLinearTaps(coordinate), x.getExtent(i + 2)));
  }
  Shape shape = {batch, offsetGroups, image.getExtent(2), taps, places};
  Tensor columns = interpolate(image, shape, pick(indicesOf(shape), allAxes(3)), reads);
  if (mask) {
    requireShape(mask, join({batch, offsetGroups * taps}, positions), "the mask");
    columns = columns * reshape(mask, {batch, offsetGroups, 1, taps, places});
  }
  Size depth = weights.getExtent(1) * taps;
  return reshape(matmul(reshape(filters, {groups, filters.getExtent(1), depth}),
                        reshape(columns, {batch, groups, depth, places})),
                 join({batch, weights.getExtent(0)}, positions));
}

Tensor sumPool(const Tensor &x, const Window &window) {
  return reduceWindow(Reduction::Sum, slideWithin(x, window, getPositions(x, window), 0),
                      x.getRank() - 2);
}

Tensor maxPool(const Tensor &x, const Window &window) {
  double lowest = isFloat(x.getType())           ? -std::numeric_limits<double>::infinity()
                  : isSignedInteger(x.getType()) ? -std::ldexp(1, getBitWidth(x.getType()) - 1)
                                                 : 0;
  return reduceWindow(Reduction::Max, slideWithin(x, window, getPositions(x, window), lowest),
                      x.getRank() - 2);
}

Tensor locateMaxPool(const Tensor &x, const Window &window) {
  Shape positions = getPositions(x, window);
  Tensor values = slideWithin(x, window, positions, 0), largest = maxPool(x, window);
  Tensor offsets = x.getBuilder().fromIndices(ElementType::Int32, x.getShape(),
                                              linearize(indicesOf(x.getShape()), x.getShape()));
  Tensor wins = equal(values, view(largest, values.getShape(),
                                   pick(indicesOf(values.getShape()), allAxes(x.getRank()))));
  if (isFloat(x.getType()))
    wins = wins | isNaN(values);
  // The padding may equal the maximum, but its offset never is the least.
  Tensor candidates =
      where(wins, slideWithin(offsets, window, positions, INT32_MAX), like(offsets, INT32_MAX));
  return reduceWindow(Reduction::Min, candidates, x.getRank() - 2);
}

Tensor averagePool(const Tensor &x, const Window &window, bool countPadding) {
  Tensor sums = sumPool(x, window);
  Shape positions(sums.getShape().begin() + 2, sums.getShape().end());
  Indices at = indicesOf(positions);
  Size taps = 1;
  for (size_t i = 0; i < window.axes.size(); ++i) {
    const WindowAxis &axis = window.axes[i];
    const Size &extent = x.getShape()[i + 2];
    taps = taps * (countPadding ? countTaps(axis, at[i], -axis.padBefore, extent + axis.padAfter)
                                : countTaps(axis, at[i], 0, extent));
  }
  Tensor counts =
      x.getBuilder().fromIndices(ElementType::Float32, taps.hasIndex() ? positions : Shape(), taps);
  if (!isFloat(x.getType()))
    refuse("the input is {0}, but a floating-point type is needed", getName(x.getType()));
  return sums / relabel(counts, x.getType());
}

} // namespace modelc
