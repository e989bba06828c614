#include "compiler/Serialize/SlicePlaces.h"

using namespace mlir;

namespace modelc {

using enum schema::Operator;

static Size getBytes(schedule::SliceOp slice) {
  return slice.getNow() ? slice.getNowAttr().getValue()
                        : Size(static_cast<int64_t>(slice.getSize()));
}

SlicePlaces::SlicePlaces(schedule::EntryOp entry, ExpressionTable &expressions)
    : expressions(expressions) {
  // The others are bindings, whose places follow from those of their operands.
  DenseSet<Value> tensors;
  entry.walk([&](schedule::DispatchOp dispatch) { tensors.insert_range(dispatch.getWrites()); });
  for (schedule::SliceOp slice : entry.getOps<schedule::SliceOp>()) {
    std::optional<Operand> start;
    for (schedule::SliceOp below : llvm::map_range(slice.getAbove(), schedule::getSlice)) {
      Size aligned =
          ceilDiv(getBytes(below), schedule::kSliceAlignment) * schedule::kSliceAlignment;
      Operand end = expressions.combine(Add, getOffset(below), expressions.getOperand(aligned));
      start = start ? expressions.combine(Max, *start, end) : end;
    }
    Range &range = ranges[slice];
    range.start = start.value_or(Operand{static_cast<int64_t>(slice.getOffset())});
    range.end = expressions.combine(Add, range.start, getSize(slice));
    if (slice.getBufferOp().getKind() != schedule::BufferKind::Arena ||
        !(tensors.contains(slice) || slice.getNow() || start))
      continue;
    auto [end, isNew] = arenaEnds.try_emplace(slice.getBuffer(), range.end);
    end->second = expressions.combine(Max, end->second, range.end);
  }
}

SlicePlaces::Operand SlicePlaces::getSize(schedule::SliceOp slice) const {
  return expressions.getOperand(getBytes(slice));
}

SlicePlaces::Operand SlicePlaces::getSize(schedule::BufferOp buffer) const {
  if (buffer.getNow())
    return expressions.getOperand(buffer.getNowAttr().getValue());
  return arenaEnds.lookup_or(buffer, Operand{static_cast<int64_t>(buffer.getSize())});
}

SlicePlaces::Range SlicePlaces::getRange(schedule::DispatchOp dispatch, size_t operand) const {
  schedule::SliceOp slice = schedule::getSlice(dispatch.getOperand(operand));
  const Range &whole = ranges.at(slice);
  std::optional<std::pair<Size, int64_t>> window = dispatch.getWindow(operand);
  if (!window)
    return whole;
  // A window that starts past the tensor's end is not touched, and only has to be valid.
  Size last = floorDiv(getBytes(slice) - 1, schedule::kSliceAlignment) * schedule::kSliceAlignment;
  Operand within = window->first == 0
                       ? Operand{0}
                       : expressions.combine(Min, expressions.getOperand(window->first),
                                             expressions.getOperand(last));
  Operand start = expressions.combine(Add, whole.start, within);
  return {start,
          expressions.combine(Min, expressions.combine(Add, start, {window->second}), whole.end)};
}

SlicePlaces::Range SlicePlaces::join(const Range &lhs, const Range &rhs) const {
  return {expressions.combine(Min, lhs.start, rhs.start),
          expressions.combine(Max, lhs.end, rhs.end)};
}

SlicePlaces::Operand SlicePlaces::subtract(Operand lhs, Operand rhs) const {
  if (lhs.isNode == rhs.isNode && lhs.value == rhs.value)
    return {0};
  return expressions.combine(Add, lhs, expressions.combine(Multiply, rhs, {-1}));
}

} // namespace modelc
