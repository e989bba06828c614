// Operators that rearrange a tensor in a way that its shape alone decides.
#include "compiler/Builder/Ops/Indexing.h"
#include "compiler/Import/Onnx/Operators.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::onnx_import {
namespace {

Tensor buildReshape(Node &n) {
  Tensor x = n[0];
  Shape shape = n.getSizes(1);
  if (n.getInt("allowzero", 0) != 0)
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
    else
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
  Shape parts = n.hasInput(1) ? n.getSizes(1) : Shape();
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
      {"Tile", 6, [](Node &n) { return tile(n[0], n.getShape(1)); }},
      {"Transpose", 1, buildTranspose},
      {"Unsqueeze", 1, [](Node &n) { return unsqueeze(n[0], n.getIntsOrInput("axes", 1)); }},
  };
}

} // namespace modelc::onnx_import
