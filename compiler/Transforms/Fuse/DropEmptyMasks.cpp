// Exporters give attention a mask even where the model has none: a constant of zeros to add, or of
// `true` to select by. Such a mask is removed, so that no kernel reads it.
#include "compiler/Analysis/Constants.h"
#include "compiler/Analysis/Masks.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/WeightPasses.h"
#include "compiler/Weights/Evaluator.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_DROPEMPTYMASKS
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// A larger mask takes too long to look through.
constexpr int64_t kMaxElements = 1 << 22;

class DropEmptyMasks : public impl::DropEmptyMasksBase<DropEmptyMasks> {
public:
  explicit DropEmptyMasks(const WeightStore *store = nullptr) : store(store) {}

private:
  void runOnOperation() override {
    if (!store) {
      getOperation().emitError("masks need the values of the weights");
      return signalPassFailure();
    }
    ConstantAnalysis constants;
    known.clear();
    for (Operation *op : graph::getOpsInOrder(getOperation())) {
      constants.add(op);
      if (auto attention = dyn_cast<graph::AttentionOp>(op))
        dropBefore(attention.getLogits(), constants);
    }
    eraseDeadOps(getOperation());
  }

  void dropBefore(Value value, const ConstantAnalysis &constants) {
    while (hasScores(value) && !graph::isContraction(value.getDefiningOp())) {
      Value scores = *llvm::find_if(value.getDefiningOp()->getOperands(),
                                    [](Value operand) { return hasScores(operand); });
      Value before = std::exchange(value, scores);
      auto [mask, neutral] = findNeutralMask(before, scores);
      while (graph::ViewInterface view = getPlainView(mask))
        mask = view.getSource();
      if (!mask || !constants.canCompute(mask) || !isAll(mask, neutral))
        continue;
      before.replaceAllUsesWith(scores);
      before.getDefiningOp()->erase();
    }
  }

  bool isAll(Value mask, TypedAttr wanted) {
    auto [entry, isNew] =
        known.try_emplace({mask, wanted}, countElements(getShape(mask)).getMax() <= kMaxElements);
    bool &isEqual = entry->second;
    if (isNew && isEqual)
      visitElements(mask, *store, [&, bits = toColumnValue(wanted)](const Column &block) {
        isEqual = isEqual && llvm::count(block, bits) == std::ssize(block);
      });
    return isEqual;
  }

  const WeightStore *store;
  /// Layers share their mask.
  DenseMap<std::pair<Value, Attribute>, bool> known;
};

} // namespace

std::unique_ptr<Pass> createDropEmptyMasks(const WeightStore *store) {
  return std::make_unique<DropEmptyMasks>(store);
}

} // namespace modelc
