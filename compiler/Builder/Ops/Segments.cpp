// A segment may hold one entry or all of them, so no thread walks a whole segment. The entries are
// cut into blocks. A segmented scan over the blocks' last entries gives what each block hands on to
// the next, and a result adds to that the few entries of its own block.
#include "compiler/Builder/Ops/Segments.h"

#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Builder/Ops/Sorting.h"

namespace modelc {
namespace {

using enum ElementType;

/// The entries in a block, and the neighbours that one pass of the scan combines.
constexpr int64_t kBlock = 8;
/// Comparing this many pairs takes about as long as launching the dispatches of a sort.
constexpr int64_t kMaxScannedPairs = 1 << 21;

Tensor pickAt(const Tensor &x, const Tensor &positions) {
  return take(x, positions, 0, OutOfRange::Impossible);
}

/// Like `reduceSegments`, but only over the entries in the block of each end.
Tensor reduceInBlock(Reduction kind, const Tensor &values, const Segments &segments,
                     const Tensor &ends) {
  Shape entries = {ends.getExtent(0), kBlock};
  Tensor end = alongAxis(ends, entries, 0);
  Tensor entry = (end & -kBlock) + countAlong(values.getBuilder(), entries, 1);
  Tensor counts = (entry <= end) & (entry >= pickAt(segments.starts, end));
  Tensor rows = segments.rows ? pickAt(segments.rows, minimum(entry, end)) : entry;
  Shape shape = {ends.getExtent(0), values.getExtent(1), kBlock};
  rows = broadcastTo(unsqueeze(where(counts, rows, like(rows, -1)), {1}), shape);
  Tensor terms =
      gather(values, shape, {0, indicesOf(shape)[1]}, {{0, rows}}, OutOfRange::Impossible);
  return reduceWindow(kind, where(rows >= 0, terms, getNeutral(kind, values)), 1);
}

/// Row `i` becomes the reduction of the `reach[i]` rows before it, and itself.
Tensor scanSegments(Reduction kind, Tensor x, const Tensor &reach) {
  int64_t length = x.getExtent(0).getMax();
  for (int64_t covered = 1; covered < length; covered *= kBlock) {
    Shape shape = {x.getExtent(0), x.getExtent(1), std::min(kBlock, (length - 1) / covered + 1)};
    Indices at = indicesOf(shape);
    Size back = (shape[2] - 1 - at[2]) * covered;
    Tensor counts = x.getBuilder().fromIndices(Int32, shape, back) <= alongAxis(reach, shape, 0);
    Tensor earlier = view(x, shape, {max(at[0] - back, 0), at[1]});
    x = reduceWindow(kind, where(counts, earlier, getNeutral(kind, x)), 1);
  }
  return x;
}

} // namespace

Tensor getNeutral(Reduction kind, const Tensor &x) {
  return reduceWindow(kind, x.getBuilder().full(x.getType(), {0}, 0), 1);
}

Tensor combinePair(Reduction kind, const Tensor &lhs, const Tensor &rhs) {
  if (lhs.getType() == Bool)
    return kind == Reduction::Sum || kind == Reduction::Max ? lhs | rhs : lhs & rhs;
  return kind == Reduction::Sum       ? lhs + rhs
         : kind == Reduction::Product ? lhs * rhs
         : kind == Reduction::Min     ? minimum(lhs, rhs)
                                      : maximum(lhs, rhs);
}

Tensor reduceSegments(Reduction kind, const Tensor &values, const Segments &segments,
                      const Tensor &ends) {
  Builder &builder = values.getBuilder();
  const Size &count = segments.starts.getExtent(0);
  Shape blocks = {ceilDiv(count, kBlock)};
  Size block = indicesOf(blocks)[0], last = min(block * kBlock + kBlock - 1, count - 1);
  Tensor tails = reduceInBlock(kind, values, segments, builder.fromIndices(Int32, blocks, last));
  Tensor reach = countAlong(builder, blocks, 0) - view(segments.starts, blocks, {last}) / kBlock;
  Tensor carries = scanSegments(kind, tails, reach);

  Tensor end = maximum(ends, like(ends, 0));
  Tensor isContinued = pickAt(segments.starts, end) < (end & -kBlock);
  Shape shape = {ends.getExtent(0), values.getExtent(1)};
  Tensor from = alongAxis(where(isContinued, end / kBlock - 1, like(end, -1)), shape, 0);
  Tensor carried = gather(carries, shape, indicesOf(shape), {{0, from}}, OutOfRange::Impossible);
  return combinePair(kind, where(from >= 0, carried, getNeutral(kind, values)),
                     reduceInBlock(kind, values, segments, end));
}

bool prefersScanning(const Size &elements, const Size &count) {
  return count.getMax() <= kBlock || elements.getMax() <= kMaxScannedPairs / count.getMax();
}

Tensor combineWhere(Reduction kind, const Tensor &data, const Tensor &applies,
                    const Tensor &updates) {
  Tensor neutral = kind == Reduction::Sum       ? like(data, 0)
                   : kind == Reduction::Product ? like(data, 1)
                                                : unsqueeze(data, {-1});
  return combinePair(kind, data, reduceWindow(kind, where(applies, updates, neutral), 1));
}

Tensor combineRows(Reduction kind, const Tensor &table, const Tensor &rows, const Tensor &updates) {
  Builder &builder = table.getBuilder();
  const Size &height = table.getExtent(0), &width = table.getExtent(1);
  if (prefersScanning(height * width, rows.getExtent(0))) {
    Shape pairs = {height, width, rows.getExtent(0)};
    Tensor applies = equal(broadcastTo(rows, pairs), countAlong(builder, pairs, 0));
    return combineWhere(kind, table, applies, transpose(updates, {1, 0}));
  }
  // A filler that is dropped gives the rows something to read, even when there is no update.
  Size count = max(rows.getExtent(0), 1);
  Indices at = indicesOf(Shape{count, width});
  Tensor values = view(updates, {count, width}, at, 0), keys = view(rows, {count}, {at[0]}, -1);
  Tensor dropped = builder.known(Int32, {}, {height});
  keys = where(keys < 0, dropped, minimum(keys, dropped));
  Tensor order = findOrderUpTo(keys, height.getMax()), sorted = pickAt(keys, order);
  Tensor opens = ~equal(sorted, view(sorted, {count}, {at[0] - 1}, -1));
  Tensor entry = countAlong(builder, {count}, 0);
  Tensor firsts = scatter(entry, where(opens, sorted, like(sorted, -1)), height + 1);
  Segments segments = {pickAt(firsts, sorted), order};
  Tensor lasts = findLastPositions(sorted, height);
  // The work follows the rows or the updates, whichever are fewer.
  Tensor totals = height.getMax() <= count.getMax()
                      ? reduceSegments(kind, values, segments, lasts)
                      : pickAt(reduceSegments(kind, values, segments, entry), lasts);
  return where(broadcastTo(unsqueeze(lasts, {1}), table.getShape()) >= 0,
               combinePair(kind, table, totals), table);
}

Axes findRepeatingAxes(const Tensor &x) {
  Indices indices = indicesOf(x.getShape());
  mlir::Value value = materialize(x);
  while (true) {
    if (auto view = value.getDefiningOp<graph::ViewInterface>(); view && !view.getPadValue()) {
      indices = view.mapIndices(indices);
      value = view.getSource();
    } else if (auto map = value.getDefiningOp<mlir::linalg::GenericOp>();
               graph::isElementwise(map) && map.getNumDpsInputs() == 1) {
      value = map.getInputs()[0];
    } else {
      break;
    }
  }
  Axes axes = allAxes(x.getRank());
  std::erase_if(axes, [&](int64_t axis) {
    return llvm::any_of(indices,
                        [&](const Size &index) { return index.usesIndex(static_cast<int>(axis)); });
  });
  return axes;
}

} // namespace modelc
