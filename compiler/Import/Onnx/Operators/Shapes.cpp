// Operators that rearrange a tensor in a way that its shape alone decides.
#include "compiler/Builder/Limits.h"
#include "compiler/Import/Onnx/Operators.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::onnx_import {
namespace {

Tensor buildReshape(Node &n) {
  Tensor x = n[0];
  Shape shape = n.getSizes(1);
  bool zeroCopies = n.getInt("allowzero", 0) == 0;
  std::string negative = "the shape " + toString(shape) + " has a negative size";
  Size *inferred = nullptr;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (extent == 0 && zeroCopies) {
      extent = x.getExtent(static_cast<int64_t>(axis));
    } else if (extent == -1 && !inferred) {
      inferred = &extent;
      extent = 1;
    } else if (zeroCopies && std::cmp_less(axis, x.getRank())) {
      // Following that rule for a formula would put a choice into every later shape.
      n.builder.require(max(extent - 1, -x.getExtent(static_cast<int64_t>(axis))),
                        "the size " + extent.str() +
                            " is negative, or is 0 and so copies the input's");
    }
    n.builder.require(extent, negative);
    extent = max(extent, 0);
  }
  checkLimits(shape);
  if (inferred)
    *inferred = floorDiv(countElements(x.getShape()), countElements(shape));
  return reshape(x, shape);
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
  std::string mismatch = "cannot split " + extent.str() + " into " + toString(parts);
  Results results;
  Size start;
  for (const Size &part : parts) {
    n.builder.require(min(part, extent - start - part), mismatch);
    results.push_back(slice(x, axis, start, max(part, 0)));
    start = start + part;
  }
  n.builder.requireEqual(start, extent, mismatch);
  return results;
}

Tensor buildTile(Node &n) {
  Shape shape = n[0].getShape(), repeats = n.getShape(1);
  if (repeats.size() != shape.size())
    refuse("there are {0} repeats for {1} axes", repeats.size(), shape.size());
  Shape tiled;
  for (auto [extent, repeat] : llvm::zip(shape, repeats))
    tiled.push_back(extent * repeat);
  checkLimits(tiled);
  Indices indices = indicesOf(tiled);
  for (auto [index, extent] : llvm::zip(indices, shape))
    index = mod(index, extent);
  return view(n[0], tiled, indices);
}

int64_t getBlockSize(Node &n) {
  int64_t block = n.getInt("blocksize");
  if (n[0].getRank() != 4 || block < 1 || block > INT16_MAX)
    refuse("it needs four axes and a positive block size");
  return block;
}

Tensor buildDepthToSpace(Node &n) {
  int64_t block = getBlockSize(n);
  const Shape in = n[0].getShape();
  Size channels = floorDiv(in[1], block * block);
  Tensor blocks = n.getChoice("mode", {"DCR", "CRD"}) == "DCR"
                      ? transpose(reshape(n[0], {in[0], block, block, channels, in[2], in[3]}),
                                  {0, 3, 4, 1, 5, 2})
                      : transpose(reshape(n[0], {in[0], channels, block, block, in[2], in[3]}),
                                  {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {in[0], channels, in[2] * block, in[3] * block});
}

Tensor buildSpaceToDepth(Node &n) {
  int64_t block = getBlockSize(n);
  const Shape in = n[0].getShape();
  Size height = floorDiv(in[2], block), width = floorDiv(in[3], block);
  Tensor blocks = reshape(n[0], {in[0], in[1], height, block, width, block});
  return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}),
                 {in[0], in[1] * block * block, height, width});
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
      {"SpaceToDepth", 1, buildSpaceToDepth},
      {"Split", 2, buildSplit},
      {"Squeeze", 1, buildSqueeze},
      {"Tile", 6, buildTile},
      {"Transpose", 1, buildTranspose},
      {"Unsqueeze", 1, [](Node &n) { return unsqueeze(n[0], n.getIntsOrInput("axes", 1)); }},
  };
}

} // namespace modelc::onnx_import
