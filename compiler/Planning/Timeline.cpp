#include "compiler/Planning/Timeline.h"

#include "dialects/Graph/Graph.h"
#include "dialects/Kernel/Kernel.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace modelc {

Timeline::Timeline(Operation *function) { add(function->getRegion(0).front()); }

Value Timeline::getStorage(Value tensor) const {
  // A tensor that is made in strips passes through a launch for each.
  SmallVector<Value> path;
  while (!storages.contains(tensor)) {
    path.push_back(tensor);
    if (Value heir = findHeir(tensor))
      tensor = heir;
    else
      storages[tensor] = tensor;
  }
  Value storage = storages[tensor];
  for (Value passed : path)
    storages[passed] = storage;
  return storage;
}

Value Timeline::findHeir(Value tensor) const {
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    auto loop = dyn_cast<graph::LoopOp>(argument.getOwner()->getParentOp());
    return loop ? loop.getResult(argument.getArgNumber()) : Value();
  }
  if (!tensor.getDefiningOp<kernel::LaunchOp>())
    return {};
  for (OpOperand &use : tensor.getUses()) {
    Operation *user = use.getOwner();
    if (auto next = dyn_cast<kernel::LaunchOp>(user);
        next && use.getOperandNumber() >= next.getInputs().size())
      return next.getResult(use.getOperandNumber() - next.getInputs().size());
    if (isa<graph::LoopOp, graph::ContinueOp>(user))
      return (isa<graph::LoopOp>(user) ? user : user->getParentOp())
          ->getResult(use.getOperandNumber());
    if (!isa<func::ReturnOp>(user))
      continue;
    auto model = cast<func::FuncOp>(user->getParentOp());
    if (auto state = model.getResultAttrOfType<IntegerAttr>(use.getOperandNumber(),
                                                            graph::kNextStateAttribute))
      return model.getArgument(state.getInt());
  }
  return {};
}

void Timeline::endWave() {
  ++wave;
  readInWave.clear();
  writtenInWave.clear();
}

void Timeline::use(Value tensor) {
  Value storage = getStorage(tensor);
  if (auto *found = lifetimes.find(storage); found != lifetimes.end()) {
    found->second.last = wave;
    usedInLoop.insert(storage);
  }
}

void Timeline::add(Block &block) {
  for (Operation &op : block) {
    if (isa<kernel::LaunchOp>(op)) {
      addLaunch(&op);
    } else if (isa<graph::IfOp, graph::LoopOp>(op)) {
      addControl(&op);
    } else if (auto read = dyn_cast<graph::ReadOp>(op)) {
      use(read.getValue());
      waves[read] = wave;
      endWave();
    }
  }
}

void Timeline::addLaunch(Operation *launch) {
  auto results = llvm::map_to_vector(launch->getResults(), [&](Value v) { return getStorage(v); });
  auto isRead = [&](Value result) { return readInWave.contains(result); };
  auto isNew = [&](Value input) { return writtenInWave.contains(getStorage(input)); };
  if (llvm::any_of(results, isRead) || llvm::any_of(launch->getOperands(), isNew))
    endWave();
  waves[launch] = wave;
  for (Value input : launch->getOperands()) {
    use(input);
    // A state, a ring and what a loop carries are written again.
    readInWave.insert(getStorage(input));
  }
  for (Value result : results) {
    lifetimes.insert({result, {wave, wave}});
    use(result);
    writtenInWave.insert(result);
  }
}

void Timeline::addControl(Operation *op) {
  endWave();
  int64_t start = wave;
  DenseSet<Value> usedBefore = std::exchange(usedInLoop, {});
  for (Value result : op->getResults())
    lifetimes.insert({result, {start, start}});
  for (Region &region : op->getRegions()) {
    add(region.front());
    endWave();
  }
  for (Value result : op->getResults())
    use(result);
  // What a loop takes from outside is needed again by the next trip.
  for (Value storage : usedInLoop)
    if (isa<graph::LoopOp>(op) && lifetimes[storage].first < start)
      lifetimes[storage].last = wave;
  usedInLoop.insert_range(usedBefore);
  endWave();
}

} // namespace modelc
