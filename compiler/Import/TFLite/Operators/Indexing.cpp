// Operators that read or write chosen elements.
#include "compiler/Builder/Core/Limits.h"
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Builder/Ops/Segments.h"
#include "compiler/Import/TFLite/Operators.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::tflite {
namespace {

using enum ElementType;

Tensor getElement(const Tensor &vector, int64_t position) {
  return castTo(reshape(slice(vector, 0, position, 1), {}), Int32);
}

Tensor buildSlice(Node &n) {
  Tensor x = n.getCodes(0);
  requireShape(n.getRaw(1), {x.getRank()}, "the starts");
  requireShape(n.getRaw(2), {x.getRank()}, "the sizes");
  Shape counts = n.getSizes(2);
  // Starts that are data need no read-back, unless a size depends on them.
  if (!n.getRaw(1).getKnown() && llvm::all_of(counts, isNonNegative)) {
    std::vector<Position> positions;
    for (int64_t axis : allAxes(x.getRank()))
      positions.push_back(
          {axis, countAlong(n.builder, counts, axis) + getElement(n.getRaw(1), axis)});
    return gather(x, counts, indicesOf(counts), positions);
  }
  Shape starts = n.getShape(1);
  for (int64_t axis : allAxes(x.getRank())) {
    Size rest = x.getExtent(axis) - starts[axis], count = counts[axis] == -1 ? rest : counts[axis];
    n.builder.require(min(count, rest - count), "the slice reaches outside the input");
    x = slice(x, axis, starts[axis], max(count, 0));
  }
  return x;
}

Tensor buildStridedSlice(Node &n) {
  const auto &options = n.get<StridedSliceOptions>();
  Tensor x = n.getCodes(0);
  Axes steps = n.getIntegers(3);
  constexpr size_t kMaskBits = 31;
  if (steps.size() > kMaskBits)
    refuse("it has {0} strides", steps.size());
  requireShape(n.getRaw(1), {std::ssize(steps)}, "the starts");
  requireShape(n.getRaw(2), {std::ssize(steps)}, "the ends");
  std::optional<Shape> starts, ends;
  int64_t axis = 0;
  for (int64_t i : allAxes(steps.size())) {
    auto has = [&](int32_t mask, int64_t bit) { return (mask >> bit & 1) != 0; };
    if (has(options.ellipsis_mask(), i)) {
      axis = x.getRank();
      for (int64_t later = i + 1; later < std::ssize(steps); ++later)
        axis -= has(options.new_axis_mask(), later) ? 0 : 1;
      if (axis < 0)
        refuse("it has more strides than the input has axes");
    } else if (has(options.new_axis_mask(), i)) {
      x = unsqueeze(x, {axis++});
    } else if (has(options.shrink_mask(), i)) {
      x = take(x,
               has(options.begin_mask(), i) ? n.builder.full(Int32, {}, 0)
                                            : getElement(n.getRaw(1), i),
               axis);
    } else {
      auto getBound = [&](std::optional<Shape> &bounds, size_t input) {
        if (!bounds)
          bounds = n.getSizes(input);
        return (*bounds)[i];
      };
      Size first = steps[i] > 0 ? 0 : INT32_MAX, last = steps[i] > 0 ? INT32_MAX : INT32_MIN;
      Size from = has(options.begin_mask(), i) ? first : getBound(starts, 1);
      Size to =
          has(options.end_mask(), i) ? last : getBound(ends, 2) + (options.offset() ? from : 0);
      x = sliceBetween(x, axis++, from, to, steps[i]);
    }
  }
  return x;
}

Tensor buildGather(Node &n) {
  const auto &options = n.get<GatherOptions>();
  Tensor x = n.getCodes(0), positions = n.getRaw(1);
  int64_t axis = x.resolveAxis(options.axis()), shared = options.batch_axes();
  shared += shared < 0 ? positions.getRank() : 0;
  if (shared == 0)
    return take(x, positions, axis);
  if (shared < 0 || shared > axis || shared > positions.getRank())
    refuse("{0} batch axes do not fit its inputs", options.batch_axes());
  for (int64_t other : allAxes(shared))
    n.builder.requireEqual(x.getExtent(other), positions.getExtent(other), "the batches differ");
  Shape shape = pick(x.getShape(), allAxes(axis));
  llvm::append_range(shape, llvm::drop_begin(positions.getShape(), shared));
  int64_t after = std::ssize(shape);
  llvm::append_range(shape, llvm::drop_begin(x.getShape(), axis + 1));
  checkLimits(shape);
  Indices all = indicesOf(shape), at = pick(all, allAxes(shared)),
          indices = pick(all, allAxes(axis));
  at.insert(at.end(), all.begin() + axis, all.begin() + after);
  indices.emplace_back();
  llvm::append_range(indices, llvm::drop_begin(all, after));
  return gather(x, shape, indices, {{axis, view(positions, shape, at)}});
}

Tensor buildOneHot(Node &n) {
  Tensor positions = castTo(unsqueeze(n.getRaw(0), {n.get<OneHotOptions>().axis()}), Int64);
  int64_t axis = positions.resolveAxis(n.get<OneHotOptions>().axis());
  Shape shape = positions.getShape(), depth = n.getShape(1);
  if (depth.size() != 1)
    refuse("the depth must be a scalar");
  shape[axis] = depth[0];
  return where(equal(positions, castTo(countAlong(n.builder, shape, axis), Int64)),
               reshape(n.getCodes(2), {}), reshape(n.getCodes(3), {}));
}

/// The row-major offsets of the tuples on the last axis. One outside `shape` fails the run.
Tensor toOffsets(const Tensor &tuples, const Shape &shape) {
  Builder &builder = tuples.getBuilder();
  checkLimits(shape);
  Tensor all = builder.fromIndices(Int32, shape, linearize(indicesOf(shape), shape));
  return flatten(takeTuples(all, tuples, 0));
}

/// Row `r` of the result combines the rows of `updates` whose entry in `rows` is `r`.
Tensor collectRows(Reduction kind, const Tensor &rows, const Tensor &updates, const Shape &shape,
                   size_t indexedAxes, double neutral) {
  checkLimits(shape);
  Size height = countElements(std::span(shape).first(indexedAxes)), count = rows.getExtent(0);
  Size width = countElements(std::span(shape).subspan(indexedAxes));
  Tensor table = rows.getBuilder().full(updates.getType(), {height, width}, neutral);
  return reshape(combineRows(kind, table, castTo(rows, Int32), reshape(updates, {count, width})),
                 shape);
}

Tensor buildScatterNd(Node &n) {
  Shape shape = n.getShape(2);
  int64_t depth = n.getRaw(0).getExtent(-1).asConstant().value_or(0);
  if (depth < 1 || depth > std::ssize(shape))
    refuse("its indices do not fit the shape {0}", toString(shape));
  return collectRows(Reduction::Sum, toOffsets(n.getRaw(0), pick(shape, allAxes(depth))), n[1],
                     shape, depth, 0);
}

/// A segment with no element gets the neutral value, of which TFLite takes the finite kind.
auto segments(Reduction kind) {
  return [kind](Node &n) {
    Tensor x = n[0];
    Shape shape = n.getShape(2);
    if (shape.size() != 1 || n.getRaw(1).getRank() > x.getRank())
      refuse("its segments do not fit an input of shape {0}", toString(x.getShape()));
    llvm::append_range(shape, llvm::drop_begin(x.getShape(), n.getRaw(1).getRank()));
    bool isReal = isFloat(x.getType());
    double largest = isReal ? std::numeric_limits<float>::max() : double{INT32_MAX};
    double neutral = kind == Reduction::Min   ? largest
                     : kind == Reduction::Max ? -largest - (isReal ? 0 : 1)
                     : kind == Reduction::Sum ? 0
                                              : 1;
    return collectRows(kind, flatten(n.getRaw(1)), x, shape, 1, neutral);
  };
}

Tensor buildSparseToDense(Node &n) {
  Shape shape = n.getShape(1);
  Tensor tuples = n.getRaw(0).getRank() == 2 ? n.getRaw(0) : unsqueeze(flatten(n.getRaw(0)), {1});
  Tensor rows = toOffsets(tuples, shape);
  Tensor table = broadcastTo(reshape(n.getCodes(3), {}), {countElements(shape), 1});
  Tensor updates = unsqueeze(broadcastTo(n.getCodes(2), rows.getShape()), {1});
  return reshape(replaceRows(table, rows, updates), shape);
}

/// The starts are moved as far as it takes for the update to fit.
Tensor buildUpdateSlice(Node &n) {
  Tensor x = n.getCodes(0), update = n.getCodes(1);
  const Shape &shape = x.getShape();
  requireShape(n.getRaw(2), {x.getRank()}, "the starts");
  if (update.getRank() != x.getRank())
    refuse("an update of shape {0} does not fit {1}", toString(update.getShape()), toString(shape));
  Tensor inside = n.builder.full(Bool, {}, 1);
  std::vector<Position> positions;
  for (int64_t axis : allAxes(x.getRank())) {
    const Size &count = update.getExtent(axis);
    n.builder.require(shape[axis] - count, "the update is larger than the input");
    if (count == shape[axis])
      continue;
    Tensor start = getElement(n.getRaw(2), axis);
    start = minimum(relu(start), n.builder.known(Int32, {}, {shape[axis] - count}));
    Tensor at = countAlong(n.builder, shape, axis) - start;
    inside = inside & (at >= 0) & (at < n.builder.known(Int32, {}, {count}));
    positions.push_back({axis, where(inside, at, like(at, 0))});
  }
  if (positions.empty() || countElements(update.getShape()) == 0)
    return positions.empty() ? update : x;
  return where(inside, gather(update, shape, indicesOf(shape), positions, OutOfRange::Impossible),
               x);
}

Tensor setDiagonal(const Tensor &matrices, const Tensor &diagonal) {
  Builder &builder = matrices.getBuilder();
  const Shape &shape = matrices.getShape();
  Tensor onDiagonal = equal(countAlong(builder, shape, -2), countAlong(builder, shape, -1));
  Shape expected(shape.begin(), shape.end() - 1);
  expected.back() = min(expected.back(), shape.back());
  requireShape(diagonal, expected, "the diagonal");
  Indices indices = indicesOf(shape);
  indices.pop_back();
  return where(onDiagonal, view(diagonal, shape, indices, 0), matrices);
}

Tensor buildMatrixDiag(Node &n) {
  Tensor diagonal = n[0];
  Shape shape = diagonal.getShape();
  shape.push_back(diagonal.getExtent(-1));
  return setDiagonal(n.builder.full(diagonal.getType(), shape, 0), diagonal);
}

Tensor buildWhere(Node &n) {
  Tensor offsets = findTrue(flatten(castTo(n.getRaw(0), Bool)));
  return transpose(toCoordinates(offsets, n.getRaw(0).getShape()), {1, 0});
}

} // namespace

Operators getIndexingOperators() {
  return {
      {"DYNAMIC_UPDATE_SLICE", buildUpdateSlice},
      {"EMBEDDING_LOOKUP", [](Node &n) { return take(n.getCodes(1), n.getRaw(0), 0); }},
      {"GATHER", buildGather},
      {"GATHER_ND", [](Node &n) { return takeTuples(n.getCodes(0), n.getRaw(1), 0); }},
      {"MATRIX_DIAG", buildMatrixDiag},
      {"MATRIX_SET_DIAG", [](Node &n) { return setDiagonal(n.getCodes(0), n.getCodes(1)); }},
      {"ONE_HOT", buildOneHot},
      {"REVERSE_SEQUENCE",
       [](Node &n) {
         const auto &o = n.get<ReverseSequenceOptions>();
         return reverseSequences(n.getCodes(0), n.getRaw(1), o.batch_axis(), o.time_axis());
       }},
      {"SCATTER_ND", buildScatterNd},
      {"SLICE", buildSlice},
      {"SPARSE_TO_DENSE", buildSparseToDense},
      {"STRIDED_SLICE", buildStridedSlice},
      {"UNSORTED_SEGMENT_MAX", segments(Reduction::Max)},
      {"UNSORTED_SEGMENT_MIN", segments(Reduction::Min)},
      {"UNSORTED_SEGMENT_PROD", segments(Reduction::Product)},
      {"UNSORTED_SEGMENT_SUM", segments(Reduction::Sum)},
      {"WHERE", buildWhere},
  };
}

} // namespace modelc::tflite
