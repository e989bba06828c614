// Operators that sort, scan or select, and those whose result's size depends on the data.
#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Ops/Indexing.h"
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Builder/Ops/Sorting.h"
#include "compiler/Import/Onnx/Operators.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::onnx_import {
namespace {

using enum ElementType;

Tensor pickAt(const Tensor &x, const Tensor &positions, int64_t axis = 0) {
  return take(x, positions, axis, OutOfRange::Impossible);
}

Results buildTopK(Node &n) {
  n.ignore({"sorted"});
  int64_t axis = n.getInt("axis", -1);
  Tensor x = swapWithLast(n[0], axis);
  const Size &length = x.getExtent(-1);
  Size count = n.has("k") ? n.getInt("k") : readSize(n[1], "k", length.getMax());
  n.builder.require(min(count, length - count),
                    "k=" + count.str() + " does not fit an axis of " + length.str());
  Tensor positions = findTop(x, max(count, 0), n.getInt("largest", 1) != 0);
  Tensor values = takeAlongLast(x, positions);
  return {swapWithLast(values, axis), swapWithLast(castTo(positions, Int64), axis)};
}

auto cumulative(Reduction kind) {
  return [kind](Node &n) {
    if (countElements(n[1].getShape()) != 1)
      refuse("the axis must be a scalar");
    return accumulate(kind, n[0], n.getIntegers(1)[0], n.getInt("exclusive", 0) != 0,
                      n.getInt("reverse", 0) != 0);
  };
}

Tensor buildCompress(Node &n) {
  Tensor x = n.has("axis") ? n[0] : flatten(n[0]), mask = flatten(castTo(n[1], Bool));
  int64_t axis = n.getInt("axis", 0);
  return pickAt(x, findTrue(slice(mask, 0, 0, min(mask.getExtent(0), x.getExtent(axis)))), axis);
}

Results buildUnique(Node &n) {
  Tensor x = n.has("axis") ? n[0] : flatten(n[0]);
  int64_t axis = x.resolveAxis(n.getInt("axis", 0));
  Axes order = allAxes(x.getRank());
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  Tensor items = transpose(x, order);
  Size count = x.getExtent(axis), width = countElements(std::span(items.getShape()).subspan(1));
  auto [firsts, counts, inverse] =
      findDistinctRows(reshape(items, {count, width}), n.getInt("sorted", 1) != 0);
  return {pickAt(x, firsts, axis), castTo(firsts, Int64), castTo(inverse, Int64),
          castTo(counts, Int64)};
}

/// The low and high edges, each [batch, boxes, 2].
std::pair<Tensor, Tensor> getEdges(Node &n) {
  Tensor first = slice(n[0], 2, 0, 2), second = slice(n[0], 2, 2, 2);
  if (n.getInt("center_point_box", 0))
    return {first - second * 0.5, first + second * 0.5};
  return {minimum(first, second), maximum(first, second)};
}

Tensor buildNonMaxSuppression(Node &n) {
  Tensor scores = n[1];
  std::string mismatch = "boxes of shape " + toString(n[0].getShape()) +
                         " do not fit scores of shape " + toString(scores.getShape());
  if (n[0].getRank() != 3 || scores.getRank() != 3)
    throw Refusal(mismatch);
  const Shape &shape = scores.getShape();
  for (auto [extent, expected] : llvm::zip(n[0].getShape(), Shape{shape[0], shape[2], 4}))
    n.builder.requireEqual(extent, expected, mismatch);
  auto [low, high] = getEdges(n);
  Tensor threshold = n.hasInput(3) ? reshape(n[3], {}) : like(scores, 0);
  if (!n.hasInput(2) || countElements(shape) == 0)
    return n.builder.full(Int64, {0, 3}, 0);

  Tensor keys = toSortKeys(scores);
  if (n.hasInput(4))
    keys = where(scores > reshape(n[4], {}), keys, like(keys, INT32_MIN));
  Size lists = shape[0] * shape[1];
  Tensor edges =
      broadcastTo(unsqueeze(concat({low, high}, 2), {1}), {shape[0], shape[1], shape[2], 4});
  Tensor taken = suppressOverlaps(reshape(keys, {lists, shape[2]}),
                                  reshape(edges, {lists, shape[2], 4}), threshold, n[2]);
  Tensor kept = reshape(taken, {shape[0], shape[1], taken.getExtent(1)});
  Tensor offsets = findTrue(flatten(kept) >= 0);
  Tensor owners = slice(toCoordinates(offsets, kept.getShape()), 0, 0, 2);
  return transpose(
      concat({owners, unsqueeze(castTo(pickAt(flatten(kept), offsets), Int64), {0})}, 0), {1, 0});
}

} // namespace

Operators getSelectionOperators() {
  return {
      {"Compress", 9, buildCompress},
      {"CumProd", 26, cumulative(Reduction::Product)},
      {"CumSum", 11, cumulative(Reduction::Sum)},
      {"NonMaxSuppression", 10, buildNonMaxSuppression},
      {"NonZero", 9,
       [](Node &n) {
         return toCoordinates(findTrue(flatten(castTo(n[0], Bool))), n[0].getShape());
       }},
      {"TopK", 1, buildTopK},
      {"Unique", 11, buildUnique},
  };
}

} // namespace modelc::onnx_import
