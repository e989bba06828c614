#include "compiler/Builder/Ops/Ordering.h"

#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Numerics/Floats.h"
#include "compiler/Builder/Ops/Indexing.h"
#include "compiler/Builder/Ops/Sorting.h"

#include <cmath>

namespace modelc {
namespace {

using enum ElementType;

/// How many neighbours one pass of `accumulate` combines.
constexpr int64_t kRadix = 16;
/// An axis of up to this length is not searched in chunks.
constexpr int64_t kMaxWholeLength = 256;
/// An axis is searched in chunks if it is this many times the count.
constexpr int64_t kMinRatio = 4;
/// Comparing all pairs is quicker than a radix sort if the axis is short, or the pairs are few.
constexpr int64_t kMaxCountedLength = 512, kMaxCountedPairs = 1 << 23;
/// One workgroup suppresses a list, and cannot be interrupted. This many tests take it some tens of
/// milliseconds, far from the two seconds after which a GPU is reset. More go in several launches.
constexpr int64_t kMaxOverlapTests = 1 << 23, kMaxBlindLaunches = 8;

Shape withLast(Shape shape, const Shape &last) {
  shape.pop_back();
  shape.insert(shape.end(), last.begin(), last.end());
  return shape;
}

/// An element's place in the order is the number of elements that come before it.
Tensor findSmallestByCounting(const Tensor &keys, const Size &count) {
  Builder &builder = keys.getBuilder();
  const Shape &shape = keys.getShape();
  Tensor own = unsqueeze(keys, {-1}), other = unsqueeze(keys, {-2});
  Tensor position = countAlong(builder, {shape.back()}, 0);
  Shape pairs = withLast(shape, {shape.back(), shape.back()});
  Tensor theirs = countAlong(builder, pairs, -1), mine = countAlong(builder, pairs, -2);
  // Searches of one length would share `theirs < mine`, which would then be stored for all pairs.
  // The first release's tuning files name the dispatches of that form.
  Tensor isBefore;
  if (builder.getGraph().isGenerous) {
    isBefore = (other < own) | (where(equal(other, own), theirs, mine) < mine);
  } else {
    Tensor isEarlier = theirs < mine;
    isBefore = (other < own) | (equal(other, own) & isEarlier);
  }
  Tensor place = squeeze(reduce(Reduction::Sum, castTo(isBefore, Int32), {-1}), {-1});
  Shape result = withLast(shape, {count});
  Indices rowStart = indicesOf(shape);
  rowStart.back() = 0;
  Tensor offsets = where(place < builder.known(Int32, {}, {count}),
                         place + builder.fromIndices(Int32, shape, linearize(rowStart, result)),
                         like(place, -1));
  return reshape(scatter(broadcastTo(position, shape), offsets, countElements(result)), result);
}

/// The smallest keys lie in the `count` chunks with the smallest minima, so only those are
/// searched. The chunks keep their order, which decides ties.
Tensor findSmallest(const Tensor &keys, const Size &count) {
  Builder &builder = keys.getBuilder();
  const Size &length = keys.getExtent(-1);
  int64_t ratio = length.getMax() / std::max<int64_t>(count.getMax(), 1);
  if (length.getMax() <= kMaxWholeLength || ratio < kMinRatio)
    return findSmallestByCounting(keys, count);
  auto width = static_cast<int64_t>(llvm::bit_floor(static_cast<uint64_t>(std::sqrt(ratio))));
  Shape chunks = withLast(keys.getShape(), {max(ceilDiv(length, width), count), width});
  Indices all = indicesOf(chunks), indices(all.begin(), all.end() - 1);
  indices.back() = indices.back() * width + all.back();
  // The filler ties with the largest key at worst, and then loses for coming last.
  double filler = keys.getType() == Int32 ? INT32_MAX : 0x1p63;
  Tensor minima = reduceWindow(Reduction::Min, view(keys, chunks, indices, filler), 1);
  Tensor chosen = findSmallest(minima, count);
  chosen = takeAlongLast(chosen, findSmallestByCounting(chosen, count));
  Tensor positions = reshape(unsqueeze(chosen, {-1}) * static_cast<double>(width) +
                                 countAlong(builder, {width}, 0),
                             withLast(keys.getShape(), {count * width}));
  Tensor last = builder.known(Int32, {}, {length - 1});
  Tensor candidates =
      where(positions <= last, takeAlongLast(keys, minimum(positions, last)), like(keys, filler));
  return takeAlongLast(positions, findSmallest(candidates, count));
}

struct Suppressed {
  /// The positions of the boxes that were taken, and the keys of those that are left.
  Tensor taken, left;
};

Suppressed suppressOnce(const Tensor &keys, const Tensor &edges, const Tensor &threshold,
                        const Tensor &limit, const Size &width) {
  Builder &builder = keys.getBuilder();
  Shape shape = {keys.getExtent(0), width};
  checkLimits(shape);
  auto operands = llvm::map_to_vector(Tensors{keys, edges, threshold, limit}, materialize);
  GraphState &graph = builder.getGraph();
  mlir::Type types[] = {getTensorType(shape, graph.ops.getI32Type()), operands[0].getType()};
  auto op = graph::SuppressOp::create(graph.ops, graph.location, types, operands);
  return {wrap(builder, Int32, op.getTaken()), wrap(builder, Int32, op.getLeft())};
}

} // namespace

Tensor countAlong(Builder &builder, const Shape &shape, int64_t axis) {
  return builder.fromIndices(Int32, shape, indicesOf(shape)[resolveAxis(axis, std::ssize(shape))]);
}

Tensor accumulate(Reduction kind, const Tensor &x, int64_t axis) {
  axis = x.resolveAxis(axis);
  Tensor result = x;
  int64_t length = x.getExtent(axis).getMax();
  // After each pass an element covers kRadix times as many of those before it.
  for (int64_t covered = 1; covered < length; covered *= kRadix) {
    Shape shape = x.getShape();
    shape.emplace_back(std::min(kRadix, (length + covered - 1) / covered));
    Indices all = indicesOf(shape), indices(all.begin(), all.end() - 1);
    indices[axis] = indices[axis] - (shape.back() - 1 - all.back()) * covered;
    result = reduceWindow(kind, view(result, shape, indices, kind == Reduction::Sum ? 0 : 1), 1);
  }
  return result;
}

Tensor accumulate(Reduction kind, const Tensor &x, int64_t axis, bool exclusive, bool backward) {
  axis = x.resolveAxis(axis);
  auto orient = [&](const Tensor &t) { return backward ? reverse(t, axis) : t; };
  Indices earlier = indicesOf(x.getShape());
  earlier[axis] = earlier[axis] - (exclusive ? 1 : 0);
  return orient(accumulate(
      kind, view(orient(x), x.getShape(), earlier, kind == Reduction::Sum ? 0 : 1), axis));
}

Tensor findTrue(const Tensor &mask) {
  const Size &length = mask.getExtent(0);
  Tensor ones = castTo(mask, Int32);
  Size count = readSize(reduce(Reduction::Sum, ones, {0}), "count", length.getMax());
  Tensor places = where(mask, accumulate(Reduction::Sum, ones, 0) - 1, like(ones, -1));
  return scatter(countAlong(mask.getBuilder(), {length}, 0), places, count);
}

Tensor toSortKeys(const Tensor &x) {
  ElementType type = x.getType();
  if (type == UInt32 || type == UInt64) {
    Tensor top = shiftLeft(like(x, 1), like(x, getBitWidth(type) - 1));
    return relabel(x ^ top, type == UInt32 ? Int32 : Int64);
  }
  if (!isFloat(type))
    return castTo(x, type == Int64 ? Int64 : Int32);
  Tensor magnitude = getMagnitudeBits(x);
  return where(x < 0, -magnitude, minimum(magnitude, getMagnitudeBits(like(x, INFINITY)) + 1));
}

Tensor findTop(const Tensor &x, const Size &count, bool largest) {
  Tensor keys = toSortKeys(x);
  keys = largest ? ~keys : keys;
  int64_t lists = countElements(withLast(keys.getShape(), {})).getMax();
  // The most elements that the search compares in pairs.
  int64_t paired = std::min(keys.getExtent(-1).getMax(), kMinRatio * count.getMax());
  // The first release's tuning files name the dispatches of the search.
  if (paired <= kMaxCountedLength || lists <= kMaxCountedPairs / paired / paired ||
      !x.getBuilder().getGraph().isGenerous)
    return findSmallest(keys, count);
  return slice(findOrder(keys), -1, 0, count);
}

std::pair<Tensor, Tensor> findTopExcept(const Tensor &keys, const Tensor &isExcluded,
                                        const Size &count) {
  Tensor none = like(keys, INT32_MIN), left = where(isExcluded, none, keys);
  Tensor top = findTop(left, count, /*largest=*/true);
  // The search reads the complement, so only that need be stored. The first release stored both.
  return {top, keys.getBuilder().getGraph().isGenerous ? takeAlongLast(~left, top) < ~none
                                                       : takeAlongLast(left, top) > none};
}

Tensor suppressOverlaps(const Tensor &keys, const Tensor &edges, const Tensor &threshold,
                        const Tensor &limit) {
  Builder &builder = keys.getBuilder();
  if (keys.getType() != Int32)
    refuse("the scores may have at most 32 bits");
  const Size &boxes = keys.getExtent(1);
  Tensor wide = castTo(reshape(limit, {}), Int64);
  Tensor most = maximum(minimum(wide, builder.known(Int64, {}, {boxes})), like(wide, 0));
  std::optional<std::vector<Scalar>> known = most.getKnown();
  Size width = known ? std::get<Size>(known->front()) : boxes;
  Tensor corners = castTo(edges, Float32), bound = castTo(threshold, Float32);
  most = castTo(most, Int32);
  int64_t rounds = std::max<int64_t>(kMaxOverlapTests / std::max<int64_t>(boxes.getMax(), 1), 1);
  if (width.getMax() <= rounds)
    return suppressOnce(keys, corners, bound, most, width).taken;

  Shape shape = {keys.getExtent(0), width};
  Tensor column = countAlong(builder, shape, 1);
  auto takeMore = [&](const Tensor &trip, const Tensors &carried) {
    Tensor done = castTo(trip, Int32) * static_cast<double>(rounds);
    auto [taken, left] = suppressOnce(carried[1], corners, bound, most - done, rounds);
    Indices at = indicesOf(shape);
    Tensor all = where(column >= done, view(taken, shape, {at[0], mod(at[1], rounds)}), carried[0]);
    Tensor best = reduce(Reduction::Max, slice(taken, 1, rounds - 1, 1), {0});
    // Waiting to learn that no box is left costs more than a few launches that find none.
    bool isFew = width.isConstant() && width.getMax() <= rounds * kMaxBlindLaunches;
    return Trip{{where(column < done + static_cast<double>(rounds), all, like(all, -1)), left},
                {},
                isFew ? Tensor() : best >= 0};
  };
  Loop loop{.limit = builder.known(Int64, {}, {ceilDiv(width, rounds)}),
            .initial = {builder.full(Int32, shape, -1), keys}};
  return repeat(builder, loop, takeMore).carried[0];
}

Tensor replaceRows(const Tensor &table, const Tensor &rows, const Tensor &updates) {
  const Size &count = rows.getExtent(0);
  if (count == 0)
    return table;
  Tensor source = findLastPositions(rows, table.getExtent(0));
  // The filler gives the rows that stay something to read, even when there is no update.
  Shape padded = {max(count, 1), table.getExtent(1)};
  Tensor filled = view(updates, padded, indicesOf(padded), 0);
  return where(unsqueeze(source >= 0, {1}),
               take(filled, maximum(source, like(source, 0)), 0, OutOfRange::Impossible), table);
}

} // namespace modelc
