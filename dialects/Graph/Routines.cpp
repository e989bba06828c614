// The ops that have generators of their own.
#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc::graph {

/// The loads and the arithmetic that test two boxes for overlap.
constexpr int64_t kCostPerBox = 64;

LogicalResult AttentionOp::verify() {
  Shape logits = getShape(getLogits()), values = getShape(getValues()), result = logits;
  if (logits.size() < 2 || values.size() != logits.size())
    return emitOpError("needs logits and values of one rank, at least 2");
  result.back() = values.back();
  Shape expected = result;
  expected[expected.size() - 2] = logits.back();
  if (values != expected || getShape(getType()) != result)
    return emitOpError("needs the shapes of a batch of matrix products");
  logits.pop_back();
  if (getSpans() && getShape(getSpans()) != logits)
    return emitOpError("needs a span for each query");
  return success();
}

Size AttentionOp::estimateCost() {
  return countElements(getShape(getLogits())) * (getShape(getValues()).back() * 2 + 4);
}

bool AttentionOp::rereads(unsigned operand) {
  return operand != getLogitsMutable().getOperandNumber();
}

LogicalResult SuppressOp::verify() {
  Shape keys = getShape(getKeys());
  if (getShape(getEdges()) != Shape{keys[0], keys[1], 4} || getShape(getTaken())[0] != keys[0])
    return emitOpError("needs four edges for each key, and a row of the result for each list");
  if (getLeft().getType() != getKeys().getType())
    return emitOpError("must leave keys of the same shape");
  return success();
}

/// In the worst case no box overlaps another, so every round looks at them all.
Size SuppressOp::estimateCost() {
  return countElements(getShape(getKeys())) * getShape(getTaken())[1] * kCostPerBox;
}

bool SuppressOp::canFail() { return true; }
std::optional<Size> SuppressOp::countWorkgroups(int64_t) { return getShape(getKeys())[0]; }

LogicalResult SparseProductOp::verify() {
  Shape rows = getShape(getStarts()), entries = getShape(getIndices()), result = rows;
  result.push_back(getShape(getTable())[1]);
  if (rows.empty() || rows.size() != entries.size() || getShape(getCounts()) != rows ||
      getShape(getValues()) != entries ||
      !std::equal(rows.begin(), rows.end() - 1, entries.begin()))
    return emitOpError("needs a count for each start and a value for each index, in one batch");
  if (getShape(getType()) != result)
    return emitOpError("needs a result with the table's columns for each row");
  return success();
}

Size SparseProductOp::estimateCost() {
  return countElements(getShape(getValues())) * getShape(getTable())[1] * 2;
}

/// A row's range costs next to nothing beside its sum.
bool SparseProductOp::rereads(unsigned operand) {
  return operand >= getIndicesMutable().getOperandNumber();
}

bool SparseProductOp::canFail() { return true; }

LogicalResult CompactOp::verify() {
  Shape shape = getShape(getInput()), counts = shape;
  if (!counts.empty())
    counts.back() = 1;
  if (shape.empty() || getShape(getPositions()) != shape || getShape(getValues()) != shape ||
      getShape(getCounts()) != counts)
    return emitOpError("needs room for the positions, the values and the count of each row");
  return success();
}

Size CompactOp::estimateCost() { return 2 * countElements(getShape(getInput())); }

std::optional<Size> CompactOp::countWorkgroups(int64_t) {
  return countElements(getShape(getCounts()));
}

LogicalResult UpdateOp::verify() {
  Shape rows = getShape(getNext()), columns = rows;
  if (rows.size() < 2 || getType() != getNext().getType())
    return emitOpError("needs matrices, of the result's shape");
  rows.pop_back();
  columns.erase(columns.end() - 2);
  if (getShape(getRowBits()) != rows || getShape(getColumnBits()) != columns)
    return emitOpError("needs bits for each row and for each column");
  if (getHeight() < 1 || getWidth() < 1)
    return emitOpError("needs blocks that are not empty");
  return success();
}

Shape UpdateOp::getBlocks() {
  Shape blocks = getShape(getType());
  blocks.end()[-2] = ceilDiv(blocks.end()[-2], static_cast<int64_t>(getHeight()));
  blocks.back() = ceilDiv(blocks.back(), static_cast<int64_t>(getWidth()));
  return blocks;
}

Size UpdateOp::estimateCost() { return countElements(getShape(getType())); }

std::optional<Size> UpdateOp::countWorkgroups(int64_t) { return countElements(getBlocks()); }

Size FusedLoopOp::countTripsAtOnce() {
  Size trips = getTrips().getValue();
  return getChunk() ? min(trips, getChunkAttr().getInt()) : trips;
}

Size FusedLoopOp::countCells() {
  Size cells = 1;
  for (DispatchOp dispatch : getBody()->getOps<DispatchOp>())
    cells = max(cells, countElements(dispatch.getDomain()));
  return cells;
}

/// Its steps are dispatches, which have their own costs.
Size FusedLoopOp::estimateCost() { return countTripsAtOnce(); }

std::optional<Size> FusedLoopOp::countWorkgroups(int64_t threads) {
  return getShared() ? 1 : ceilDiv(countCells(), threads);
}

} // namespace modelc::graph
