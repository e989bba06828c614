// Each input and output of the model is a buffer of its own, and a device may bind only four. Where
// a dispatch would need more, some of them are first copied into the arena, which is one binding.
// The smallest go first.
#include "compiler/Analysis/Copies.h"
#include "compiler/Transforms/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_LIMITBINDINGS
#include "compiler/Transforms/Passes.h.inc"
namespace {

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
      for (OpOperand &input : dispatch->getOpOperands())
        if (isExternal(input.get()))
          externals.push_back(&input);
      llvm::stable_sort(externals, [](OpOperand *lhs, OpOperand *rhs) {
        return getMaxBytes(lhs->get().getType()) < getMaxBytes(rhs->get().getType());
      });
      for (OpOperand *input : externals) {
        // After a read, any kernel may come to need the size that was read, which is in the arena.
        if (countBindings(dispatch.getTensors(), !graph::findChecks(dispatch).empty(), afterRead) <=
            target.getStorageBuffers())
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
