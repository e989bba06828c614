#include "compiler/Transforms/Fuse/Merging.h"

#include "compiler/Analysis/Copies.h"
#include "compiler/Analysis/InPlace.h"
#include "compiler/Analysis/Pixels.h"
#include "dialects/Schedule/Schedule.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace modelc {
namespace {

constexpr size_t kMaxResults = 4, kMaxResultsInStep = 12;

/// The state or the carried tensor whose memory the result takes, or null.
Value getOverwritten(Value result) {
  for (OpOperand &use : result.getUses()) {
    Operation *parent = use.getOwner()->getParentOp();
    Block *body = use.getOwner()->getBlock();
    unsigned number = use.getOperandNumber();
    if (isa<graph::ContinueOp>(use.getOwner()) && isa<graph::LoopOp>(parent) &&
        number < body->getNumArguments())
      return body->getArgument(number);
    if (isa<func::ReturnOp>(use.getOwner()))
      if (auto state = cast<func::FuncOp>(parent).getResultAttrOfType<IntegerAttr>(
              number, graph::kNextStateAttribute))
        return body->getArgument(state.getInt());
  }
  return {};
}

bool overwritesInput(Operation *writer, Operation *reader) {
  return llvm::any_of(writer->getResults(), [&](Value result) {
    return llvm::is_contained(reader->getOperands(), getOverwritten(result));
  });
}

/// Its reader would compute its value again, from memory that is being overwritten.
bool writesInPlace(Operation *dispatch) {
  return llvm::any_of(dispatch->getResults(), [](Value r) { return getOverwritten(r) != nullptr; });
}

SmallVector<OpResult> getKeptResults(graph::DispatchOp earlier, graph::DispatchOp later) {
  return llvm::filter_to_vector(earlier->getResults(), [&](OpResult result) {
    return llvm::any_of(result.getUsers(), [&](Operation *user) { return user != later; });
  });
}

llvm::SetVector<Value> getMergedInputs(graph::DispatchOp earlier, graph::DispatchOp later) {
  llvm::SetVector<Value> inputs(llvm::from_range, later.getInputs());
  inputs.remove_if([&](Value input) { return input.getDefiningOp() == earlier; });
  inputs.insert_range(earlier.getInputs());
  return inputs;
}

} // namespace

bool areInStep(graph::DispatchOp earlier, graph::DispatchOp later) {
  if (earlier.getDomain() != later.getDomain())
    return false;
  auto isReadOnlyAt = [&](Value tensor, const Size &offset) {
    return !tensor || llvm::all_of(tensor.getUses(), [&](OpOperand &use) {
      auto reader = dyn_cast<graph::DispatchOp>(use.getOwner());
      return (reader != earlier && reader != later) ||
             readsOnlyAt(reader, use.getOperandNumber(), offset);
    });
  };
  for (graph::DispatchOp map : {earlier, later})
    for (OpResult result : map->getResults()) {
      unsigned number = result.getResultNumber();
      Value old = getOverwritten(result);
      // Data decides where a scatter writes.
      if (map.getYielded(number).getDefiningOp<graph::ScatterOp>()) {
        if (old || llvm::is_contained(later.getInputs(), result))
          return false;
        continue;
      }
      Size own = map.getStoredOffset(number, indicesOf(map.getDomain()));
      if (!isReadOnlyAt(result, own) || !isReadOnlyAt(old, own))
        return false;
    }
  return true;
}

MergeRules::MergeRules(Operation *function) : target(getTarget(function)) {
  int64_t bytes = 0;
  for (graph::DispatchOp dispatch : graph::getOpsInOrder<graph::DispatchOp>(function))
    for (Value result : dispatch.getResults())
      if (!isExternal(result))
        bytes += std::min<int64_t>(getMaxBytes(result.getType()), INT32_MAX) +
                 2 * schedule::kSliceAlignment;
  isArenaSmall = bytes <= std::min(target.getBindingBytes(), schedule::kMaxBufferBytes);
}

bool MergeRules::fitsBindings(graph::DispatchOp earlier, graph::DispatchOp later) const {
  if (target.getDeviceAddresses())
    return true;
  SmallVector<Value> tensors = llvm::to_vector(getMergedInputs(earlier, later));
  llvm::append_range(tensors, later.getResults());
  llvm::append_range(tensors, getKeptResults(earlier, later));
  int64_t weightBytes = 0, inArena = 0;
  for (Value tensor : tensors) {
    // So large a tensor might need a binding of its own, or pieces.
    if (getMaxBytes(tensor.getType()) > target.getBindingBytes() / 4)
      return false;
    if (tensor.getDefiningOp<graph::ConstantOp>())
      weightBytes += getMaxBytes(tensor.getType());
    else if (!isExternal(tensor))
      ++inArena;
  }
  bool canFail = !graph::findChecks(earlier).empty() || !graph::findChecks(later).empty();
  bool afterRead = !later->getParentOfType<func::FuncOp>().getOps<graph::ReadOp>().empty();
  return weightBytes <= target.getBindingBytes() / 2 &&
         countBindings(tensors, canFail, afterRead) +
                 (isArenaSmall ? 0 : std::max<int64_t>(inArena - 1, 0)) <=
             target.getStorageBuffers();
}

const char *findHazard(graph::DispatchOp earlier, graph::DispatchOp later, bool inStep) {
  if (earlier->getBlock() != later->getBlock())
    return "a branch or a loop lies between them";
  for (Operation *op = earlier->getNextNode();; op = op->getNextNode()) {
    if (op == later && inStep)
      break;
    bool isReader = llvm::is_contained(earlier->getUsers(), op);
    if (overwritesInput(op, earlier) || overwritesInput(earlier, op) ||
        (isReader && writesInPlace(earlier)))
      return "one of them overwrites a tensor that the other reads";
    if (op == later)
      break;
    if (isa<graph::IfOp, graph::LoopOp, graph::ReadOp>(op))
      return "the host must act between them";
    if (isReader)
      return "another dispatch between them needs its result";
  }
  return nullptr;
}

const char *MergeRules::findObstacle(graph::DispatchOp earlier, graph::DispatchOp later,
                                     bool inStep) const {
  if (const char *hazard = findHazard(earlier, later, inStep))
    return hazard;
  if (getChannelAxes(earlier) || getChannelAxes(later))
    return "the threads of one of them take whole pixels";
  size_t kept = getKeptResults(earlier, later).size();
  if (kept + later.getNumResults() > (inStep ? kMaxResultsInStep : kMaxResults))
    return "it would have too many results";
  if (kept > 0 && earlier->hasAttr(graph::kHalfStorageAttribute) !=
                      later->hasAttr(graph::kHalfStorageAttribute))
    return "only one of their results may be rounded to f16";
  return fitsBindings(earlier, later) ? nullptr : "their tensors may not fit the target's bindings";
}

graph::DispatchOp merge(graph::DispatchOp earlier, graph::DispatchOp later) {
  SmallVector<OpResult> results(later->getResults());
  llvm::append_range(results, getKeptResults(earlier, later));
  SmallVector<Type> types;
  Axes layout;
  for (OpResult result : results) {
    types.push_back(result.getType());
    llvm::append_range(
        layout,
        cast<graph::DispatchOp>(result.getOwner()).getStoredOrder(result.getResultNumber()));
  }
  llvm::SetVector<Value> inputs = getMergedInputs(earlier, later);
  OpBuilder builder(later);
  auto merged = graph::DispatchOp::create(builder, later.getLoc(), types, inputs.getArrayRef(),
                                          DenseI64ArrayAttr());
  merged->setAttrs(later->getAttrDictionary());
  merged.setLayout(layout);

  Block *body = builder.createBlock(&merged.getGroup());
  IRMapping clones;
  for (Value input : inputs)
    clones.map(input, body->addArgument(input.getType(), input.getLoc()));
  for (graph::DispatchOp part : {earlier, later}) {
    for (auto [input, argument] : llvm::zip(part.getInputs(), part.getBody()->getArguments())) {
      if (input.getDefiningOp() == earlier) {
        unsigned number = cast<OpResult>(input).getResultNumber();
        clones.map(input, graph::createTranspose(builder, input.getLoc(),
                                                 clones.lookup(earlier.getYielded(number)),
                                                 earlier.getStoredOrder(number)));
      }
      clones.map(Value(argument), clones.lookup(input));
    }
    for (Operation &op : part.getBody()->without_terminator())
      builder.clone(op, clones);
  }
  graph::YieldOp::create(
      builder, later.getLoc(), llvm::map_to_vector(results, [&](OpResult result) {
        return clones.lookup(
            cast<graph::DispatchOp>(result.getOwner()).getYielded(result.getResultNumber()));
      }));
  for (auto [result, replacement] : llvm::zip(results, merged.getResults()))
    result.replaceAllUsesWith(replacement);
  later.erase();
  earlier.erase();
  return merged;
}

} // namespace modelc
