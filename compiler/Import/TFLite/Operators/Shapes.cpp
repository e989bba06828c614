// Operators that rearrange, join, pad or create tensors.
#include "compiler/Builder/Core/Limits.h"
#include "compiler/Import/TFLite/Operators.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace modelc::tflite {
namespace {

using enum ElementType;

/// Moves the first input, or both parts of a complex one.
auto movement(const std::function<Tensor(Node &, const Tensor &)> &move) {
  return [move](Node &n) {
    if (const std::vector<Tensor> *parts = n.getRaw(0).asList())
      return n.builder.list({move(n, (*parts)[0]), move(n, (*parts)[1])});
    return move(n, n.getCodes(0));
  };
}

Tensor buildReshape(Node &n, const Tensor &x) {
  if (n.has(1) && n.getRaw(1).getRank() == 1)
    return reshapeInferring(x, n.getSizes(1));
  Axes extents = toIntegers(n.get<ReshapeOptions>().shape());
  // Old files write the shape of a scalar in this way.
  if (extents == Axes{0})
    extents.clear();
  return reshapeInferring(x, {extents.begin(), extents.end()});
}

Tensor buildSqueeze(Node &n, const Tensor &x) {
  Axes axes = toIntegers(n.get<SqueezeOptions>().axes());
  if (!axes.empty())
    return squeeze(x, axes);
  for (int64_t axis : allAxes(x.getRank())) {
    const Size &extent = x.getExtent(axis);
    if (extent == 1)
      axes.push_back(axis);
    else
      n.builder.require(max(extent - 2, -extent), "an axis of size 1 would change the rank");
  }
  return squeeze(x, axes);
}

Tensor buildTranspose(Node &n, const Tensor &x) {
  Axes order = n.getIntegers(1);
  for (int64_t &axis : order)
    axis = x.resolveAxis(axis);
  return transpose(x, order);
}

std::vector<Tensor> getAllCodes(Node &n) {
  std::vector<Tensor> parts = {n.getCodes(0)};
  for (size_t input = 1; input < n.countInputs(); ++input)
    parts.push_back(n.getCodes(input));
  return parts;
}

Tensor buildConcatenation(Node &n) {
  const auto &options = n.get<ConcatenationOptions>();
  Tensor whole = concat(getAllCodes(n), options.axis());
  if (options.activation() == Activation::NONE)
    return whole;
  return activate(isFloat(whole.getType()) ? whole : toReal(whole, n.getOutputScales()),
                  options.activation());
}

Tensor buildPack(Node &n) {
  int64_t axis = n.get<PackOptions>().axis();
  std::vector<Tensor> parts = getAllCodes(n);
  for (Tensor &part : parts)
    part = unsqueeze(part, {axis});
  return concat(parts, axis);
}

Results buildUnpack(Node &n) {
  int64_t axis = n.get<UnpackOptions>().axis();
  Results parts = split(n.getCodes(0), axis, Shape(n.countOutputs(), 1));
  for (Tensor &part : parts)
    part = squeeze(part, {axis});
  return parts;
}

Results buildSplit(Node &n) {
  Tensor x = n.getCodes(1);
  int64_t axis = n.getInteger(0);
  Size part = floorDiv(x.getExtent(axis), static_cast<int64_t>(n.countOutputs()));
  return split(x, axis, Shape(n.countOutputs(), part));
}

Results buildSplitV(Node &n) {
  Tensor x = n.getCodes(0);
  int64_t axis = n.getInteger(2);
  Shape parts = n.getSizes(1);
  if (auto inferred = llvm::find(parts, Size(-1)); inferred != parts.end()) {
    Size rest = x.getExtent(axis) - 1;
    for (const Size &part : parts)
      rest = rest - part;
    *inferred = rest;
  }
  return split(x, axis, parts);
}

/// A [rank, 2] input as the numbers before and after each axis.
std::pair<Shape, Shape> getPads(Node &n, size_t input) {
  std::pair<Shape, Shape> pads;
  for (auto [position, size] : llvm::enumerate(n.getShape(input)))
    (position % 2 == 0 ? pads.first : pads.second).push_back(size);
  return pads;
}

/// The code of a real zero.
Tensor getFiller(Node &n, const Tensor &x) {
  Scales scales = n.getOutputScales();
  return like(x, scales && !isFloat(x.getType()) ? static_cast<double>(scales.zeros[0]) : 0);
}

Tensor padWith(Node &n, Padding mode) {
  Tensor x = n.getCodes(0);
  auto [before, after] = getPads(n, 1);
  return pad(x, before, after, mode, n.has(2) ? reshape(n.getCodes(2), {}) : getFiller(n, x));
}

/// The block's size and the pads or crops, each for every axis but the first.
struct Blocks {
  Blocks(Node &n, const Tensor &x) : sizes(n.getShape(1)) {
    std::tie(before, after) = getPads(n, 2);
    if (std::ssize(sizes) >= x.getRank() || before.size() != sizes.size() ||
        after.size() != sizes.size())
      refuse("its blocks do not fit an input of shape {0}", toString(x.getShape()));
    for (const Size &size : sizes)
      n.builder.require(size - 1, "a block must not be empty");
    checkLimits(sizes);
  }

  Shape sizes, before, after;
};

Tensor buildSpaceToBatch(Node &n) {
  Tensor x = n.getCodes(0);
  Blocks blocks(n, x);
  Shape before(x.getRank()), after(x.getRank());
  llvm::copy(blocks.before, before.begin() + 1);
  llvm::copy(blocks.after, after.begin() + 1);
  x = pad(x, before, after, Padding::Constant, getFiller(n, x));
  Shape shape = x.getShape(), outer = blocks.sizes;
  outer.push_back(shape[0]);
  shape[0] = countElements(outer);
  for (auto [axis, size] : llvm::enumerate(blocks.sizes)) {
    n.builder.require(-mod(shape[axis + 1], size), "the blocks do not divide the padded input");
    shape[axis + 1] = floorDiv(shape[axis + 1], size);
  }
  checkLimits(shape);
  Indices indices = indicesOf(shape), place = delinearize(indices[0], outer);
  indices[0] = place.back();
  for (auto [axis, size] : llvm::enumerate(blocks.sizes))
    indices[axis + 1] = indices[axis + 1] * size + place[axis];
  return view(x, shape, indices);
}

Tensor buildBatchToSpace(Node &n) {
  Tensor x = n.getCodes(0);
  Blocks blocks(n, x);
  Shape shape = x.getShape();
  Size count = countElements(blocks.sizes);
  n.builder.require(-mod(shape[0], count), "the blocks do not divide the batch");
  shape[0] = floorDiv(shape[0], count);
  for (auto [axis, size] : llvm::enumerate(blocks.sizes)) {
    Size extent = shape[axis + 1] * size - blocks.before[axis] - blocks.after[axis];
    n.builder.require(extent, "the crops remove more than there is");
    shape[axis + 1] = max(extent, 0);
  }
  checkLimits(shape);
  Indices indices = indicesOf(shape), place;
  for (auto [axis, size] : llvm::enumerate(blocks.sizes)) {
    Size uncropped = indices[axis + 1] + blocks.before[axis];
    place.push_back(mod(uncropped, size));
    indices[axis + 1] = floorDiv(uncropped, size);
  }
  indices[0] = linearize(place, blocks.sizes) * shape[0] + indices[0];
  return view(x, shape, indices);
}

Size countRange(Node &n) {
  auto getOnly = [&](size_t input) {
    std::optional<std::vector<Scalar>> known = reshape(n.getRaw(input), {}).getKnown();
    if (!known || !std::holds_alternative<double>(known->front()))
      refuse("a range of floats must be known at compile time");
    return static_cast<float>(std::get<double>(known->front()));
  };
  if (isFloat(n.getRaw(0).getType())) {
    float count = std::ceil((getOnly(1) - getOnly(0)) / getOnly(2));
    if (!(count >= 0 && count < 0x1p31F))
      refuse("the range has no end, or is too long");
    return static_cast<int64_t>(count);
  }
  Shape start = n.getSizes(0), limit = n.getSizes(1);
  int64_t step = n.getInteger(2);
  if (start.size() != 1 || limit.size() != 1 || step == 0)
    refuse("it needs three scalars, and a step that is not zero");
  return max(ceilDiv((limit[0] - start[0]) * (step > 0 ? 1 : -1), std::abs(step)), 0);
}

Tensor buildRange(Node &n) {
  Shape shape = {countRange(n)};
  Tensor steps = n.builder.fromIndices(n[0].getType(), shape, indicesOf(shape)[0]);
  return reshape(n[0], {}) + steps * reshape(n[2], {});
}

Tensor buildReverse(Node &n) {
  Tensor x = n.getCodes(0);
  for (int64_t axis : n.getIntegers(1))
    x = reverse(x, axis);
  return x;
}

/// A complex tensor has the shape of its parts.
const Shape &getInputShape(Node &n) {
  const Tensor &x = n.getRaw(0);
  return (x.asList() ? x.asList()->front() : x).getShape();
}

} // namespace

Operators getShapeOperators() {
  using X = const Tensor &;
  return {
      {"BATCH_TO_SPACE_ND", buildBatchToSpace},
      {"BROADCAST_ARGS",
       [](Node &n) {
         return n.builder.sizes(broadcastShapes(n.builder, n.getShape(0), n.getShape(1)));
       }},
      {"BROADCAST_TO", [](Node &n) { return broadcastTo(n.getCodes(0), n.getShape(1)); }},
      {"CONCATENATION", buildConcatenation},
      {"DEPTH_TO_SPACE",
       [](Node &n) {
         return withChannelsFirst(n.getCodes(0), true, [&](X x) {
           return depthToSpace(x, n.get<DepthToSpaceOptions>().block());
         });
       }},
      {"EXPAND_DIMS", movement([](Node &n, X x) { return unsqueeze(x, {n.getInteger(1)}); })},
      {"FILL", [](Node &n) { return broadcastTo(reshape(n.getCodes(1), {}), n.getShape(0)); }},
      {"MIRROR_PAD",
       [](Node &n) {
         return padWith(n, n.get<MirrorPadOptions>().symmetric() ? Padding::Symmetric
                                                                 : Padding::Reflect);
       }},
      {"PACK", buildPack},
      {"PAD", [](Node &n) { return padWith(n, Padding::Constant); }},
      {"PADV2", [](Node &n) { return padWith(n, Padding::Constant); }},
      {"RANGE", buildRange},
      {"RANK", [](Node &n) { return n.builder.known(Int32, {}, {std::ssize(getInputShape(n))}); }},
      {"RESHAPE", movement(buildReshape)},
      {"REVERSE_V2", buildReverse},
      {"SHAPE", [](Node &n) { return n.builder.sizes(getInputShape(n)); }},
      {"SPACE_TO_BATCH_ND", buildSpaceToBatch},
      {"SPACE_TO_DEPTH",
       [](Node &n) {
         return withChannelsFirst(n.getCodes(0), true, [&](X x) {
           return spaceToDepth(x, n.get<SpaceToDepthOptions>().block());
         });
       }},
      {"SPLIT", buildSplit},
      {"SPLIT_V", buildSplitV},
      {"SQUEEZE", movement(buildSqueeze)},
      {"TILE", [](Node &n) { return tile(n.getCodes(0), n.getShape(1)); }},
      {"TRANSPOSE", movement(buildTranspose)},
      {"UNPACK", buildUnpack},
      {"ZEROS_LIKE",
       [](Node &n) { return n.builder.full(n[0].getType(), n.getRaw(0).getShape(), 0); }},
  };
}

} // namespace modelc::tflite
