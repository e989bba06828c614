// Layers that only move elements.
#include "compiler/Import/Caffe/Layer.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::caffe {
namespace {

/// `oldKey` is the axis's name in old files.
int64_t getAxis(const Field &parameters, const char *oldKey) {
  return parameters.getInteger("axis", parameters.getInteger(oldKey, 1));
}

Results buildSlice(Layer &layer) {
  const Field &parameters = layer.get("slice_param");
  int64_t axis = getAxis(parameters, "slice_dim");
  const Size &extent = layer[0].getExtent(axis);
  Axes points = parameters.getIntegers("slice_point");
  if (points.empty())
    return split(layer[0], axis,
                 Shape(layer.tops, floorDiv(extent, static_cast<int64_t>(layer.tops))));
  Shape parts;
  int64_t start = 0;
  for (int64_t point : points)
    parts.emplace_back(point - std::exchange(start, point));
  parts.push_back(extent - start);
  return split(layer[0], axis, parts);
}

/// The shape of `x`, with `middle` in place of the axes in [first, end).
Shape replaceAxes(const Tensor &x, int64_t first, int64_t end, const Shape &middle) {
  Shape shape = getExtents(x, 0, first);
  llvm::append_range(shape, middle);
  llvm::append_range(shape, getExtents(x, end, x.getRank()));
  return shape;
}

Tensor buildFlatten(Layer &layer) {
  const Field &parameters = layer.get("flatten_param");
  const Tensor &x = layer[0];
  int64_t first = x.resolveAxis(parameters.getInteger("axis", 1));
  int64_t end = x.resolveAxis(parameters.getInteger("end_axis", -1)) + 1;
  return reshape(x, replaceAxes(x, first, end, {countElements(getExtents(x, first, end))}));
}

Tensor buildReshape(Layer &layer) {
  const Field &parameters = layer.get("reshape_param");
  const Tensor &x = layer[0];
  int64_t first = parameters.getInteger("axis", 0), count = parameters.getInteger("num_axes", -1);
  first += first < 0 ? x.getRank() + 1 : 0;
  Shape middle;
  // A zero copies the input's extent.
  for (int64_t extent : parameters.getMessage("shape").getIntegers("dim"))
    middle.push_back(extent == 0 ? x.getExtent(first + std::ssize(middle)) : extent);
  return reshapeInferring(x,
                          replaceAxes(x, first, count == -1 ? x.getRank() : first + count, middle));
}

Tensor buildCrop(Layer &layer) {
  const Field &parameters = layer.get("crop_param");
  Tensor x = layer[0];
  Axes axes = getAxesFrom(x, x.resolveAxis(parameters.getInteger("axis", 2)));
  Axes offsets = parameters.getIntegers("offset");
  if (offsets.size() <= 1)
    offsets.assign(axes.size(), offsets.empty() ? 0 : offsets[0]);
  if (offsets.size() != axes.size() || layer[1].getRank() != x.getRank())
    refuse("its offsets or its second bottom do not fit an input of shape {0}",
           toString(x.getShape()));
  for (auto [axis, offset] : llvm::zip(axes, offsets)) {
    const Size &count = layer[1].getExtent(axis);
    layer.builder.require(min(offset, x.getExtent(axis) - offset - count),
                          "the crop reaches outside the input");
    x = slice(x, axis, offset, count);
  }
  return x;
}

Tensor buildTile(Layer &layer) {
  const Field &parameters = layer.get("tile_param");
  Shape repeats(layer[0].getRank(), 1);
  repeats[layer[0].resolveAxis(parameters.getInteger("axis", 1))] = parameters.getInteger("tiles");
  return tile(layer[0], repeats);
}

/// The axes that are not named follow, in their order.
Tensor buildPermute(Layer &layer) {
  Axes order = layer.get("permute_param").getIntegers("order");
  for (int64_t axis : allAxes(layer[0].getRank()))
    if (!llvm::is_contained(order, axis))
      order.push_back(axis);
  return transpose(layer[0], order);
}

Tensor buildShuffle(Layer &layer) {
  const Tensor &x = layer[0];
  int64_t groups = layer.get("shuffle_channel_param").getInteger("group", 1);
  Tensor grouped = reshapeInferring(x, replaceAxes(x, 1, 2, {groups, -1}));
  Axes order = allAxes(grouped.getRank());
  std::swap(order[1], order[2]);
  return reshape(transpose(grouped, order), x.getShape());
}

} // namespace

Handlers getShapeHandlers() {
  return {
      {"Concat",
       [](Layer &layer) {
         int64_t axis = layer[0].resolveAxis(getAxis(layer.get("concat_param"), "concat_dim"));
         return concat(layer.bottoms, axis);
       }},
      {"Crop", buildCrop},
      {"Flatten", buildFlatten},
      {"Permute", buildPermute},
      {"Reshape", buildReshape},
      {"ShuffleChannel", buildShuffle},
      // It only keeps its bottoms from being outputs.
      {"Silence", [](Layer &) { return Results(); }},
      {"Slice", buildSlice},
      {"Split", [](Layer &layer) { return Results(layer.tops, layer[0]); }},
      {"Tile", buildTile},
  };
}

} // namespace modelc::caffe
