// Operators that pick elements by position.
#include "compiler/Builder/Ops/Indexing.h"
#include "compiler/Builder/Sizes/ComputedSizes.h"
#include "compiler/Import/Onnx/Operators.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::onnx_import {
namespace {

/// A list that is an input from some opset on, and an attribute before.
Tensor getList(Node &n, std::string_view attribute, size_t input) {
  if (n.hasInput(input))
    return flatten(n[input]);
  std::vector<int64_t> values = n.getInts(attribute);
  return n.builder.sizes({values.begin(), values.end()});
}

Tensor buildSlice(Node &n) {
  Tensor x = n[0];
  Tensor starts = getList(n, "starts", 1), ends = getList(n, "ends", 2);
  size_t count = findKnownSizes(starts).size();
  Axes axes = n.getIntsOrInput("axes", 3);
  axes = axes.empty() ? allAxes(count) : axes;
  std::vector<int64_t> steps = n.hasInput(4) ? n.getIntegers(4) : Axes(count, 1);
  if (!llvm::all_equal({count, findKnownSizes(ends).size(), axes.size(), steps.size()}))
    refuse("starts, ends, axes and steps differ in length");
  for (int64_t i : allAxes(count))
    x = sliceBetween(x, axes[i], view(starts, {}, {i}), view(ends, {}, {i}), steps[i]);
  return x;
}

Tensor buildPad(Node &n) {
  Tensor x = n[0];
  std::string name = n.getChoice("mode", {"constant", "reflect", "edge", "wrap"});
  Padding mode = name == "constant"  ? Padding::Constant
                 : name == "reflect" ? Padding::Reflect
                 : name == "edge"    ? Padding::Edge
                                     : Padding::Wrap;
  Tensor given = getList(n, "pads", 1);
  SizeLimits limits = {
      .least = -countElements(x.getShape()).getMax(), .countElements = [&](double bound) {
        std::vector<std::optional<Size>> known = findKnownSizes(given);
        double count = 1;
        for (auto [axis, extent] : llvm::enumerate(x.getShape())) {
          bool isFixed = known.size() == 2 * x.getShape().size() && known[axis] &&
                         known[axis + known.size() / 2];
          count *= static_cast<double>(extent.getMax()) + (isFixed ? 0 : 2 * bound);
        }
        return count;
      }};
  Shape pads = computeSizes(given, "pad", limits), before(x.getRank()), after(x.getRank());
  Axes axes = n.hasInput(3) ? n.getIntegers(3) : allAxes(x.getRank());
  if (pads.size() != 2 * axes.size())
    refuse("there are {0} pads for {1} axes", pads.size(), axes.size());
  for (auto [i, axis] : llvm::enumerate(axes)) {
    before[x.resolveAxis(axis)] = pads[i];
    after[x.resolveAxis(axis)] = pads[i + axes.size()];
  }
  Tensor value = n.hasInput(2) ? reshape(n[2], {}) : like(x, n.getFloat("value", 0));
  return pad(x, before, after, mode, value);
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
  int64_t batch = n.getInt("batch_axis", 1), time = n.getInt("time_axis", 0);
  if (n[0].getRank() < 2 || std::min(batch, time) != 0 || std::max(batch, time) != 1)
    refuse("the batch and time axes must be the first two");
  return reverseSequences(n[0], n[1], batch, time);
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
      {"GatherND", 11, [](Node &n) { return takeTuples(n[0], n[1], n.getInt("batch_dims", 0)); }},
      {"OneHot", 9, buildOneHot},
      {"Pad", 2, buildPad},
      {"ReverseSequence", 10, buildReverseSequence},
      {"Slice", 1, buildSlice},
      {"Trilu", 14, buildTrilu},
  };
}

} // namespace modelc::onnx_import
