#include "compiler/Analysis/Copies.h"

#include "dialects/Graph/Generics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace modelc {

bool isExternal(Value value) {
  return (isa<BlockArgument>(value) && isa<func::FuncOp>(value.getParentBlock()->getParentOp())) ||
         llvm::any_of(value.getUsers(), llvm::IsaPred<func::ReturnOp>);
}

int64_t countBindings(ArrayRef<Value> tensors, bool canFail, bool needsArena) {
  auto isWeight = [](Value value) { return value.getDefiningOp<graph::ConstantOp>() != nullptr; };
  auto isInArena = [&](Value value) { return !isExternal(value) && !isWeight(value); };
  return llvm::count_if(tensors, isExternal) + llvm::any_of(tensors, isWeight) +
         (needsArena || llvm::any_of(tensors, isInArena)) + canFail;
}

bool hasSpareBinding(graph::DispatchOp dispatch) {
  base::TargetAttr target = getTarget(dispatch);
  auto model = dispatch->getParentOfType<func::FuncOp>();
  bool afterRead = model && !model.getOps<graph::ReadOp>().empty();
  SmallVector<Value> tensors = dispatch.getTensors();
  return std::ssize(tensors) + afterRead + !graph::findChecks(dispatch).empty() <
             target.getStorageBuffers() &&
         llvm::all_of(
             tensors,
             [&](Value tensor) {
               return getMaxBytes(tensor.getType()) < target.getBindingBytes() / 2;
             });
}

template <typename Op>
static Value convert(OpBuilder &builder, Value value, Type element) {
  if (getElementType(value) == element)
    return value;
  return graph::createElementwise(builder, value.getLoc(), getShape(value), element, value,
                                  [&](OpBuilder &nested, ValueRange values) {
                                    return Op::create(nested, value.getLoc(), element, values[0]);
                                  });
}

graph::DispatchOp createCopyDispatch(OpBuilder &builder, Value value) {
  OpBuilder::InsertionGuard restore(builder);
  Type element = getLoadedType(getElementType(value));
  auto copy = graph::DispatchOp::create(
      builder, value.getLoc(), getTensorType(getShape(value), element), value, DenseI64ArrayAttr());
  Block *body = builder.createBlock(&copy.getGroup(), {}, value.getType(), value.getLoc());
  graph::YieldOp::create(builder, value.getLoc(),
                         convert<arith::ExtUIOp>(builder, body->getArgument(0), element));
  return copy;
}

Value narrowCopy(OpBuilder &builder, Value copy, Type element) {
  return convert<arith::TruncIOp>(builder, copy, element);
}

} // namespace modelc
