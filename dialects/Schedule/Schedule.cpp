#include "dialects/Schedule/Schedule.h"

#include "dialects/Base/Rooms.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "dialects/Schedule/ScheduleDialect.cpp.inc"
#include "dialects/Schedule/ScheduleEnums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/Schedule/ScheduleTypes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/Schedule/ScheduleOps.cpp.inc"

namespace modelc::schedule {
namespace {

/// Replays the steps, and tracks which tensors the arenas hold.
class HazardChecker {
public:
  LogicalResult run(Block &steps) {
    for (Operation &op : steps) {
      if (isa<BarrierOp, SegmentOp>(op)) {
        waveReads.clear();
        waveWrites.clear();
      } else if (isa<SegmentOp>(op.getParentOp()) && !isa<DispatchOp>(op)) {
        return op.emitOpError("is neither a dispatch nor a barrier");
      }
      if (isa<DispatchOp>(op) && failed(run(cast<DispatchOp>(op))))
        return failure();
      // A loop's second trip finds what its first overwrote.
      for (int trip = 0; trip < (isa<LoopOp>(op) ? 2 : isa<SegmentOp, IfOp>(op)); ++trip)
        for (Region &region : op.getRegions())
          if (failed(run(region.front())))
            return failure();
    }
    return success();
  }

private:
  LogicalResult run(DispatchOp dispatch) {
    size_t earlierReads = waveReads.size();
    for (SliceOp slice : llvm::map_range(dispatch.getReads(), getSlice)) {
      if (overlapsAny(slice, waveWrites))
        return dispatch.emitOpError("reads bytes that are written in the same wave");
      if (slice.getBufferOp().getKind() == BufferKind::Arena && !intact.contains(slice))
        return dispatch.emitOpError("reads a slice that was never written, or was overwritten");
      if (slice.getBufferOp().getKind() != BufferKind::Constant)
        waveReads.push_back(slice);
    }
    for (SliceOp slice : llvm::map_range(dispatch.getWrites(), getSlice)) {
      BufferKind kind = slice.getBufferOp().getKind();
      if (kind == BufferKind::Constant || kind == BufferKind::Input)
        return dispatch.emitOpError("writes to a read-only buffer");
      // Any one failure may win the status word.
      if (kind == BufferKind::Status)
        continue;
      // A state, or what a loop carries, is updated in place by a dispatch that may read it too.
      SmallVector<SliceOp> reads = waveReads;
      if (kind == BufferKind::State || dispatch->getParentOfType<LoopOp>())
        reads.erase(std::remove(reads.begin() + earlierReads, reads.end(), slice), reads.end());
      if (overlapsAny(slice, reads) || overlapsAny(slice, waveWrites))
        return dispatch.emitOpError("writes bytes that are in use in the same wave");
      waveWrites.push_back(slice);
      intact.remove_if([&](SliceOp other) { return other.overlaps(slice); });
      intact.insert(slice);
    }
    return success();
  }

  static bool overlapsAny(SliceOp slice, ArrayRef<SliceOp> others) {
    return llvm::any_of(others, [&](SliceOp other) { return other.overlaps(slice); });
  }

  SmallVector<SliceOp> waveReads, waveWrites;
  llvm::SetVector<SliceOp> intact;
};

} // namespace

void ScheduleDialect::initialize() {
  addTypes<BufferType, SliceType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/Schedule/ScheduleOps.cpp.inc"
      >();
}

bool SliceOp::overlaps(SliceOp other) {
  return getBuffer() == other.getBuffer() && getOffset() < other.getEnd() &&
         other.getOffset() < getEnd();
}

LogicalResult SliceOp::verify() {
  if (getOffset() % kSliceAlignment != 0)
    return emitOpError("must start at a multiple of ") << kSliceAlignment;
  if (getSize() == 0 || !getBufferOp() || getEnd() > getBufferOp().getSize())
    return emitOpError("must be within its buffer, and not empty");
  return success();
}

SmallVector<SliceOp, 4> DispatchOp::getSlices() {
  return llvm::map_to_vector(getOperands().drop_back(getBindings().size()), getSlice);
}

std::optional<std::pair<Size, int64_t>> DispatchOp::getWindow(size_t operand) {
  base::ShapeAttr windows = getWindowsAttr();
  if (!windows || 2 * operand + 1 >= windows.getSizes().size())
    return std::nullopt;
  return std::pair(windows.getSizes()[2 * operand],
                   llvm::alignTo(windows.getSizes()[2 * operand + 1].getMax(), 16));
}

std::pair<uint64_t, uint64_t> DispatchOp::getRange(size_t operand) {
  SliceOp slice = getSlice(getOperand(operand));
  std::optional<std::pair<Size, int64_t>> window = getWindow(operand);
  if (!window)
    return {slice.getOffset(), slice.getEnd()};
  auto [offset, size] = *window;
  // One that moves counts with its whole size, which it has where it starts earlier.
  int64_t spare = static_cast<int64_t>(slice.getSize()) - (offset.isConstant() ? 1 : size);
  uint64_t start =
      slice.getOffset() + std::min(evaluateAtMaxima(offset), std::max<int64_t>(spare, 0)) /
                              kSliceAlignment * kSliceAlignment;
  return {start, std::min(start + size, slice.getEnd())};
}

LogicalResult EntryOp::verifyRegions() { return HazardChecker().run(*getBody()); }

} // namespace modelc::schedule
