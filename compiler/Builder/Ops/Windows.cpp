// Convolution and pooling: a window view that feeds a contraction or a reduction.
#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Numerics/Floats.h"
#include "compiler/Builder/Ops/Interpolation.h"
#include "compiler/Builder/Ops/Layers.h"

#include <cmath>
#include <limits>
#include <numeric>

namespace modelc {
namespace {

/// A transposed convolution of fewer multiply-adds visits every tap, which takes just one dispatch.
constexpr double kMaxWastefulWork = 1 << 20;
/// The windows of an overlap-add are stored, so they may only be this many times the result.
constexpr double kMaxOverlap = 16;
/// Storing an element and loading it again costs about this many multiply-adds.
constexpr double kStoreCost = 256;
/// And a multiply-add that needs a load of its own costs this many.
constexpr double kUnsharedCost = 8;
constexpr int64_t kFewOutputs = 8;
/// A pool of up to this many taps along an axis visits them all, even those in the padding.
constexpr int64_t kMaxWholeWindow = 16;

void checkWindow(const Tensor &x, const Window &window) {
  if (x.getRank() != static_cast<int64_t>(window.axes.size()) + 2)
    refuse("a window of {0} axes does not fit an input of shape {1}", window.axes.size(),
           toString(x.getShape()));
  for (const WindowAxis &axis : window.axes)
    if (std::min({axis.stride, axis.dilation, axis.kernel.getMax()}) < 1 ||
        std::max({axis.stride, axis.dilation, axis.kernel.getMax()}) > INT32_MAX)
      refuse("the kernel size, strides and dilations must be positive 32-bit numbers");
}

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

/// The index along a spatial axis of the input, for a position and a tap of the window.
using Locate = std::function<Size(size_t axis, const Size &position, const Size &tap)>;

/// [leading axes..., spatial...] as [leading axes..., positions..., taps...].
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

/// An element's phase is its index modulo the stride. Only some taps can land on a phase: with a
/// kernel of 6 and a stride of 3, phase 1 gets taps 1 and 4.
struct Phases {
  explicit Phases(const WindowAxis &axis)
      : axis(axis), common(std::gcd(axis.stride, axis.dilation)), period(axis.stride / common),
        taps(ceilDiv(axis.kernel, period)) {
    // Euclid's algorithm, extended.
    int64_t remainder = axis.dilation / common, next = period, factor = 0;
    while (next != 0) {
      inverse = std::exchange(factor, inverse - remainder / next * factor);
      remainder = std::exchange(next, remainder % next);
    }
    inverse = (inverse % period + period) % period;
  }

  /// Whether each phase has `taps` taps, which read the same positions.
  bool isRegular() const {
    return axis.stride == 1 || (axis.dilation == 1 && isMultipleOf(axis.kernel, axis.stride));
  }
  /// A phase's tap number `step`, which may lie beyond the kernel.
  Size getTap(const Size &phase, const Size &step) const {
    return mod(floorDiv(phase, common) * inverse, period) + step * period;
  }
  /// The position of the window that puts that tap at `cell * stride + phase`. It is negative if
  /// there is none. `cells` is above any cell.
  Size getPosition(const Size &cell, const Size &phase, const Size &step, int64_t cells) const {
    Size tap = getTap(phase, step);
    Size misses = isRegular() ? 0 : min(mod(phase, common) + max(tap - axis.kernel + 1, 0), 1);
    return cell + floorDiv(phase - tap * axis.dilation, axis.stride) - misses * cells;
  }

  WindowAxis axis;
  /// The stride's common factor with the dilation, and the distance between a phase's taps.
  int64_t common, period;
  Size taps;
  /// Of `dilation / common`, modulo the period.
  int64_t inverse = 1;
};

/// The position of the window whose `tap` lies at `at`, in an image with `extent` elements.
Size locateWindow(const WindowAxis &axis, const Size &at, const Size &tap, const Size &extent) {
  Size spread = at + axis.padBefore - tap * axis.dilation;
  // A tap between two positions is sent below zero, where the pad applies.
  int64_t beyond = std::max<int64_t>((extent + axis.padBefore).getMax(), 0) / axis.stride + 1;
  return floorDiv(spread, axis.stride) - mod(spread, axis.stride) * beyond;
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

/// Splits an axis into [groups, rest].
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

/// Joins axes 1 and 2.
Tensor joinGroups(const Tensor &x) {
  Shape shape = x.getShape();
  shape[2] = shape[1] * shape[2];
  shape.erase(shape.begin() + 1);
  return reshape(x, shape);
}

/// Windows [batch, group, channel, positions..., taps...] times [group, output, channel, taps...].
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

/// Adds up `windows`, [batch, channels, taps..., positions...], where they lie in an image.
Tensor overlapAndAdd(const Tensor &windows, const Shape &image, const Window &window) {
  size_t count = image.size();
  Shape shape = join({windows.getExtent(0), windows.getExtent(1)}, image);
  for (const WindowAxis &axis : window.axes)
    shape.push_back(Phases(axis).taps);
  Indices all = indicesOf(shape), indices = all;
  for (auto [i, axis] : llvm::enumerate(window.axes)) {
    Phases phases(axis);
    Size at = all[2 + i] + axis.padBefore, phase = mod(at, axis.stride);
    const Size &step = all[2 + count + i];
    Size cell = floorDiv(at, axis.stride);
    indices[2 + i] = phases.getTap(phase, step);
    indices[2 + count + i] =
        phases.getPosition(cell, phase, step, std::max<int64_t>(cell.getMax(), 0) + 1);
  }
  return reduceWindow(Reduction::Sum, view(windows, shape, indices, 0), std::ssize(image));
}

// The three forms of a transposed convolution take `x` as [batch, group, channel, spatial...], and
// `filters` as [group, output, channel, taps...].

/// Every element of the result visits every tap, though most of those meet no input.
Tensor transposeByTaps(const Tensor &x, const Tensor &filters, const Shape &image,
                       const Window &window) {
  auto locate = [&](size_t i, const Size &at, const Size &tap) {
    return locateWindow(window.axes[i], at, tap, image[i]);
  };
  return applyFilters(viewWindows(x, window, image, 0, locate), filters);
}

/// One matmul gives each input element's window.
Tensor transposeByOverlaps(const Tensor &x, const Tensor &filters, const Shape &image,
                           const Window &window) {
  enum Loop : uint8_t { Batch, Group, Output, Channel, FirstTap };
  auto count = std::ssize(image);
  Axes inputLoops = {Batch, Group, Channel}, filterLoops = {Group, Output, Channel};
  Axes resultLoops = {Batch, Group, Output};
  for (int64_t i = 0; i < 2 * count; ++i) {
    resultLoops.push_back(FirstTap + i);
    (i < count ? filterLoops : inputLoops).push_back(FirstTap + i);
  }
  return overlapAndAdd(joinGroups(contract(x, inputLoops, filters, filterLoops, resultLoops)),
                       image, window);
}

/// Each phase is a convolution of stride 1 with its own taps (a sub-pixel convolution), and a view
/// interleaves their results.
Tensor transposeByPhases(const Tensor &x, const Tensor &filters, const Shape &image,
                         const Window &window) {
  enum Loop : uint8_t { Batch, Group, Output, Channel, FirstPhase };
  auto count = std::ssize(image);
  Shape extents = {x.getExtent(0), x.getExtent(1), filters.getExtent(1), x.getExtent(2)};
  extents.resize(FirstPhase + 3 * count);
  // The loops of each operand, and its source's indices in terms of all loops.
  Axes inputLoops = {Batch, Group, Channel}, filterLoops = {Group, Output, Channel};
  Axes resultLoops = {Batch, Group, Output};
  Indices inputAt = pick(indicesOf(extents), inputLoops),
          filterAt = pick(indicesOf(extents), filterLoops);
  Shape shape = join({extents[Batch], extents[Group] * extents[Output]}, image);
  Indices resultAt = indicesOf(shape);
  resultAt.resize(2 + 2 * count);
  for (int64_t i = 0; i < count; ++i) {
    const WindowAxis &axis = window.axes[i];
    Phases phases(axis);
    int64_t phase = FirstPhase + i, cell = phase + count, step = cell + count;
    Size first = floorDiv(axis.padBefore, axis.stride), at = resultAt[2 + i] + axis.padBefore;
    extents[phase] = axis.stride;
    extents[cell] = max(ceilDiv(image[i] + axis.padBefore, axis.stride) - first, 0);
    extents[step] = phases.taps;
    Indices all = indicesOf(extents);
    Size own = first + all[cell];
    inputAt.push_back(
        phases.getPosition(own, all[phase], all[step], std::max<int64_t>(own.getMax(), 0) + 1));
    filterAt.push_back(phases.getTap(all[phase], all[step]));
    if (!phases.isRegular())
      inputLoops.push_back(phase);
    inputLoops.insert(inputLoops.end(), {cell, step});
    filterLoops.insert(filterLoops.end(), {phase, step});
    resultAt[2 + i] = mod(at, axis.stride);
    resultAt[2 + count + i] = floorDiv(at, axis.stride) - first;
  }
  for (int64_t i = 0; i < 2 * count; ++i)
    resultLoops.push_back(FirstPhase + i);
  auto spread = [&](const Tensor &source, Axes &loops, Indices indices, std::optional<double> pad) {
    llvm::sort(loops);
    Indices own(extents.size());
    place(own, loops, indicesOf(pick(extents, loops)));
    for (Size &index : indices)
      index = index.substituteIndices(own);
    return view(source, pick(extents, loops), indices, pad);
  };
  bool isRegular = std::ssize(inputLoops) == 3 + 2 * count;
  Tensor windows = spread(x, inputLoops, inputAt, 0);
  Tensor taps =
      spread(filters, filterLoops, filterAt, isRegular ? std::nullopt : std::optional(0.0));
  return view(joinGroups(contract(windows, inputLoops, taps, filterLoops, resultLoops)), shape,
              resultAt);
}

/// The form with the least estimated cost, among those that do not take too much memory.
auto chooseTransposition(const Tensor &x, const Tensor &filters, const Shape &image,
                         const Window &window) {
  auto most = [](const Size &size) { return static_cast<double>(size.getMax()); };
  // For one pair of channels.
  double elements = 1, byTaps = 1, byOverlaps = 1, byPhases = 1;
  bool isRegular = true, isStrided = false;
  for (auto [i, axis] : llvm::enumerate(window.axes)) {
    Phases phases(axis);
    elements *= most(image[i]);
    byTaps *= most(image[i]) * most(axis.kernel);
    byOverlaps *= most(x.getShape()[i + 3]) * most(axis.kernel);
    byPhases *= most(ceilDiv(image[i], axis.stride) * axis.stride) * most(phases.taps);
    isRegular = isRegular && phases.isRegular();
    isStrided = isStrided || axis.stride > 1;
  }
  double pairs = most(x.getExtent(0)) * most(countElements(std::span(filters.getShape()).first(3)));
  // The first release's tuning files name the dispatches that visit every tap.
  if (byTaps * pairs <= kMaxWastefulWork || !x.getBuilder().getGraph().isGenerous)
    return transposeByTaps;
  // Irregular phases share no input, and a matmul of few outputs reuses none.
  byPhases *= isRegular ? 1 : kUnsharedCost;
  byTaps *= isStrided && filters.getExtent(1).getMax() < kFewOutputs ? kUnsharedCost : 1;
  // Phases take three loops for each axis, and a tensor has at most 16 axes.
  bool usesPhases = isStrided && image.size() <= 4 && byPhases < byTaps;
  double channels = most(filters.getExtent(2));
  double direct = usesPhases ? byPhases * channels + elements * kStoreCost / 2 : byTaps * channels;
  if (byOverlaps <= kMaxOverlap * elements && byOverlaps * (channels + kStoreCost) < direct)
    return transposeByOverlaps;
  return usesPhases ? transposeByPhases : transposeByTaps;
}

void checkFilters(const Tensor &x, const Tensor &weights, const Size &channels) {
  std::string mismatch = llvm::formatv("weights of shape {0} do not fit an input of shape {1}",
                                       toString(weights.getShape()), toString(x.getShape()));
  if (weights.getRank() != x.getRank())
    throw Refusal(mismatch);
  x.getBuilder().requireEqual(x.getExtent(1), channels, mismatch);
}

/// How many taps of the window at `position` lie in [low, high).
Size countTaps(const WindowAxis &axis, const Size &position, const Size &low, const Size &high) {
  Size start = position * axis.stride - axis.padBefore;
  return min(ceilDiv(high - start, axis.dilation), axis.kernel) -
         max(ceilDiv(low - start, axis.dilation), 0);
}

} // namespace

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

Tensor convolveTransposed(const Tensor &x, const Tensor &weights, const Window &window,
                          int64_t groups) {
  checkWindow(x, window);
  checkFilters(x, weights, weights.getExtent(0));
  Shape positions;
  for (size_t i = 0; i < window.axes.size(); ++i) {
    const WindowAxis &axis = window.axes[i];
    Size extent =
        (x.getShape()[i + 2] - 1) * axis.stride + axis.getReach() - axis.padBefore - axis.padAfter;
    x.getBuilder().require(extent, "the pads are larger than the result");
    positions.push_back(max(extent, 0));
  }
  Axes swapped = allAxes(weights.getRank() + 1);
  std::swap(swapped[1], swapped[2]);
  Tensor input = splitGroups(x, 1, groups),
         filters = transpose(splitGroups(weights, 0, groups), swapped);
  return chooseTransposition(input, filters, positions, window)(input, filters, positions, window);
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

Tensor foldWindows(const Tensor &windows, const Shape &image, const Window &window) {
  Shape kernel = getKernel(window);
  Size batch = windows.getExtent(0),
       channels = floorDiv(windows.getExtent(1), countElements(kernel));
  Shape shape = join({batch, channels}, image);
  Shape positions = getPositions(windows.getBuilder().full(windows.getType(), shape, 0), window);
  requireShape(windows, {batch, channels * countElements(kernel), countElements(positions)},
               "the input");
  return overlapAndAdd(reshape(windows, join(join({batch, channels}, kernel), positions)), image,
                       window);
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
