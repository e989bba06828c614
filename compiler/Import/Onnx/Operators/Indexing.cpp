// Operators that pick elements by position.
#include "compiler/Import/Onnx/Operators.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::onnx_import {
namespace {

/// A list that is an input from some opset on, and an attribute before.
Shape getList(Node &n, std::string_view attribute, size_t input) {
  if (n.hasInput(input))
    return n.getSizes(input);
  std::vector<int64_t> values = n.getInts(attribute);
  return {values.begin(), values.end()};
}

/// Counts a negative position from the end.
Size resolveBound(Size position, const Size &extent) {
  // "To the end" is written as the largest int64, which would overflow.
  position = max(min(position, extent.getMax() + 1), -extent.getMax() - 2);
  Size isNegative = min(max(-position, 0), 1);
  return position + isNegative * extent;
}

Tensor buildSlice(Node &n) {
  Tensor x = n[0];
  Shape starts = getList(n, "starts", 1), ends = getList(n, "ends", 2);
  Axes axes = n.getIntsOrInput("axes", 3);
  axes = axes.empty() ? allAxes(starts.size()) : axes;
  std::vector<int64_t> steps = n.hasInput(4) ? n.getIntegers(4) : Axes(starts.size(), 1);
  if (!llvm::all_equal({starts.size(), ends.size(), axes.size(), steps.size()}))
    refuse("starts, ends, axes and steps differ in length");
  for (auto [axis, from, to, given] : llvm::zip(axes, starts, ends, steps)) {
    Size extent = x.getExtent(axis);
    int64_t step = std::clamp<int64_t>(given, -INT32_MAX, INT32_MAX);
    if (step == 0)
      refuse("a step is zero");
    // A bound past the other end only empties the slice. Clamping it would repeat the extent in the
    // formula, which a chain of slices would then double each time.
    Size start = resolveBound(from, extent), end = resolveBound(to, extent);
    start = step > 0 ? max(start, 0) : min(max(start, 0), extent - 1);
    end = step > 0 ? min(end, extent) : max(end, -1);
    Size count = ceilDiv(step > 0 ? end - start : start - end, std::abs(step));
    x = slice(x, axis, start, max(count, 0), step);
  }
  return x;
}

Size foldIntoRange(const std::string &mode, const Size &index, const Size &extent) {
  if (mode == "edge")
    return max(min(index, extent - 1), 0);
  if (mode == "wrap")
    return mod(index, extent);
  Size period = max(2 * extent - 2, 1), phase = mod(index, period);
  return min(phase, period - phase);
}

Tensor buildPad(Node &n) {
  Tensor x = n[0];
  std::string mode = n.getChoice("mode", {"constant", "reflect", "edge", "wrap"});
  Shape pads = getList(n, "pads", 1), shape = x.getShape(), before(shape.size());
  Axes axes = n.hasInput(3) ? n.getIntegers(3) : allAxes(shape.size());
  if (pads.size() != 2 * axes.size())
    refuse("there are {0} pads for {1} axes", pads.size(), axes.size());
  for (auto [i, axis] : llvm::enumerate(axes)) {
    const Size &first = pads[i], &second = pads[i + axes.size()];
    Size extent = x.getExtent(axis), kept = extent + min(first, 0) + min(second, 0);
    n.builder.require(extent + first + second, "the pads remove more than there is");
    shape[x.resolveAxis(axis)] = max(extent + first + second, 0);
    before[x.resolveAxis(axis)] = first;
    // The other modes repeat what is left after cropping.
    if (mode != "constant") {
      n.builder.require(max(kept - 1, -shape[x.resolveAxis(axis)]),
                        "an empty axis cannot be repeated");
      x = slice(x, axis, max(-first, 0), max(kept, 0));
      before[x.resolveAxis(axis)] = max(first, 0);
    }
  }
  Indices indices = indicesOf(shape);
  for (auto [index, start, extent, padded] : llvm::zip(indices, before, x.getShape(), shape))
    if (start != 0 || extent != padded)
      index = mode == "constant" ? index - start : foldIntoRange(mode, index - start, extent);
  Tensor value = n.hasInput(2) ? reshape(n[2], {}) : like(x, n.getFloat("value", 0));
  if (mode != "constant")
    return view(x, shape, indices);
  if (auto known = value.getKnown(); known && isFloat(x.getType()) && isFloat(value.getType()))
    return view(x, shape, indices, std::get<double>(known->front()));
  Tensor inside = view(n.builder.full(ElementType::Bool, x.getShape(), 1), shape, indices, 0);
  return where(inside, view(x, shape, indices, 0), value);
}

Tensor buildGatherElements(Node &n) {
  Tensor x = n[0], positions = n[1];
  int64_t axis = x.resolveAxis(n.getInt("axis", 0));
  std::string mismatch = "indices of shape " + toString(positions.getShape()) + " do not fit " +
                         toString(x.getShape());
  if (positions.getRank() != x.getRank())
    throw Refusal(mismatch);
  for (int64_t other : allAxes(x.getRank()))
    if (other != axis)
      n.builder.require(x.getExtent(other) - positions.getExtent(other), mismatch);
  return gather(x, positions.getShape(), indicesOf(positions.getShape()), {{axis, positions}});
}

Tensor buildGatherND(Node &n) {
  Tensor x = n[0], tuples = n[1];
  int64_t shared = n.getInt("batch_dims", 0), outer = tuples.getRank() - 1;
  int64_t depth = tuples.getExtent(-1).asConstant().value_or(0);
  std::string mismatch =
      "indices of shape " + toString(tuples.getShape()) + " do not fit " + toString(x.getShape());
  if (shared < 0 || shared > outer || depth < 1 || shared + depth > x.getRank())
    throw Refusal(mismatch);
  for (int64_t axis : allAxes(shared))
    n.builder.requireEqual(x.getExtent(axis), tuples.getExtent(axis), mismatch);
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

Tensor buildOneHot(Node &n) {
  if (countElements(n[1].getShape()) != 1 || countElements(n[2].getShape()) != 2)
    refuse("it needs one depth and two values");
  Size depth = n.getTruncated(1)[0];
  n.builder.require(depth - 1, "the depth must be positive");
  int64_t axis = resolveAxis(n.getInt("axis", -1), n[0].getRank() + 1);
  Tensor hot = unsqueeze(castTo(n[0], ElementType::Int64), {axis});
  if (n.opset >= 11)
    hot = where(hot < 0, hot + n.builder.known(ElementType::Int64, {}, {depth}), hot);
  Shape shape = hot.getShape();
  shape[axis] = max(depth, 0);
  Tensor positions = n.builder.fromIndices(ElementType::Int64, shape, indicesOf(shape)[axis]);
  auto value = [&](int64_t which) { return view(reshape(n[2], {2}), {}, {which}); };
  Tensor off = value(0);
  return where(equal(positions, hot), value(1), off);
}

Tensor buildReverseSequence(Node &n) {
  const Shape shape = n[0].getShape();
  int64_t batch = n.getInt("batch_axis", 1), time = n.getInt("time_axis", 0);
  if (shape.size() < 2 || std::min(batch, time) != 0 || std::max(batch, time) != 1)
    refuse("the batch and time axes must be the first two");
  Tensor lengths = alongAxis(n[1], shape, batch);
  Tensor at = n.builder.fromIndices(lengths.getType(), shape, indicesOf(shape)[time]);
  return gather(n[0], shape, indicesOf(shape), {{time, where(at < lengths, lengths - 1 - at, at)}});
}

Tensor buildTrilu(Node &n) {
  Shape matrix = {n[0].getExtent(-2), n[0].getExtent(-1)};
  Indices at = indicesOf(matrix);
  Tensor diagonal = n.builder.fromIndices(ElementType::Int64, matrix, at[1] - at[0]);
  Tensor k = n.hasInput(1) ? reshape(n[1], {}) : like(diagonal, 0);
  return where(n.getInt("upper", 1) ? diagonal >= k : diagonal <= k, n[0], like(n[0], 0));
}

} // namespace

Operators getIndexingOperators() {
  return {
      {"Gather", 1, [](Node &n) { return take(n[0], n[1], n.getInt("axis", 0)); }},
      {"GatherElements", 11, buildGatherElements},
      {"GatherND", 11, buildGatherND},
      {"OneHot", 9, buildOneHot},
      {"Pad", 2, buildPad},
      {"ReverseSequence", 10, buildReverseSequence},
      {"Slice", 1, buildSlice},
      {"Trilu", 14, buildTrilu},
  };
}

} // namespace modelc::onnx_import
