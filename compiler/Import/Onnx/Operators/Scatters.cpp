// Operators that write some elements of a tensor.
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Builder/Ops/Segments.h"
#include "compiler/Import/Onnx/Operators.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::onnx_import {
namespace {

using enum ElementType;

/// As int32 counted from the start. One that is out of range fails the run.
Tensor resolve(const Tensor &positions, const Size &extent) {
  return take(countAlong(positions.getBuilder(), {extent}, 0), positions, 0);
}

Tensor toScalar(Node &n, const Size &size) { return n.builder.known(Int32, {}, {size}); }

std::optional<Reduction> getReduction(Node &n) {
  std::string name = n.getChoice("reduction", {"none", "add", "mul", "min", "max"});
  if (name == "none")
    return std::nullopt;
  return name == "add"   ? Reduction::Sum
         : name == "mul" ? Reduction::Product
         : name == "min" ? Reduction::Min
                         : Reduction::Max;
}

/// The row-major offsets in a tensor of `shape` that `positions` name along `axis`.
Tensor toOffsets(const Tensor &positions, const Shape &shape, int64_t axis) {
  Builder &builder = positions.getBuilder();
  Indices rest = indicesOf(positions.getShape());
  rest[axis] = 0;
  Size stride = countElements(std::span(shape).subspan(axis + 1));
  return positions * builder.known(Int32, {}, {stride}) +
         builder.fromIndices(Int32, positions.getShape(), linearize(rest, shape));
}

/// Axes along which the indices repeat, as a graph network's do along its features, become the
/// columns of whole rows. That leaves fewer indices to sort.
Tensor combineElements(Reduction kind, const Tensor &data, Tensor indices, const Tensor &updates,
                       int64_t axis) {
  Axes order, columns = findRepeatingAxes(indices);
  std::erase_if(columns, [&](int64_t other) {
    return other == axis || indices.getExtent(other) != data.getExtent(other) ||
           data.getExtent(other).getBounds().min < 1;
  });
  for (int64_t other : allAxes(data.getRank()))
    if (llvm::is_contained(columns, other))
      indices = slice(indices, other, 0, 1);
    else
      order.push_back(other);
  Shape rowShape = data.getShape();
  place(rowShape, columns, Shape(columns.size(), 1));
  Size count = countElements(indices.getShape()),
       width = countElements(pick(data.getShape(), columns));
  Tensor rows = toOffsets(resolve(indices, data.getExtent(axis)), rowShape, axis);
  llvm::append_range(order, columns);
  Tensor table =
      combineRows(kind, reshape(transpose(data, order), {countElements(rowShape), width}),
                  reshape(rows, {count}), reshape(transpose(updates, order), {count, width}));
  return transpose(reshape(table, pick(data.getShape(), order)), invertPermutation(order));
}

Tensor replaceElements(const Tensor &data, const Tensor &offsets, const Tensor &updates) {
  Size count = countElements(offsets.getShape());
  return reshape(replaceRows(reshape(data, {countElements(data.getShape()), 1}),
                             reshape(offsets, {count}), reshape(updates, {count, 1})),
                 data.getShape());
}

Tensor buildScatterElements(Node &n) {
  Tensor data = n[0];
  int64_t axis = data.resolveAxis(n.getInt("axis", 0));
  const Shape shape = n[1].getShape();
  std::string mismatch =
      "indices of shape " + toString(shape) + " do not fit " + toString(data.getShape());
  if (n[1].getRank() != data.getRank())
    throw Refusal(mismatch);
  for (int64_t other : allAxes(data.getRank()))
    if (other != axis)
      n.builder.require(data.getExtent(other) - shape[other], mismatch);
  Tensor updates = broadcastTo(n[2], shape);
  std::optional<Reduction> kind = getReduction(n);
  if (kind && !prefersScanning(countElements(data.getShape()), shape[axis]))
    return combineElements(*kind, data, n[1], updates, axis);
  Tensor positions = resolve(n[1], data.getExtent(axis));
  if (!kind)
    return replaceElements(data, toOffsets(positions, data.getShape(), axis), updates);
  Shape pairs = data.getShape();
  pairs.push_back(shape[axis]);
  Indices all = indicesOf(pairs), source(all.begin(), all.end() - 1);
  source[axis] = all.back();
  Tensor applies = equal(view(positions, pairs, source, -1), countAlong(n.builder, pairs, axis));
  return combineWhere(*kind, data, applies, view(updates, pairs, source, 0));
}

Tensor buildScatterND(Node &n) {
  Tensor data = n[0], tuples = n[1];
  int64_t depth = tuples.getExtent(-1).asConstant().value_or(0);
  if (depth < 1 || depth > data.getRank())
    refuse("indices of shape {0} do not fit {1}", toString(tuples.getShape()),
           toString(data.getShape()));
  Size count = countElements(pick(tuples.getShape(), allAxes(tuples.getRank() - 1)));
  Size height = countElements(std::span(data.getShape()).first(depth));
  Size width = countElements(std::span(data.getShape()).subspan(depth));
  Tensor rows = n.builder.full(Int32, {count}, 0);
  for (int64_t axis : allAxes(depth))
    rows = rows * toScalar(n, data.getExtent(axis)) +
           resolve(reshape(slice(tuples, -1, axis, 1), {count}), data.getExtent(axis));
  Tensor table = reshape(data, {height, width}), updates = reshape(n[2], {count, width});
  std::optional<Reduction> kind = getReduction(n);
  return reshape(kind ? combineRows(*kind, table, rows, updates)
                      : replaceRows(table, rows, updates),
                 data.getShape());
}

Tensor buildMaxUnpool(Node &n) {
  Axes kernel = n.getInts("kernel_shape");
  size_t count = kernel.size();
  Axes strides = n.getInts("strides", Axes(count, 1)), pads = n.getInts("pads", Axes(2 * count));
  Shape shape = n[0].getShape();
  if (shape.size() != count + 2 || strides.size() != count || pads.size() != 2 * count)
    refuse("its attributes do not fit an input of shape {0}", toString(shape));
  for (size_t i = 0; i < count; ++i)
    shape[i + 2] = max((shape[i + 2] - 1) * strides[i] + kernel[i] - pads[i] - pads[count + i], 0);
  Tensor result = replaceElements(n.builder.full(n[0].getType(), shape, 0),
                                  resolve(n[1], countElements(shape)), n[0]);
  Shape wanted = n.hasInput(2) ? n.getShape(2) : shape;
  if (wanted.size() != shape.size())
    refuse("the output shape {0} does not fit the input", toString(wanted));
  return view(result, wanted, indicesOf(wanted), 0);
}

Tensor buildTensorScatter(Node &n) {
  Tensor cache = n[0], update = n[1];
  int64_t axis = cache.resolveAxis(n.getInt("axis", -2));
  Shape shape = cache.getShape();
  shape[axis] = update.getExtent(axis);
  update = broadcastTo(update, shape);
  Tensor position = countAlong(n.builder, cache.getShape(), axis),
         capacity = toScalar(n, cache.getExtent(axis));
  if (n.hasInput(2))
    position = position - alongAxis(castTo(n[2], Int32), cache.getShape(), 0);
  if (n.getChoice("mode", {"linear", "circular"}) == "circular")
    position = (position % capacity + capacity) % capacity;
  Tensor written = (position >= 0) & (position < toScalar(n, shape[axis]));
  return where(written,
               gather(update, cache.getShape(), indicesOf(cache.getShape()), {{axis, position}},
                      OutOfRange::Impossible),
               cache);
}

} // namespace

Operators getScatterOperators() {
  return {
      {"MaxUnpool", 9, buildMaxUnpool},
      {"Scatter", 9, buildScatterElements},
      {"ScatterElements", 11, buildScatterElements},
      {"ScatterND", 11, buildScatterND},
      {"TensorScatter", 24, buildTensorScatter},
  };
}

} // namespace modelc::onnx_import
