// A staged product loads its next operands, multiplies the present ones, and only then stages what
// it loaded. But a GPU waits for a load at the first use of its value, so a mask or a conversion
// right behind the load would undo that. This pass moves whatever serves only `kernel.stage` down
// to it, and leaves the loads where they are.
#include "compiler/Codegen/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_DELAYSTAGING
#include "compiler/Codegen/Passes.h.inc"
namespace {

void delayIn(Block &block) {
  if (block.getOps<kernel::StageOp>().empty())
    return;
  DenseSet<Operation *> delayed;
  auto isDelayed = [&](Operation *user) { return delayed.contains(user); };
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(llvm::reverse(block)))) {
    if (isa<kernel::StageOp>(op)) {
      delayed.insert(op);
    } else if (!isa<kernel::LoadOp>(op) && isMemoryEffectFree(op) && op->getNumRegions() == 0 &&
               !op->use_empty() && llvm::all_of(op->getUsers(), isDelayed)) {
      op->moveBefore(*llvm::min_element(
          op->getUsers(), [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); }));
      delayed.insert(op);
    }
  }
}

class DelayStaging : public impl::DelayStagingBase<DelayStaging> {
  void runOnOperation() override {
    getOperation().walk([](Block *block) { delayIn(*block); });
  }
};

} // namespace
} // namespace modelc
