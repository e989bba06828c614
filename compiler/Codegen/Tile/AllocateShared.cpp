// A shared buffer lives from its `kernel.shared` to its last use. In program order, each takes the
// first slot whose buffers are all dead, and a slot is as large as its largest buffer.
//
// Weak point: SPIR-V gives each variable one type, so f16 operands and f32 accumulators cannot
// share a slot.
#include "compiler/Codegen/Passes.h"
#include "compiler/Codegen/Tile/WordArrays.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_ALLOCATESHARED
#include "compiler/Codegen/Passes.h.inc"
namespace {

struct Slot {
  Type type;
  bool isScalar;
  /// The position of the last op that needs it.
  size_t end = 0;
  uint64_t count = 0;
};

class AllocateShared : public impl::AllocateSharedBase<AllocateShared> {
  void runOnOperation() override {
    // An op comes after all that it holds, so a use in a loop lasts to the loop's end.
    DenseMap<Operation *, size_t> positions;
    SmallVector<kernel::SharedOp> buffers;
    getOperation().walk([&](Operation *op) {
      positions.try_emplace(op, positions.size() + 1);
      if (auto shared = dyn_cast<kernel::SharedOp>(op))
        buffers.push_back(shared);
    });
    SmallVector<Slot> slots;
    for (kernel::SharedOp buffer : buffers) {
      bool isScalar =
          buffer->hasAttr(kWordArrayAttribute) ||
          llvm::any_of(buffer->getUsers(), llvm::IsaPred<kernel::LoadOp, kernel::StoreOp>);
      Slot *slot = llvm::find_if(slots, [&](const Slot &each) {
        return each.type == buffer.getType() && each.isScalar == isScalar &&
               each.end < positions[buffer];
      });
      if (slot == slots.end())
        slot = &slots.emplace_back(Slot{buffer.getType(), isScalar});
      for (Operation *user : buffer->getUsers())
        slot->end =
            std::max(slot->end, positions[buffer->getBlock()->findAncestorOpInBlock(*user)]);
      slot->count = std::max(slot->count, buffer.getCount());
      buffer.setSlot(slot - slots.begin());
    }
    for (kernel::SharedOp buffer : buffers)
      buffer.setCount(slots[buffer.getSlot().value_or(0)].count);
  }
};

} // namespace
} // namespace modelc
