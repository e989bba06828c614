// Each input and output of the model is a buffer of its own, and a device may bind only four. Where
// a dispatch would need more, some of them are first copied into the arena, which is one binding.
// The smallest go first. A tensor that no binding reaches takes one of its own too, and beside
// several of those even small weights have to be copied.
#include "compiler/Analysis/Copies.h"
#include "compiler/Transforms/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_LIMITBINDINGS
#include "compiler/Transforms/Passes.h.inc"
namespace {

constexpr int64_t kMaxCopiedWeightBytes = 64 << 10;

class LimitBindings : public impl::LimitBindingsBase<LimitBindings> {
  void runOnOperation() override {
    base::TargetAttr target = getTarget(getOperation());
    if (target.getDeviceAddresses())
      return;
    DenseMap<Value, Value> copies;
    bool afterRead = false;
    for (Operation *op : graph::getOpsInOrder(getOperation())) {
      afterRead = afterRead || isa<graph::ReadOp>(op);
      auto dispatch = dyn_cast<graph::DispatchOp>(op);
      if (!dispatch)
        continue;
      SmallVector<OpOperand *> externals;
      auto isLarge = [&](Value tensor) {
        return getMaxBytes(tensor.getType()) > target.getBindingBytes();
      };
      bool hasLarge = llvm::any_of(dispatch.getTensors(), isLarge);
      for (OpOperand &input : dispatch->getOpOperands())
        if (isExternal(input.get()) ||
            (hasLarge && input.get().getDefiningOp<graph::ConstantOp>() &&
             getMaxBytes(input.get().getType()) <= kMaxCopiedWeightBytes))
          externals.push_back(&input);
      llvm::stable_sort(externals, [](OpOperand *lhs, OpOperand *rhs) {
        return getMaxBytes(lhs->get().getType()) < getMaxBytes(rhs->get().getType());
      });
      for (OpOperand *input : externals) {
        // After a read, any kernel may come to need the size that was read, which is in the arena.
        SmallVector<Value> joined = dispatch.getTensors();
        int64_t alone = std::ssize(joined);
        llvm::erase_if(joined, isLarge);
        alone -= std::ssize(joined);
        if (alone + countBindings(joined, !graph::findChecks(dispatch).empty(), afterRead) <=
                target.getStorageBuffers() ||
            isLarge(input->get()))
          break;
        Value &copy = copies[input->get()];
        if (OpBuilder builder(dispatch); !copy || copy.getParentBlock() != dispatch->getBlock())
          copy = createCopyDispatch(builder, input->get()).getResult(0);
        Type element = getElementType(input->get());
        graph::replaceInput(*input, copy, [&](OpBuilder &builder, Value argument) {
          return narrowCopy(builder, argument, element);
        });
      }
    }
  }
};

} // namespace
} // namespace modelc
