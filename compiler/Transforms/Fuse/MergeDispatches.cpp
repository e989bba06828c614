// Fusion gives each stored tensor a dispatch of its own. This pass then moves a dispatch down into
// a later one nearby, where one kernel does the work of both at no extra cost:
//
//  - a cheap map into its reader, if that takes each element once: a residual add into the next
//    norm, or the halves of a rotary embedding into the cache's write. A sum that others need too
//    becomes a second result;
//  - a matmul into a matmul of the same operand whose epilogue reads it, as in a gated MLP;
//  - a small map into an independent one with the same domain;
//  - in a loop, where every launch is paid in each iteration, any map into one that takes the same
//    elements further. The update of a recurrent layer, with all its states, becomes one kernel.
//
// It runs once tilings are chosen and tuned, so a tuning file knows the dispatches as they were
// before. The later dispatch keeps its tiling; two matmuls share its registers.
#include "compiler/Analysis/AccessPatterns.h"
#include "compiler/Analysis/Explain.h"
#include "compiler/Target/TilingLimits.h"
#include "compiler/Transforms/Fuse/Merging.h"
#include "compiler/Transforms/Passes.h"

#include "mlir/IR/OperationSupport.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_MERGEDISPATCHES
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// A dispatch moves past at most this many others, which keeps its inputs alive for longer.
constexpr size_t kReach = 8;
/// A row's kernel computes its input again in each pass, and a concat at each position.
constexpr int64_t kMaxRepeatedOps = 12, kMaxRowLength = 8192;
constexpr size_t kMaxConcatParts = 3;
/// Larger maps gain nothing from saving a launch.
constexpr int64_t kMaxSiblingElements = 1 << 16;
/// A thread has room for twice as many.
constexpr int64_t kFewAccumulators = 16;
/// Bounds the length of a kernel.
constexpr int64_t kMaxOps = 128;

int64_t countOps(graph::DispatchOp dispatch) {
  int64_t count = 0;
  for (Operation &op : *dispatch.getBody())
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      count += std::ssize(generic.getBody()->getOperations()) - 1;
    else if (isa<graph::GatherOp, graph::ScatterOp, graph::ConcatOp>(op))
      count += op.getNumOperands();
  return count;
}

bool isPlainMap(graph::DispatchOp dispatch) {
  auto scatter = dispatch.getYielded().getDefiningOp<graph::ScatterOp>();
  return isa<graph::MapTilingAttr>(dispatch.getTilingAttr()) &&
         !graph::findOp(dispatch, graph::isReduction) && !(scatter && scatter.getLargest());
}

/// It may come to need no kernel, or be a tap that must leave other kernels as they are.
bool onlyCopies(Operation *op) {
  auto dispatch = dyn_cast<graph::DispatchOp>(op);
  return dispatch && llvm::all_of(dispatch.getBody()->without_terminator(),
                                  llvm::IsaPred<graph::ViewInterface, graph::ConcatOp>);
}

/// How the dispatch that holds a value reads it.
struct Reading {
  /// Each element is needed at one place of the domain, or of a row.
  bool isOnce = true;
  bool throughConcat = false, throughView = false;

  explicit Reading(Value value) { follow(value); }

private:
  void follow(Value value) {
    if (!seen.insert(value).second)
      return;
    for (Operation *user : value.getUsers()) {
      auto view = dyn_cast<graph::ViewOp>(user);
      auto gather = dyn_cast<graph::GatherOp>(user);
      if (isa<graph::YieldOp, graph::ScatterOp>(user) || graph::isRowReduction(user))
        continue;
      if (isa<graph::ConcatOp>(user) && user->getNumOperands() <= kMaxConcatParts)
        throughConcat = true;
      else if (isa<graph::ReshapeOp>(user) ||
               (view && !view.getPad() &&
                countElements(getShape(view)) == countElements(getShape(value))))
        throughView = true;
      else if (!graph::isElementwise(user) && !(gather && gather.getInput() != value))
        isOnce = false;
      if (isOnce)
        follow(user->getResult(0));
    }
  }

  DenseSet<Value> seen;
};

bool shouldInline(graph::DispatchOp map, graph::DispatchOp reader, BlockArgument input) {
  linalg::GenericOp reduction = graph::findOp(reader, graph::isRowReduction);
  bool isRow = isa<graph::RowTilingAttr>(reader.getTilingAttr());
  if (!isPlainMap(map) || graph::storesItself(map.getYielded().getDefiningOp()) ||
      onlyCopies(map) || countOps(map) > kMaxRepeatedOps ||
      (isRow ? graph::countReductionSteps(reduction).getMax() > kMaxRowLength
             : !isPlainMap(reader)))
    return false;
  Reading reading(input);
  Shape domain = isRow ? graph::getLoopExtents(reduction) : reader.getDomain();
  // Anything else was stored for a reason that still holds.
  if (!reading.isOnce || (!isRow && !reading.throughConcat && map->hasOneUse()))
    return false;
  if (map->hasOneUse())
    return true;
  // As a second result, it is stored in the order in which the reader's threads go.
  return !reading.throughConcat && !onlyCopies(reader) && map.getDomain() == domain &&
         reader.getDomain() == domain && map.getStoredOrder() == getReadingOrder(reader);
}

bool areSiblings(graph::DispatchOp first, graph::DispatchOp second) {
  auto isCandidate = [](graph::DispatchOp map) {
    return isPlainMap(map) && !onlyCopies(map) && llvm::none_of(map->getUsers(), onlyCopies);
  };
  return isCandidate(first) && isCandidate(second) && first.getDomain() == second.getDomain() &&
         first.getAxes() == second.getAxes() &&
         countElements(first.getDomain()).getMax() <= kMaxSiblingElements;
}

bool areOneUpdate(graph::DispatchOp first, graph::DispatchOp second) {
  auto isCandidate = [](graph::DispatchOp map) {
    return isPlainMap(map) && !map.getRoutine() &&
           !isa_and_present<graph::ConcatOp>(map.getYielded().getDefiningOp());
  };
  // A large map must keep the order in which it walks through memory.
  bool suitsOrder = first.getAxes() == second.getAxes() ||
                    countElements(first.getDomain()).getMax() <= kMaxSiblingElements;
  return isa<graph::LoopOp>(first->getParentOp()) && isCandidate(first) && isCandidate(second) &&
         suitsOrder && areInStep(first, second);
}

/// Whether two values, each in its own dispatch, are computed alike from the same tensors.
bool areEqual(Value lhs, Value rhs) {
  auto getInput = [](Value value) {
    auto argument = cast<BlockArgument>(value);
    return argument.getOwner()->getParentOp()->getOperand(argument.getArgNumber());
  };
  Operation *left = lhs.getDefiningOp(), *right = rhs.getDefiningOp();
  if (!left || !right)
    return !left && !right && getInput(lhs) == getInput(rhs);
  DenseMap<Value, Value> inner;
  auto matches = [&](Value a, Value b) {
    return success(a.getParentBlock() == left->getBlock() ? areEqual(a, b) : inner.lookup(a) == b);
  };
  return OperationEquivalence::isEquivalentTo(
      left, right, matches, [&](Value a, Value b) { inner[a] = b; },
      OperationEquivalence::IgnoreLocations);
}

/// A tiling for two matmuls, with about the registers of `whole`. Null if the target can run none.
graph::TilingAttr shareBetweenTwo(graph::TilingAttr whole, graph::DispatchOp gate) {
  auto tiling = cast<graph::ContractionTilingAttr>(whole);
  int64_t rows = tiling.getRows(), columns = tiling.getColumns();
  SmallVector<std::pair<int64_t, int64_t>> tiles = {{rows, columns / 2}, {rows / 2, columns}};
  if (rows * columns * tiling.getVector() <= kFewAccumulators)
    tiles.emplace_back(rows, columns);
  for (auto [height, width] : tiles) {
    if (height * width == 0)
      continue;
    graph::TilingAttr shared = graph::ContractionTilingAttr::get(
        tiling.getContext(), tiling.getWorkgroup(), tiling.getLanes(), height, width,
        tiling.getVector(), tiling.getUnroll(), tiling.getBand(), tiling.getSplitRows(),
        tiling.getSimd(), tiling.getSlices(), tiling.getStage(), tiling.getBuffers(),
        tiling.getMatrix(), tiling.getSplits(), tiling.getHalf(), tiling.getTexelBuffers());
    std::optional<std::string> obstacle =
        findObstacle(shared, getTarget(gate), findMatrices(gate), 2);
    if (!obstacle)
      return shared;
    explain(Topic::Fusion, gate.getLoc(), "not merged with the next matmul as {0}, because {1}",
            describeTiling(shared), *obstacle);
  }
  return {};
}

bool isGate(graph::DispatchOp gate, graph::DispatchOp reader, BlockArgument input) {
  auto isSingleMatmul = [](graph::DispatchOp dispatch) {
    return isa<graph::ContractionTilingAttr>(dispatch.getTilingAttr()) &&
           graph::findOps(dispatch, graph::isContraction).size() == 1;
  };
  if (!isSingleMatmul(gate) || !isSingleMatmul(reader) || !gate->hasOneUse() ||
      gate.getDomain() != reader.getDomain() || gate.getAxes() != reader.getAxes())
    return false;
  MatrixProduct first = *matchMatrixProduct(gate), second = *matchMatrixProduct(reader);
  // The epilogue must take the gate's element at its own place, through the gate's layout alone.
  Value value = input;
  Axes order = gate.getStoredOrder();
  if (auto view = input.hasOneUse() ? dyn_cast<graph::ViewOp>(*input.user_begin()) : nullptr;
      view && view.getPermutation() == invertPermutation(order))
    value = view;
  else if (order != allAxes(order.size()))
    return false;
  Reading reading(value);
  return reading.isOnce && !reading.throughView && !reading.throughConcat &&
         first.generic->getAttrDictionary() == second.generic->getAttrDictionary() &&
         first.generic.getResultTypes() == second.generic.getResultTypes() &&
         first.generic->getNumOperands() == second.generic->getNumOperands() &&
         first.rowOperand->getOperandNumber() == second.rowOperand->getOperandNumber() &&
         areEqual(first.rowOperand->get(), second.rowOperand->get());
}

/// Null if the target cannot run two matmuls in one kernel.
graph::DispatchOp mergeMatmuls(graph::DispatchOp gate, graph::DispatchOp reader) {
  graph::TilingAttr tiling = shareBetweenTwo(reader.getTilingAttr(), gate);
  if (!tiling)
    return {};
  SmallVector<Attribute> variants;
  if (ArrayAttr own = reader.getVariantsAttr())
    for (auto variant : own.getAsRange<graph::VariantAttr>()) {
      graph::TilingAttr shared = shareBetweenTwo(variant.getTiling(), gate);
      if (!shared)
        return {};
      variants.push_back(
          graph::VariantAttr::get(gate.getContext(), variant.getAxes(), variant.getUpTo(), shared));
    }
  unsigned rowOperand = matchMatrixProduct(gate)->rowOperand->getOperandNumber();
  graph::DispatchOp merged = merge(gate, reader);
  auto matmuls = graph::findOps(merged, graph::isContraction);
  matmuls[1]->setOperand(rowOperand, matmuls[0]->getOperand(rowOperand));
  merged.setTilingAttr(tiling);
  if (!variants.empty())
    merged.setVariantsAttr(ArrayAttr::get(merged.getContext(), variants));
  return merged;
}

enum class Round : uint8_t { Readers, Updates, Siblings };

class MergeDispatches : public impl::MergeDispatchesBase<MergeDispatches> {
  void runOnOperation() override {
    auto dispatches = graph::getOpsInOrder<graph::DispatchOp>(getOperation());
    MergeRules rules(getOperation());
    // Siblings come last, since a dispatch with two results is inlined no more.
    for (Round round : {Round::Readers, Round::Updates, Round::Siblings}) {
      SmallVector<graph::DispatchOp> kept;
      for (graph::DispatchOp later : dispatches) {
        for (size_t back = 1; back <= std::min(kReach, kept.size()); ++back)
          if (graph::DispatchOp merged = tryMerge(rules, kept.end()[-back], later, round)) {
            kept.erase(kept.end() - std::exchange(back, 0));
            later = merged;
          }
        kept.push_back(later);
      }
      dispatches = kept;
    }
  }

  static graph::DispatchOp tryMerge(const MergeRules &rules, graph::DispatchOp earlier,
                                    graph::DispatchOp later, Round round) {
    SmallVector<BlockArgument> links;
    for (auto [input, argument] : llvm::zip(later.getInputs(), later.getBody()->getArguments()))
      if (input.getDefiningOp() == earlier)
        links.push_back(argument);
    bool isLinked = round == Round::Readers && links.size() == 1 && earlier.getNumResults() == 1;
    bool asGate = isLinked && isGate(earlier, later, links[0]);
    bool asUpdate = round == Round::Updates && areOneUpdate(earlier, later);
    if (!asGate && !asUpdate && !(isLinked && shouldInline(earlier, later, links[0])) &&
        !(round == Round::Siblings && links.empty() && areSiblings(earlier, later)))
      return {};
    const char *obstacle = countOps(earlier) + countOps(later) > kMaxOps
                               ? "the kernel would be too long"
                               : rules.findObstacle(earlier, later, asUpdate);
    if (obstacle) {
      explain(Topic::Fusion, earlier.getLoc(), "not merged into '{0}', because {1}",
              getNodeName(later.getLoc()), obstacle);
      return {};
    }
    return asGate ? mergeMatmuls(earlier, later) : merge(earlier, later);
  }
};

} // namespace
} // namespace modelc
