// Operators that write some elements of a tensor.
#include "compiler/Builder/Ops/Ordering.h"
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

/// Every element looks through the updates along their last axis, which no device needs atomics for
/// and which gives the same bits in every run.
Tensor combine(Reduction kind, const Tensor &data, const Tensor &applies, const Tensor &updates) {
  Tensor neutral = kind == Reduction::Sum       ? like(data, 0)
                   : kind == Reduction::Product ? like(data, 1)
                                                : unsqueeze(data, {-1});
  Tensor all = reduceWindow(kind, where(applies, updates, neutral), 1);
  if (data.getType() == Bool)
    return kind == Reduction::Sum || kind == Reduction::Max ? data | all : data & all;
  return kind == Reduction::Sum       ? data + all
         : kind == Reduction::Product ? data * all
         : kind == Reduction::Min     ? minimum(data, all)
                                      : maximum(data, all);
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
  Tensor positions = resolve(n[1], data.getExtent(axis)), updates = broadcastTo(n[2], shape);

  if (std::optional<Reduction> kind = getReduction(n)) {
    Shape pairs = data.getShape();
    pairs.push_back(shape[axis]);
    Indices all = indicesOf(pairs), source(all.begin(), all.end() - 1);
    source[axis] = all.back();
    Tensor applies = equal(view(positions, pairs, source, -1), countAlong(n.builder, pairs, axis));
    return combine(*kind, data, applies, view(updates, pairs, source, 0));
  }
  Indices rest = indicesOf(shape);
  rest[axis] = 0;
  Size stride = countElements(std::span(data.getShape()).subspan(axis + 1));
  return replaceElements(data,
                         positions * toScalar(n, stride) +
                             n.builder.fromIndices(Int32, shape, linearize(rest, data.getShape())),
                         updates);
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
  if (!kind)
    return reshape(replaceRows(table, rows, updates), data.getShape());
  Shape pairs = {height, width, count};
  Tensor applies = equal(broadcastTo(rows, pairs), countAlong(n.builder, pairs, 0));
  return reshape(combine(*kind, table, applies, transpose(updates, {1, 0})), data.getShape());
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
