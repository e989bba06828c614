#include "compiler/Analysis/Sources.h"

#include "dialects/Graph/Generics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace modelc {
namespace {

void addSources(BlockArgument argument, SmallVector<Value> &sources) {
  Operation *owner = argument.getOwner()->getParentOp();
  Operation *end = argument.getOwner()->getTerminator();
  unsigned number = argument.getArgNumber();
  auto function = dyn_cast<func::FuncOp>(owner);
  if (!function) {
    sources.push_back(owner->getOperand(number));
    if (isa<graph::LoopOp>(owner))
      sources.push_back(end->getOperand(number));
    return;
  }
  for (OpOperand &result : end->getOpOperands())
    if (auto state = function.getResultAttrOfType<IntegerAttr>(result.getOperandNumber(),
                                                               graph::kNextStateAttribute);
        state && state.getInt() == number)
      sources.push_back(result.get());
}

void addSources(OpResult result, SmallVector<Value> &sources) {
  Operation *op = result.getOwner();
  unsigned number = result.getResultNumber();
  for (Region &region : op->getRegions())
    sources.push_back(region.front().getTerminator()->getOperand(number));
  if (op->getNumRegions() == 0)
    llvm::append_range(sources, op->getOperands());
  // A loop may end before its first iteration.
  if (isa<graph::LoopOp>(op) && number < op->getNumOperands())
    sources.push_back(op->getOperand(number));
}

} // namespace

SmallVector<Value> findOperands(Operation *function, OpTest matches) {
  SmallVector<Value> operands;
  function->walk([&](Operation *op) {
    if (matches(op))
      llvm::append_range(operands, op->getOperands());
  });
  return operands;
}

DenseSet<Value> findSources(SmallVector<Value> ends, OpTest stopsAt) {
  DenseSet<Value> found;
  while (!ends.empty()) {
    Value value = ends.pop_back_val();
    if (!isa<FloatType>(getElementTypeOrSelf(value)) || !found.insert(value).second)
      continue;
    if (auto argument = dyn_cast<BlockArgument>(value))
      addSources(argument, ends);
    else if (!stopsAt(value.getDefiningOp()))
      addSources(cast<OpResult>(value), ends);
  }
  return found;
}

bool isProduct(Operation *op) {
  return graph::isContraction(op) || isa<graph::AttentionOp, graph::SparseProductOp>(op);
}

bool isDiscontinuous(Operation *op) {
  return isa<math::FloorOp, math::CeilOp, math::RoundEvenOp, arith::RemFOp, arith::CmpFOp,
             arith::FPToSIOp, arith::FPToUIOp, arith::BitcastOp, graph::SuppressOp>(op);
}

bool isSoftmaxExp(Operation *op) {
  return isa<math::ExpOp>(op) && llvm::any_of(op->getParentOp()->getUsers(), graph::isRowReduction);
}

} // namespace modelc
