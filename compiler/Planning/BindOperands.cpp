// Each operand starts with a binding of exactly its own bytes. While there are too many, two in the
// same buffer are joined: weights first, then reads, then the nearest. A kernel is cloned only if
// its dispatches end up with different patterns.
//
// Vulkan's validation takes a whole binding as accessed, so a barrier is added where joined
// bindings make two dispatches of a wave seem to conflict.
#include "compiler/Planning/Passes.h"

#include <map>

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_BINDOPERANDS
#include "compiler/Planning/Passes.h.inc"
namespace {

struct Window {
  schedule::BufferOp buffer;
  uint64_t start, end;
  bool written;
  SmallVector<size_t> operands;
  /// Whether its start depends on the run's sizes, so that no other is sure to be within reach.
  bool moves = false;

  /// The app's buffers may lack the usage.
  bool mayBeTexelBuffer() const {
    schedule::BufferKind kind = schedule::BufferOp(buffer).getKind();
    return !written &&
           (kind == schedule::BufferKind::Constant || kind == schedule::BufferKind::Arena);
  }

  bool conflictsWith(const Window &other) const {
    return buffer == other.buffer && (written || other.written) && start < other.end &&
           other.start < end;
  }
};

void join(SmallVector<Window> &windows, size_t first, size_t second) {
  Window &kept = windows[first], &other = windows[second];
  kept.start = std::min(kept.start, other.start);
  kept.end = std::max(kept.end, other.end);
  kept.written = kept.written || other.written;
  kept.operands.append(other.operands);
  windows.erase(&other);
}

/// A driver may assume that two bindings do not overlap, so a state that is both read and written
/// gets one.
void joinOverlapping(SmallVector<Window> &windows) {
  for (size_t i = 0; i < windows.size(); ++i)
    for (size_t j = windows.size() - 1; j > i; --j)
      if (windows[i].conflictsWith(windows[j]))
        join(windows, i, j);
}

/// False if no two windows can be joined.
bool joinBestPair(SmallVector<Window> &windows, uint64_t reach) {
  std::optional<std::tuple<bool, bool, uint64_t, size_t, size_t>> best;
  for (size_t i = 0; i < windows.size(); ++i)
    for (size_t j = i + 1; j < windows.size(); ++j) {
      Window &a = windows[i], &b = windows[j];
      uint64_t span = std::max(a.end, b.end) - std::min(a.start, b.start);
      std::tuple rank(a.buffer.getKind() != schedule::BufferKind::Constant, a.written || b.written,
                      span, i, j);
      if (a.buffer == b.buffer && !a.moves && !b.moves && span <= reach && (!best || rank < *best))
        best = rank;
    }
  if (!best)
    return false;
  join(windows, std::get<3>(*best), std::get<4>(*best));
  return true;
}

LogicalResult refuse(schedule::DispatchOp dispatch, base::TargetAttr target) {
  InFlightDiagnostic error = emitError(dispatch.getLoc());
  error << "its operands do not fit in the target's " << target.getStorageBuffers()
        << " bindings of " << target.getBindingBytes() << " bytes";
  if (llvm::any_of(dispatch.getSlices(), std::mem_fn(&schedule::SliceOp::getNowAttr)))
    blameRanges(error);
  return error;
}

class BindOperands : public impl::BindOperandsBase<BindOperands> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    variants.clear();
    base::TargetAttr target = getTarget(getOperation());
    SmallVector<schedule::SegmentOp> segments;
    for (auto entry : getOperation().getOps<schedule::EntryOp>())
      entry.walk([&](schedule::SegmentOp segment) { segments.push_back(segment); });
    for (schedule::SegmentOp segment : segments) {
      SmallVector<Window> inWave;
      for (Operation &op : *segment.getBody()) {
        auto dispatch = dyn_cast<schedule::DispatchOp>(op);
        if (!dispatch)
          inWave.clear();
        else if (target.getDeviceAddresses())
          useVariant(dispatch, {}, {}, symbols);
        else if (failed(bind(dispatch, target, inWave, symbols)))
          return signalPassFailure();
      }
    }
  }

  LogicalResult bind(schedule::DispatchOp dispatch, base::TargetAttr target,
                     SmallVector<Window> &inWave, SymbolTable &symbols) {
    SmallVector<Window> windows;
    for (auto [operand, slice] : llvm::enumerate(dispatch.getSlices())) {
      auto [start, end] = dispatch.getRange(operand);
      std::optional<std::pair<Size, int64_t>> part = dispatch.getWindow(operand);
      windows.push_back({slice.getBufferOp(),
                         start,
                         end,
                         operand >= dispatch.getReads().size(),
                         {operand},
                         part && !part->first.isConstant()});
    }
    Axes bindings(windows.size());
    joinOverlapping(windows);
    while (static_cast<int64_t>(windows.size()) > target.getStorageBuffers())
      if (!joinBestPair(windows, target.getBindingBytes()))
        return refuse(dispatch, target);

    OpBuilder builder(
        dispatch->getParentOfType<schedule::EntryOp>().getBody()->findAncestorOpInBlock(*dispatch));
    for (auto [binding, window] : llvm::enumerate(windows)) {
      for (size_t operand : window.operands)
        bindings[operand] = static_cast<int64_t>(binding);
      Value slice = dispatch->getOperand(window.operands[0]);
      if (window.end - window.start != schedule::getSlice(slice).getSize() ||
          window.operands.size() > 1)
        slice = schedule::SliceOp::create(builder, dispatch.getLoc(), window.buffer, window.start,
                                          window.end - window.start);
      dispatch.getBindingsMutable().append(slice);
    }
    useVariant(dispatch, bindings, windows, symbols);

    if (llvm::any_of(windows, [&](const Window &window) {
          return llvm::any_of(inWave, [&](const Window &w) { return w.conflictsWith(window); });
        })) {
      builder.setInsertionPoint(dispatch);
      schedule::BarrierOp::create(builder, dispatch.getLoc());
      inWave.clear();
    }
    inWave.append(windows);
    return success();
  }

  void useVariant(schedule::DispatchOp dispatch, const Axes &bindings, ArrayRef<Window> windows,
                  SymbolTable &symbols) {
    auto original = symbols.lookup<kernel::FuncOp>(dispatch.getKernel());
    Axes texelBuffers;
    if (original->hasAttr(kernel::kTexelBuffersAttribute))
      for (const Window &window : windows)
        texelBuffers.push_back(window.mayBeTexelBuffer() ? 1 : 0);
    kernel::FuncOp &variant = variants[{original.getOperation(), bindings, texelBuffers}];
    if (!variant) {
      variant = original.getBindings() ? original.clone() : original;
      variant.setBindings(bindings);
      if (!texelBuffers.empty())
        variant->setAttr(kernel::kTexelBuffersAttribute,
                         DenseI64ArrayAttr::get(&getContext(), texelBuffers));
      if (variant != original)
        symbols.insert(variant, Block::iterator(original));
    }
    dispatch.setKernel(variant.getSymName());
  }

  std::map<std::tuple<Operation *, Axes, Axes>, kernel::FuncOp> variants;
};

} // namespace
} // namespace modelc
