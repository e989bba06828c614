// Transposed convolution and Col2Im, which spread each element over a window of the result. A
// kernel gathers instead, so each element of the result has to find the taps that land on it.
#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Ops/WindowParts.h"

#include <numeric>

namespace modelc {
namespace {

using namespace windows;

/// A transposed convolution of fewer multiply-adds visits every tap, which takes just one dispatch.
constexpr double kMaxWastefulWork = 1 << 20;
/// The windows of an overlap-add are stored, so they may only be this many times the result.
constexpr double kMaxOverlap = 16;
/// Storing an element and loading it again costs about this many multiply-adds.
constexpr double kStoreCost = 256;
/// And a multiply-add that needs a load of its own costs this many.
constexpr double kUnsharedCost = 8;
constexpr int64_t kFewOutputs = 8;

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
Size locateWindow(const WindowAxis &axis, const Size &at, const Size &tap, const Size &extent,
                  bool isFirstForm) {
  Size spread = at + axis.padBefore - tap * axis.dilation;
  // A tap between two positions is sent below zero, where the pad applies.
  int64_t reach = std::max<int64_t>((extent + axis.padBefore).getMax(), 0);
  // The first release went further, which overflows in a large image. Its tuning files name that.
  constexpr int64_t kSafeReach = 1 << 16;
  int64_t beyond =
      (isFirstForm && reach * axis.stride < kSafeReach ? reach : reach / axis.stride) + 1;
  return floorDiv(spread, axis.stride) - mod(spread, axis.stride) * beyond;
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
    return locateWindow(window.axes[i], at, tap, image[i], !x.getBuilder().getGraph().isGenerous);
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

} // namespace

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

} // namespace modelc
