// Each input and output of the model is a buffer of its own, and a device may bind only four. Where
// a dispatch would need more, some of them are first copied into the arena, which is one binding.
// The smallest go first.
#include "compiler/Passes.h"
#include "compiler/Transforms/Copies.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_LIMITBINDINGS
#include "compiler/Passes.h.inc"
namespace {

bool isExternal(Value value) {
  return (isa<BlockArgument>(value) && isa<func::FuncOp>(value.getParentBlock()->getParentOp())) ||
         llvm::any_of(value.getUsers(), llvm::IsaPred<func::ReturnOp>);
}

int64_t countBindings(graph::DispatchOp dispatch) {
  SmallVector<Value> values = dispatch.getInputs();
  values.push_back(dispatch);
  auto isWeight = [](Value value) { return value.getDefiningOp<graph::ConstantOp>() != nullptr; };
  auto isInArena = [&](Value value) { return !isExternal(value) && !isWeight(value); };
  bool canFail = llvm::any_of(dispatch.getBody()->getOps<graph::GatherOp>(),
                              [](graph::GatherOp gather) { return gather.getChecked(); });
  return llvm::count_if(values, isExternal) + llvm::any_of(values, isWeight) +
         llvm::any_of(values, isInArena) + canFail;
}

class LimitBindings : public impl::LimitBindingsBase<LimitBindings> {
  void runOnOperation() override {
    base::TargetAttr target = getTarget(getOperation());
    if (target.getDeviceAddresses())
      return;
    DenseMap<Value, Value> copies;
    for (graph::DispatchOp dispatch : graph::getOpsInOrder<graph::DispatchOp>(getOperation())) {
      SmallVector<OpOperand *> externals;
      for (OpOperand &input : dispatch->getOpOperands())
        if (isExternal(input.get()))
          externals.push_back(&input);
      llvm::stable_sort(externals, [](OpOperand *lhs, OpOperand *rhs) {
        return getMaxBytes(lhs->get().getType()) < getMaxBytes(rhs->get().getType());
      });
      for (OpOperand *input : externals) {
        if (countBindings(dispatch) <= target.getStorageBuffers())
          break;
        Value &copy = copies[input->get()];
        if (OpBuilder builder(dispatch); !copy || copy.getParentBlock() != dispatch->getBlock())
          copy = createCopyDispatch(builder, input->get());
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
