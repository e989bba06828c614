// Groups grow backward from the outputs. An op joins the group of its readers if there is just one
// and it would compute each element once; otherwise it is stored and starts a group. Since a group
// stores only its last value, groups cannot form a cycle.
//
// A group holds at most one root (a product, a window reduction or attention), reached by
// elementwise ops alone, or any number of reductions over the same rows. Attention also takes the
// product that makes its logits. Weak point: a value with readers in two groups is always stored,
// even where computing it twice would be cheaper. MergeDispatches joins some groups later.
#include "compiler/Analysis/Fusion.h"

#include "compiler/Analysis/Explain.h"
#include "compiler/Analysis/Quantized.h"
#include "compiler/Analysis/Texels.h"
#include "dialects/Graph/Generics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <deque>

using namespace mlir;

namespace modelc {
namespace {

/// Bounds the size of a kernel, and the depth of the generators' recursion.
constexpr size_t kMaxGroupOps = 192;

/// The shapes before and after a row reduction.
using Rows = std::pair<Shape, Shape>;

Rows getRows(Operation *reduction) {
  return {getShape(reduction->getOperand(0)), getShape(reduction->getResult(0))};
}

bool isRoot(Operation *op) {
  return (isa<graph::RoutineInterface>(op) && !graph::storesItself(op)) ||
         (graph::isReduction(op) && !graph::isRowReduction(op));
}

struct Group : FusionGroup {
  bool hasRoot = false, hasScores = false;
  std::optional<Rows> rows;

  bool canTakeRoot() const { return !hasRoot && !rows; }
  bool canTake(const Rows &other) const { return !hasRoot && (!rows || *rows == other); }
};

/// How a group reads a value.
struct Read {
  Group *group;
  /// The last op on the way that changed the indices. Null where they are the group's own.
  Operation *through = nullptr;
  /// Whether an element is read more than once.
  bool repeated = false;
  /// The sum of `getNesting` over the views on the way.
  int nesting = 0;
  /// Whether it is on the way to attention's logits.
  bool asLogits = false;
  /// Whether anything but a reshape has changed the indices.
  bool reordered = false;
};

int getNesting(Operation *op) {
  auto view = dyn_cast<graph::ViewInterface>(op);
  return view ? graph::getNesting(view.mapIndices(indicesOf(getShape(op->getResult(0))))) : 0;
}

/// Whether a view must be stored, to keep the index formulas of its readers small.
bool nestsTooDeeply(Operation *op, ArrayRef<Read> readers) {
  Type element = getElementType(op->getResult(0));
  return getLoadedType(element) == element && llvm::any_of(readers, [&](const Read &read) {
           return read.nesting > 0 && read.nesting + getNesting(op) > graph::kMaxNesting;
         });
}

/// The size of what a reader of the value binds, which may be narrower than the value. Texels count
/// as nothing, because they are never bound in pieces.
int64_t getStoredBytes(Value value) {
  for (Operation *op = value.getDefiningOp(); op && op->getNumOperands() > 0 && isFreeToRepeat(op);
       op = value.getDefiningOp())
    value = op->getOperand(0);
  return findTexels(value) ? 0 : getMaxBytes(value.getType());
}

/// Whether a few integer steps make the value from a loop's counter, as they do a collected
/// result's offsets.
bool followsCounter(Value value, int steps = 4) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    return isa<graph::LoopOp>(argument.getOwner()->getParentOp()) &&
           argument == argument.getOwner()->getArguments().back();
  Operation *op = value.getDefiningOp();
  auto isFixed = [](Value operand) {
    return isa_and_present<graph::EmptyOp, graph::IndexOp, graph::ConstantOp>(
        operand.getDefiningOp());
  };
  auto varying = llvm::filter_to_vector(op->getOperands(), std::not_fn(isFixed));
  return steps > 0 && getElementType(value).isInteger(32) && varying.size() == 1 &&
         (graph::isElementwise(op) || isa<graph::ViewOp>(op)) &&
         followsCounter(varying[0], steps - 1);
}

class Planner {
public:
  Planner(Operation *function, bool fuse) : ops(graph::getOpsInOrder(function)), fuse(fuse) {}

  std::vector<FusionGroup> run(ArrayRef<Value> outputs) {
    for (Operation *op : ops)
      traceOrigin(op);
    DenseSet<Value> stored(outputs.begin(), outputs.end());
    for (Operation &op : llvm::make_pointee_range(llvm::reverse(ops))) {
      if (isa<graph::ConstantOp, graph::IfOp, graph::LoopOp>(op))
        continue;
      if (isa<graph::RoutineInterface>(op) && graph::storesItself(&op)) {
        groups.emplace_front().results = op.getResults();
        join(&op, {&groups.front()});
        continue;
      }
      for (Value result : op.getResults()) {
        SmallVector<Read, 1> readers = reads.lookup(result);
        bool mustStore = stored.contains(result);
        if (isa<graph::ViewInterface>(op) && nestsTooDeeply(&op, readers)) {
          mustStore = true;
        } else if (isFreeToRepeat(&op) || (fuse && !mustStore && followsCounter(result))) {
          for (Read read : readers)
            join(&op, read);
        } else if (!mustStore && !readers.empty()) {
          const char *obstacle = findObstacle(&op, readers);
          if ((mustStore = obstacle != nullptr))
            explain(Topic::Fusion, op.getLoc(), "stored, because {0}", obstacle);
          else
            join(&op, readers[0]);
        }
        if (mustStore) {
          groups.emplace_front().results = {result};
          join(&op, {&groups.front()});
        }
      }
    }
    for (Group &group : groups)
      std::ranges::reverse(group.ops);
    return {groups.begin(), groups.end()};
  }

private:
  /// Notes which values could be an epilogue, and which hold one number for each row.
  void traceOrigin(Operation *op) {
    if (isRoot(op))
      afterRoot.insert(op);
    else if (graph::isRowReduction(op))
      perRow[op] = getRows(op);
    if (!graph::isElementwise(op))
      return;
    for (Value input : op->getOperands()) {
      Operation *producer = input.getDefiningOp();
      if (afterRoot.contains(producer) && llvm::all_of(input.getUsers(), graph::isElementwise))
        afterRoot.insert(op);
      if (auto found = perRow.find(producer); found != perRow.end())
        perRow[op] = Rows(found->second);
    }
  }

  /// Why the op cannot join its readers' group, or null.
  const char *findObstacle(Operation *op, ArrayRef<Read> readers) const {
    const Read &read = readers[0];
    if (!fuse)
      return "fusion is off";
    if (readers.size() > 1)
      return "several dispatches read it";
    if (read.repeated)
      return "its reader needs each element more than once";
    if (read.group->ops.size() >= kMaxGroupOps)
      return "its reader's dispatch is full";
    if (op->getBlock() != read.group->results[0].getParentBlock())
      return "its reader is in another branch or loop";
    if (graph::storesItself(op))
      return "it decides where its elements go";
    if (auto concat = dyn_cast<graph::ConcatOp>(op); concat && hasManyUnknownParts(concat))
      return "it joins too many parts of unknown lengths to repeat in each pass of a reader";
    base::TargetAttr target = getTarget(op);
    if (isa<graph::GatherOp>(op) && !target.getDeviceAddresses() &&
        getStoredBytes(op->getOperand(0)) > target.getBindingBytes() * 2 / 5)
      return "its table is so large that it needs a binding of its own";
    if (read.asLogits && graph::isContraction(op))
      return read.group->hasScores || !getElementType(op->getResult(0)).isF32()
                 ? "attention takes just one matmul, of floats"
                 : nullptr;
    if (read.asLogits && graph::isElementwise(op))
      return nullptr;
    // An epilogue is free in its root's kernel, so it goes nowhere that the root cannot follow.
    bool isEpilogue = afterRoot.contains(op);
    if (!isEpilogue && !graph::isRowReduction(op))
      return nullptr;
    if (read.through)
      return "it comes from a reduction, and its reader takes the elements in another order";
    return (isEpilogue ? read.group->canTakeRoot() : read.group->canTake(getRows(op)))
               ? nullptr
               : "its reader's dispatch has a reduction of another kind";
  }

  /// The rows that `op` spreads one value over, if the group can compute that value itself.
  std::optional<Rows> matchRowBroadcast(Operation *op, const Read &read) const {
    auto view = dyn_cast<graph::ViewOp>(op);
    auto found = view ? perRow.find(view.getInput().getDefiningOp()) : perRow.end();
    if (found == perRow.end() || read.through || read.repeated || view.getPad())
      return std::nullopt;
    const auto &[full, reduced] = found->second;
    Indices indices = indicesOf(full);
    for (auto [index, extent] : llvm::zip(indices, reduced))
      index = extent == 1 ? 0 : index;
    if (view.getMap().getDomain() != full || view.getMap().getResults() != indices ||
        !read.group->canTake(found->second))
      return std::nullopt;
    return found->second;
  }

  void join(Operation *op, Read read) {
    Group &group = *read.group;
    if (!group.ops.empty() && group.ops.back() == op)
      return;
    group.ops.push_back(op);
    // A gather reads its positions at its own indices, as an elementwise op would.
    if (auto gather = dyn_cast<graph::GatherOp>(op)) {
      for (Value positions : gather.getPositions())
        addRead(positions, read);
      return addRead(gather.getInput(), {&group, op, /*repeated=*/true, read.nesting, read.asLogits,
                                         /*reordered=*/true});
    }
    if (graph::isRowReduction(op)) {
      group.rows = getRows(op);
    } else if (std::optional<Rows> rows = matchRowBroadcast(op, read)) {
      group.rows = rows;
    } else if (!graph::isElementwise(op)) {
      group.hasRoot = group.hasRoot || isRoot(op);
      group.hasScores = group.hasScores || (read.asLogits && graph::isContraction(op));
      read.through = op;
    }
    for (OpOperand &operand : op->getOpOperands())
      addRead(operand.get(),
              {&group, read.through, read.repeated || (read.through == op && repeats(operand)),
               read.nesting + getNesting(op), read.asLogits || isa<graph::AttentionOp>(op),
               read.reordered || !(graph::isElementwise(op) || isa<graph::ReshapeOp>(op))});
  }

  static bool repeats(OpOperand &operand) {
    Operation *op = operand.getOwner();
    // A concat computes every input at every position, and masks all but one.
    if (isa<graph::ConcatOp>(op))
      return true;
    if (auto routine = dyn_cast<graph::RoutineInterface>(op))
      return routine.rereads(operand.getOperandNumber());
    if (isa<graph::ScatterOp>(op))
      return false;
    auto generic = dyn_cast<linalg::GenericOp>(op);
    Shape domain = generic ? graph::getLoopExtents(generic) : getShape(op->getResult(0));
    return graph::isContraction(op) ||
           countElements(domain).getMax() > countElements(getShape(operand.get())).getMax();
  }

  void addRead(Value value, const Read &read) {
    SmallVector<Read, 1> &readers = reads[value];
    auto *earlier = llvm::find_if(readers, [&](const Read &r) { return r.group == read.group; });
    if (earlier == readers.end())
      return readers.push_back(read);
    // Different reshapes still lead a thread to the same element.
    earlier->reordered = earlier->reordered || read.reordered;
    earlier->repeated = earlier->repeated || read.repeated ||
                        (earlier->through != read.through && earlier->reordered);
    earlier->through = earlier->through ? earlier->through : read.through;
    earlier->nesting = std::max(earlier->nesting, read.nesting);
  }

  SmallVector<Operation *> ops;
  bool fuse;
  std::deque<Group> groups;
  DenseMap<Value, SmallVector<Read, 1>> reads;
  DenseSet<Operation *> afterRoot;
  DenseMap<Operation *, Rows> perRow;
};

} // namespace

bool hasManyUnknownParts(graph::ConcatOp concat) {
  constexpr size_t kFew = 8;
  return concat.getInputs().size() > kFew &&
         getShape(concat.getType())[concat.getAxis()].getTerms().size() > kFew;
}

bool isFreeToRepeat(Operation *op) {
  if (isa<graph::ViewInterface, graph::SplatOp, graph::EmptyOp, graph::IndexOp>(op) ||
      normalizesTexels(op))
    return true;
  // Four neighbouring bytes are one load, and storing nibbles as bytes would double the traffic.
  if (packsBytes(op) || op->hasAttr(kWidensNibblesAttribute))
    return true;
  if (!graph::isElementwise(op) || op->getNumOperands() != 2)
    return false;
  // Only casts of what is stored anyway: the cast of a computed value belongs with its producer.
  Operation *producer = op->getOperand(0).getDefiningOp();
  while (auto view = dyn_cast_or_null<graph::ViewInterface>(producer))
    producer = view.getSource().getDefiningOp();
  // One number out of several, such as a zero point beside its scale, is not worth a dispatch.
  bool isPicked = countElements(getShape(op->getResult(0))) == 1 && producer &&
                  countElements(getShape(producer->getResult(0))) != 1;
  return (isPicked || !isa_and_present<linalg::GenericOp>(producer)) &&
         llvm::all_of(cast<linalg::GenericOp>(op).getBody()->without_terminator(),
                      llvm::IsaPred<CastOpInterface>);
}

std::vector<FusionGroup> planFusion(Operation *function, ArrayRef<Value> outputs, bool fuse) {
  return Planner(function, fuse).run(outputs);
}

} // namespace modelc
