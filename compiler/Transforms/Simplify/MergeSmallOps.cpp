// A graph of thousands of small branches would spend its time launching kernels. Ops at one depth
// cannot depend on each other, so those of one form become one op over stacked operands, and each
// old result a slice of the new one. Their readers then read slices of one tensor, which stack for
// free, and so whole branches merge. A concatenation of many such slices becomes one gather.
//
// Weak point: ops merge only if their shapes are equal, and never if they read different inputs of
// the model, each of which has a buffer of its own.
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/Simplify/Stacks.h"
#include "compiler/Transforms/WeightPasses.h"
#include "dialects/Graph/Generics.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_MERGESMALLOPS
#include "compiler/Transforms/Passes.h.inc"
namespace {

constexpr size_t kMinMerged = 16;
/// An op with more steps than this takes longer than its launch.
constexpr int64_t kMaxSmallSteps = 1 << 17;
constexpr int64_t kMaxMergedSteps = 1 << 28, kMaxGatheredElements = 1 << 20;

/// The most steps of the op, or elements of one of its tensors that may have to be stacked.
int64_t measure(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  int64_t size = generic ? countElements(graph::getLoopExtents(generic)).getMax() : 1;
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
    size = std::max(size, countElements(getShape(value)).getMax());
  return size;
}

/// The tensor that a chain of views starts from, and the indices there. A pad ends the chain.
Value traceViews(Value value, Indices &indices) {
  for (graph::ViewInterface view;
       (view = value.getDefiningOp<graph::ViewInterface>()) && !view.getPadValue();
       value = view.getSource())
    indices = view.mapIndices(indices);
  return value;
}

class Merger {
public:
  Merger(Block &block, WeightStore *store, const ConstantAnalysis &constants, bool firstRules)
      : block(block), constants(constants), stacker(store, constants),
        builder(block.getTerminator()), firstRules(firstRules) {}

  void run() {
    for (const auto &level : sortByDepth()) {
      llvm::MapVector<int64_t, SmallVector<Operation *>> byForm;
      for (Operation *op : level) {
        auto concat = dyn_cast<graph::ConcatOp>(op);
        if (!(concat && !merged.empty() && gatherParts(concat)) && level.size() >= kMinMerged &&
            isCandidate(op))
          byForm[stacker.getForm(op)].push_back(op);
      }
      for (ArrayRef<Operation *> ops : llvm::make_second_range(byForm))
        for (size_t most = kMaxMergedSteps / measure(ops[0]); ops.size() >= kMinMerged;
             ops = ops.drop_front(std::min(most, ops.size())))
          merge(ops.take_front(most));
    }
    if (!merged.empty())
      sortTopologically(&block);
  }

private:
  /// Views are left out: they are stacked when their readers are.
  std::vector<SmallVector<Operation *>> sortByDepth() {
    std::vector<SmallVector<Operation *>> levels;
    DenseMap<Operation *, size_t> depths;
    for (Operation &op : block.without_terminator()) {
      size_t depth = 0;
      op.walk([&](Operation *part) {
        for (Value operand : part->getOperands())
          depth = std::max(depth, depths.lookup(operand.getDefiningOp()));
      });
      if (op.getNumResults() != 0 && op.getNumOperands() + op.getNumRegions() != 0 &&
          !isa<graph::ViewInterface>(op) && !constants.isConstant(op.getResult(0))) {
        levels.resize(std::max(levels.size(), depth + 1));
        levels[depth++].push_back(&op);
      }
      depths[&op] = depth;
    }
    return levels;
  }

  bool isCandidate(Operation *op) const {
    return canBatch(op, [](Value) { return true; }) &&
           (!op->hasAttr("checked") || (isa<graph::GatherOp>(op) && !firstRules)) &&
           measure(op) <= kMaxSmallSteps;
  }

  /// A failure names its node, and a merged check cannot tell which that is.
  static void shareBlame(Operation *check, size_t count) {
    auto node = check->getLoc()->findInstanceOf<NameLoc>();
    if (!node)
      return;
    std::string kind = llvm::formatv("{0}; or one of {1} other nodes like it",
                                     getNodeName(node.getChildLoc()), count - 1);
    check->setLoc(getNodeLocation(check->getContext(), node.getName(), kind));
  }

  void merge(ArrayRef<Operation *> ops) {
    builder.setInsertionPoint(ops.back());
    for (auto [number, stack] : llvm::enumerate(stacker.stackResults(builder, ops))) {
      merged.insert(stack);
      if (stack.getDefiningOp()->hasAttr("checked"))
        shareBlame(stack.getDefiningOp(), ops.size());
      for (auto [place, op] : llvm::enumerate(ops)) {
        Shape shape = getShape(op->getResult(number));
        Indices indices = withLeading(static_cast<int64_t>(place), indicesOf(shape));
        replace(op->getResult(number),
                graph::ViewOp::create(builder, op->getLoc(), stack, shape, indices));
      }
    }
  }

  /// Views of the new slice are composed with it, so that they are slices too.
  static void replace(Value old, Value slice) {
    old.replaceAllUsesWith(slice);
    for (Operation *user : llvm::to_vector(slice.getUsers()))
      if (SmallVector<OpFoldResult> same; isa<graph::ViewOp>(user))
        (void)user->fold(same);
  }

  /// False unless the parts are many, and are views of few tensors.
  bool gatherParts(graph::ConcatOp concat) {
    Shape shape = getShape(concat.getType());
    if (concat.getInputs().size() < kMinMerged || !concat.getType().hasStaticShape() ||
        concat.getType().getNumElements() > kMaxGatheredElements)
      return false;
    llvm::MapVector<Value, Size> starts;
    Size total, position;
    std::vector<int32_t> offsets(concat.getType().getNumElements());
    for (Value part : concat.getInputs()) {
      Shape own = getShape(part);
      Indices indices = indicesOf(own);
      Value source = traceViews(part, indices);
      if (starts.insert({source, total}).second)
        total = total + countElements(getShape(source));
      Size offset = starts[source] + linearize(indices, getShape(source));
      for (int64_t element = 0; element < countElements(own).getMax(); ++element) {
        Indices at = delinearize(element, own);
        std::optional<int64_t> found = offset.substituteIndices(at).asConstant();
        if (!found || starts.size() > concat.getInputs().size() / 4 ||
            total.getMax() > kMaxMergedSteps)
          return false;
        at[concat.getAxis()] = at[concat.getAxis()] + position;
        offsets[linearize(at, shape).getConstantTerm()] = static_cast<int32_t>(*found);
      }
      position = position + own[concat.getAxis()];
    }

    builder.setInsertionPoint(concat);
    Location location = concat.getLoc();
    SmallVector<Value> flat;
    for (Value source : llvm::make_first_range(starts))
      flat.push_back(builder.createOrFold<graph::ReshapeOp>(
          location, source, Shape{countElements(getShape(source))}));
    Value all =
        flat.size() == 1
            ? flat[0]
            : graph::ConcatOp::create(builder, location,
                                      getTensorType({total}, getElementType(concat)), flat, 0);
    bool isInOrder = total == std::ssize(offsets) &&
                     llvm::equal(offsets, llvm::seq(static_cast<int32_t>(offsets.size())));
    concat.replaceAllUsesWith(
        isInOrder ? builder.createOrFold<graph::ReshapeOp>(location, all, shape)
                  : Stacker::gatherFlat(builder, all,
                                        stacker.createTable(builder, location, shape, offsets)));
    return true;
  }

  Block &block;
  const ConstantAnalysis &constants;
  Stacker stacker;
  OpBuilder builder;
  DenseSet<Value> merged;
  bool firstRules;
};

class MergeSmallOps : public impl::MergeSmallOpsBase<MergeSmallOps> {
public:
  explicit MergeSmallOps(WeightStore *store = nullptr, bool firstRules = false)
      : store(store), firstRules(firstRules) {}

private:
  void runOnOperation() override {
    eraseDeadOps(getOperation());
    ConstantAnalysis constants;
    llvm::SetVector<Block *> blocks;
    DenseSet<Block *> reading;
    for (Operation *op : graph::getOpsInOrder(getOperation())) {
      constants.add(op);
      blocks.insert(op->getBlock());
      if (isa<graph::ReadOp>(op))
        reading.insert(op->getBlock());
    }
    // No operand shows which ops need a size that is read, so their order must stay.
    for (Block *block : blocks)
      if (!reading.contains(block))
        Merger(*block, store, constants, firstRules).run();
    eraseDeadOps(getOperation());
  }

  WeightStore *store;
  bool firstRules;
};

} // namespace

std::unique_ptr<Pass> createMergeSmallOps(WeightStore *store, bool firstRules) {
  return std::make_unique<MergeSmallOps>(store, firstRules);
}

} // namespace modelc
