// Operators that rearrange a tensor in a way that its shape alone decides.
#include "compiler/Builder/Ops/Indexing.h"
#include "compiler/Builder/Sizes/ComputedSizes.h"
#include "compiler/Builder/Sizes/LooseSizes.h"
#include "compiler/Import/Onnx/Operators.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace modelc::onnx_import {
namespace {

/// A size that is known only at run time may turn out to be 0 or -1, as a constant may.
Shape readShape(const Tensor &x, const Tensor &given, bool copiesZeros) {
  Builder &builder = x.getBuilder();
  std::vector<std::optional<Size>> known = findKnownSizes(given);
  auto open = static_cast<double>(llvm::count(known, std::nullopt));
  if (open == 0)
    return computeSizes(given, "size");
  Tensor sizes = castTo(flatten(given), ElementType::Int64), product = builder.sizes({1});
  std::vector<Tensor> parts;
  Size total = countElements(x.getShape());
  int64_t most = total.getMax();
  for (int64_t axis : allAxes(known.size())) {
    Tensor part = slice(sizes, 0, axis, 1);
    if (copiesZeros && axis < x.getRank())
      part = where(equal(part, like(part, 0)), builder.sizes({x.getExtent(axis)}), part);
    product = product * where(part < 0, like(part, 1), part);
    parts.push_back(part);
    if (const std::optional<Size> &size = known[axis]; size && size->getBounds().min > 0)
      most /= size->getBounds().min;
  }
  for (auto [part, size] : llvm::zip(parts, known))
    if (!size && !llvm::is_contained(known, Size(-1)))
      part = where(equal(part, like(part, -1)), builder.sizes({total}) / product, part);
  // Memory is planned for all the bounds at once, so several sizes cannot each have the largest.
  if (open == 1)
    return computeSizes(concat(parts, 0), "size", {.most = most});
  double usual = 2 * std::pow(static_cast<double>(most), 1 / open);
  return computeSizes(concat(parts, 0), "size", {.countElements = [=](double bound) {
                        return bound > 2 * usual ? INFINITY : 0;
                      }});
}

Tensor buildTile(Node &n) {
  auto elements = static_cast<double>(countElements(n[0].getShape()).getMax());
  auto open = static_cast<double>(llvm::count(findKnownSizes(n[1]), std::nullopt));
  auto count = [&](double bound) { return elements * std::pow(bound, open); };
  return tile(n[0],
              requireExtents(n.builder, computeSizes(n[1], "repeats", {.countElements = count})));
}

Tensor buildReshape(Node &n) {
  Tensor x = n[0];
  bool allowsZero = n.getInt("allowzero", 0) != 0;
  Shape shape = readShape(x, n[1], !allowsZero);
  if (allowsZero)
    return reshapeInferring(x, shape);
  for (int64_t axis : allAxes(shape.size())) {
    Size &extent = shape[axis];
    if (extent == 0)
      extent = x.getExtent(axis);
    else if (!extent.isConstant() && axis < x.getRank())
      // Following that rule for a formula would put a choice into every later shape.
      n.builder.require(max(extent - 1, -x.getExtent(axis)),
                        "the size " + extent.str() +
                            " is negative, or is 0 and so copies the input's");
  }
  return reshapeInferring(x, shape);
}

Tensor buildFlatten(Node &n) {
  const Shape shape = n[0].getShape();
  int64_t axis = n.getInt("axis", 1);
  axis = axis == n[0].getRank() ? axis : n[0].resolveAxis(axis);
  return reshape(n[0], {countElements(std::span(shape).first(axis)),
                        countElements(std::span(shape).subspan(axis))});
}

Tensor buildSqueeze(Node &n) {
  Axes axes = n.getIntsOrInput("axes", 1);
  if (!axes.empty())
    return squeeze(n[0], axes);
  const Shape shape = n[0].getShape();
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (extent == 1)
      axes.push_back(static_cast<int64_t>(axis));
    else if (!noteRankDecider(n.builder, extent))
      n.builder.require(max(extent - 2, -extent),
                        "with no axes, the result's rank would change when " + extent.str() +
                            " is 1");
  }
  return squeeze(n[0], axes);
}

Tensor buildTranspose(Node &n) {
  Axes reversed = allAxes(n[0].getRank());
  std::ranges::reverse(reversed);
  return transpose(n[0], n.getInts("perm", reversed));
}

Results buildSplit(Node &n) {
  Tensor x = n[0];
  int64_t axis = n.getInt("axis", 0), count = n.getInt("num_outputs", n.countOutputs());
  const Size &extent = x.getExtent(axis);
  Shape parts = n.hasInput(1) ? computeSizes(n[1], "part", {.most = extent.getMax()}) : Shape();
  llvm::append_range(parts, n.getInts("split", Axes()));
  if (std::cmp_not_equal(parts.empty() ? count : std::ssize(parts), n.countOutputs()))
    refuse("the number of parts is not the number of outputs");
  if (parts.empty()) {
    parts.assign(count - 1, ceilDiv(extent, count));
    parts.push_back(extent - ceilDiv(extent, count) * (count - 1));
  }
  return split(x, axis, parts);
}

Tensor buildDepthToSpace(Node &n) {
  return depthToSpace(n[0], n.getInt("blocksize"), n.getChoice("mode", {"DCR", "CRD"}) == "CRD");
}

} // namespace

Operators getShapeOperators() {
  return {
      {"Concat", 4, [](Node &n) { return concat(n.getInputs(), n.getInt("axis")); }},
      {"DepthToSpace", 1, buildDepthToSpace},
      {"Expand", 8,
       [](Node &n) {
         return broadcastTo(n[0], broadcastShapes(n.builder, n[0].getShape(), n.getShape(1)));
       }},
      {"Flatten", 1, buildFlatten},
      {"Reshape", 5, buildReshape},
      {"SpaceToDepth", 1, [](Node &n) { return spaceToDepth(n[0], n.getInt("blocksize")); }},
      {"Split", 2, buildSplit},
      {"Squeeze", 1, buildSqueeze},
      {"Tile", 6, buildTile},
      {"Transpose", 1, buildTranspose},
      {"Unsqueeze", 1, [](Node &n) { return unsqueeze(n[0], n.getIntsOrInput("axes", 1)); }},
  };
}

} // namespace modelc::onnx_import
