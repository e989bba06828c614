#include "compiler/Builder/Ops/Indexing.h"

#include "compiler/Builder/Core/Limits.h"
#include "compiler/Builder/Sizes/ComputedSizes.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc {
namespace {

/// Counts a negative position from the end.
Size resolveBound(Size position, const Size &extent) {
  // "To the end" is written as the largest int64, which would overflow.
  position = max(min(position, extent.getMax() + 1), -extent.getMax() - 2);
  Size isNegative = min(max(-position, 0), 1);
  return position + isNegative * extent;
}

Size foldIntoRange(Padding mode, const Size &index, const Size &extent) {
  if (mode == Padding::Edge)
    return max(min(index, extent - 1), 0);
  if (mode == Padding::Wrap)
    return mod(index, extent);
  int64_t repeated = mode == Padding::Symmetric ? 1 : 0;
  Size period = max(2 * (extent - 1 + repeated), 1), phase = mod(index, period);
  return min(phase, period - repeated - phase);
}

void checkBlock(const Tensor &x, int64_t block) {
  if (x.getRank() != 4 || block < 1 || block > INT16_MAX)
    refuse("it needs four axes and a positive block size");
}

} // namespace

Tensor flatten(const Tensor &x) { return reshape(x, {countElements(x.getShape())}); }

Tensor swapWithLast(const Tensor &x, int64_t axis) {
  Axes order = allAxes(x.getRank());
  axis = x.resolveAxis(axis);
  std::swap(order[axis], order.back());
  return transpose(x, order);
}

Axes getAxesFrom(const Tensor &x, int64_t first) {
  Axes axes = allAxes(x.getRank());
  axes.erase(axes.begin(), axes.begin() + std::min(first, x.getRank()));
  return axes;
}

Tensor sliceBetween(const Tensor &x, int64_t axis, const Size &from, const Size &to, int64_t step) {
  const Size &extent = x.getExtent(axis);
  step = std::clamp<int64_t>(step, -INT32_MAX, INT32_MAX);
  if (step == 0)
    refuse("a step is zero");
  // A bound past the other end only empties the slice. Clamping it would repeat the extent in the
  // formula, which a chain of slices would then double each time.
  Size start = resolveBound(from, extent), end = resolveBound(to, extent);
  start = step > 0 ? max(start, 0) : min(max(start, 0), extent - 1);
  end = step > 0 ? min(end, extent) : max(end, -1);
  Size count = ceilDiv(step > 0 ? end - start : start - end, std::abs(step));
  return slice(x, axis, start, max(count, 0), step);
}

Tensor sliceBetween(const Tensor &x, int64_t axis, const Tensor &from, const Tensor &to,
                    int64_t step) {
  std::optional<Size> knownFrom = findKnownSizes(from)[0], knownTo = findKnownSizes(to)[0];
  if ((knownFrom && knownTo) || step == 0)
    return sliceBetween(x, axis, knownFrom.value_or(0), knownTo.value_or(0), step);
  Builder &builder = x.getBuilder();
  int64_t most = x.getExtent(axis).getMax();
  step = std::clamp<int64_t>(step, -INT32_MAX, INT32_MAX);
  Tensor extent = builder.known(ElementType::Int64, {}, {x.getExtent(axis)});
  auto resolve = [&](const Tensor &given, const std::optional<Size> &known, double lowest) {
    Tensor bound =
        known ? builder.known(ElementType::Int64, {}, {*known}) : castTo(given, ElementType::Int64);
    bound = minimum(maximum(bound, like(bound, -INT32_MAX)), like(bound, INT32_MAX));
    return minimum(maximum(where(bound < 0, bound + extent, bound), like(bound, lowest)),
                   step > 0 ? extent : extent - 1);
  };
  Tensor start = resolve(from, knownFrom, 0), end = resolve(to, knownTo, step > 0 ? 0 : -1);
  auto stride = static_cast<double>(std::abs(step));
  Tensor count =
      (maximum(step > 0 ? end - start : start - end, like(end, 0)) + (stride - 1)) / stride;
  // A window of a fixed length bounds the result better than the axis does.
  std::optional<Size> span = findKnownSizes(step > 0 ? to - from : from - to)[0];
  int64_t longest = span && isNonNegative(*span) ? std::min(span->getMax(), most) : most;
  Size first = computeSizes(maximum(start, like(start, 0)), "start", {.most = most})[0];
  return slice(x, axis, first,
               computeSizes(count, "count", {.most = ceilDiv(longest, std::abs(step)).getMax()})[0],
               step);
}

std::vector<Tensor> split(const Tensor &x, int64_t axis, const Shape &parts) {
  const Size &extent = x.getExtent(axis);
  std::string mismatch = "cannot split " + extent.str() + " into " + toString(parts);
  std::vector<Tensor> results;
  Size start;
  for (const Size &part : parts) {
    x.getBuilder().require(min(part, extent - start - part), mismatch);
    results.push_back(slice(x, axis, start, max(part, 0)));
    start = start + part;
  }
  x.getBuilder().requireEqual(start, extent, mismatch);
  return results;
}

Tensor tile(const Tensor &x, const Shape &repeats) {
  if (std::ssize(repeats) != x.getRank())
    refuse("there are {0} repeats for {1} axes", repeats.size(), x.getRank());
  Shape tiled;
  for (auto [extent, repeat] : llvm::zip(x.getShape(), repeats))
    tiled.push_back(extent * repeat);
  checkLimits(tiled);
  Indices indices = indicesOf(tiled);
  for (auto [index, extent] : llvm::zip(indices, x.getShape()))
    index = mod(index, extent);
  return view(x, tiled, indices);
}

Shape requireExtents(Builder &builder, Shape shape) {
  std::string message = "the shape " + toString(shape) + " has a negative size";
  for (Size &extent : shape) {
    builder.require(extent, message);
    extent = max(extent, 0);
  }
  return shape;
}

Tensor reshapeInferring(const Tensor &x, Shape shape) {
  auto inferred = static_cast<size_t>(llvm::find(shape, Size(-1)) - shape.begin());
  if (inferred < shape.size())
    shape[inferred] = 1;
  shape = requireExtents(x.getBuilder(), std::move(shape));
  checkLimits(shape);
  if (inferred < shape.size())
    shape[inferred] = floorDiv(countElements(x.getShape()), countElements(shape));
  return reshape(x, shape);
}

Tensor depthToSpace(const Tensor &x, int64_t block, bool channelsOutside) {
  checkBlock(x, block);
  const Shape &in = x.getShape();
  Size channels = floorDiv(in[1], block * block);
  Tensor blocks =
      channelsOutside
          ? transpose(reshape(x, {in[0], channels, block, block, in[2], in[3]}), {0, 1, 4, 2, 5, 3})
          : transpose(reshape(x, {in[0], block, block, channels, in[2], in[3]}),
                      {0, 3, 4, 1, 5, 2});
  return reshape(blocks, {in[0], channels, in[2] * block, in[3] * block});
}

Tensor spaceToDepth(const Tensor &x, int64_t block) {
  checkBlock(x, block);
  const Shape &in = x.getShape();
  Size height = floorDiv(in[2], block), width = floorDiv(in[3], block);
  Tensor blocks = reshape(x, {in[0], in[1], height, block, width, block});
  return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}),
                 {in[0], in[1] * block * block, height, width});
}

Tensor pad(Tensor x, Shape before, const Shape &after, Padding mode, const Tensor &value) {
  Builder &builder = x.getBuilder();
  Shape shape = x.getShape();
  if (before.size() != shape.size() || after.size() != shape.size())
    refuse("there are {0} pads for {1} axes", before.size() + after.size(), shape.size());
  for (int64_t axis : allAxes(shape.size())) {
    const Size first = before[axis], second = after[axis], extent = shape[axis];
    if (first == 0 && second == 0)
      continue;
    builder.require(extent + first + second, "the pads remove more than there is");
    shape[axis] = max(extent + first + second, 0);
    // The other modes repeat what is left after cropping.
    if (mode != Padding::Constant) {
      Size kept = extent + min(first, 0) + min(second, 0);
      builder.require(max(kept - 1, -shape[axis]), "an empty axis cannot be repeated");
      x = slice(x, axis, max(-first, 0), max(kept, 0));
      before[axis] = max(first, 0);
    }
  }
  Indices indices = indicesOf(shape);
  for (auto [index, start, extent, padded] : llvm::zip(indices, before, x.getShape(), shape))
    if (start != 0 || extent != padded)
      index =
          mode == Padding::Constant ? index - start : foldIntoRange(mode, index - start, extent);
  if (mode != Padding::Constant)
    return view(x, shape, indices);
  if (auto known = value.getKnown(); known && isFloat(x.getType()) && isFloat(value.getType()))
    return view(x, shape, indices, std::get<double>(known->front()));
  Tensor inside = view(builder.full(ElementType::Bool, x.getShape(), 1), shape, indices, 0);
  return where(inside, view(x, shape, indices, 0), value);
}

Tensor takeAlongLast(const Tensor &x, const Tensor &positions) {
  return gather(x, positions.getShape(), indicesOf(positions.getShape()),
                {{x.getRank() - 1, positions}}, OutOfRange::Impossible);
}

Tensor takeTuples(const Tensor &x, const Tensor &tuples, int64_t shared) {
  int64_t outer = tuples.getRank() - 1, depth = tuples.getExtent(-1).asConstant().value_or(0);
  std::string mismatch =
      "indices of shape " + toString(tuples.getShape()) + " do not fit " + toString(x.getShape());
  if (shared < 0 || shared > outer || depth < 1 || shared + depth > x.getRank())
    throw Refusal(mismatch);
  for (int64_t axis : allAxes(shared))
    x.getBuilder().requireEqual(x.getExtent(axis), tuples.getExtent(axis), mismatch);
  Shape shape = pick(tuples.getShape(), allAxes(outer));
  llvm::append_range(shape, llvm::drop_begin(x.getShape(), shared + depth));
  Indices all = indicesOf(shape), indices = pick(all, allAxes(shared));
  indices.resize(shared + depth);
  llvm::append_range(indices, llvm::drop_begin(all, outer));
  std::vector<Position> positions;
  for (int64_t part = 0; part < depth; ++part) {
    Indices at = pick(all, allAxes(outer));
    at.emplace_back(part);
    positions.push_back({shared + part, view(tuples, shape, at)});
  }
  return gather(x, shape, indices, positions);
}

Tensor reverseSequences(const Tensor &x, const Tensor &lengths, int64_t batch, int64_t time) {
  const Shape &shape = x.getShape();
  time = x.resolveAxis(time);
  Tensor ends = alongAxis(lengths, shape, batch);
  Tensor at = x.getBuilder().fromIndices(ends.getType(), shape, indicesOf(shape)[time]);
  return gather(x, shape, indicesOf(shape), {{time, where(at < ends, ends - 1 - at, at)}});
}

Tensor toCoordinates(Tensor offsets, const Shape &shape) {
  using enum ElementType;
  Builder &builder = offsets.getBuilder();
  std::vector<Tensor> rows(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    Tensor extent = builder.known(Int32, {}, {shape[axis]});
    rows[axis] = unsqueeze(castTo(axis == 0 ? offsets : offsets % extent, Int64), {0});
    offsets = offsets / extent;
  }
  return rows.empty() ? builder.full(Int64, {0, offsets.getExtent(0)}, 0) : concat(rows, 0);
}

} // namespace modelc
