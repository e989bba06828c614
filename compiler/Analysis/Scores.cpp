#include "compiler/Analysis/Scores.h"

#include "compiler/Analysis/AccessPatterns.h"

using namespace mlir;

namespace modelc {
namespace {

constexpr int64_t kMaxGroup = 64;

/// Where `matmul` is read for the element of `value` at `indices`.
std::optional<Indices> trace(Operation *matmul, Value value, const Indices &indices,
                             DenseSet<Value> &seen) {
  Operation *op = value.getDefiningOp();
  if (op == matmul)
    return indices;
  if (!seen.insert(value).second)
    return std::nullopt;
  if (auto view = dyn_cast_or_null<graph::ViewInterface>(op); view && !view.getPadValue())
    return trace(matmul, view.getSource(), view.mapIndices(indices), seen);
  if (graph::isElementwise(op))
    for (Value input : op->getOperands())
      if (std::optional<Indices> found = trace(matmul, input, indices, seen))
        return found;
  return std::nullopt;
}

} // namespace

std::optional<Scores> Scores::find(graph::AttentionOp attention) {
  linalg::GenericOp matmul =
      graph::findOp(attention->getParentOfType<graph::DispatchOp>(), graph::isContraction);
  Indices all = indicesOf(getShape(attention.getLogits()));
  if (!matmul || Scores{attention, matmul}.locate(all).empty())
    return std::nullopt;
  for (unsigned key : {1, 0}) {
    Scores scores = {attention, matmul, matmul.getDpsInputOperand(1 - key),
                     matmul.getDpsInputOperand(key)};
    auto uses = [&](OpOperand *operand, size_t axis) {
      return llvm::any_of(scores.locate(operand, all, 0),
                          [&](const Size &i) { return i.usesIndex(static_cast<int>(axis)); });
    };
    if (!uses(scores.keys, all.size() - 2) && !uses(scores.queries, all.size() - 1))
      return scores;
  }
  return std::nullopt;
}

Indices Scores::locate(const Indices &indices) const {
  DenseSet<Value> seen;
  return trace(matmul, graph::AttentionOp(attention).getLogits(), indices, seen)
      .value_or(Indices());
}

Indices Scores::locate(OpOperand *operand, const Indices &indices, const Size &step) const {
  linalg::GenericOp generic = matmul;
  Axes reduced = graph::getReductionLoops(generic);
  Indices loops = graph::getLoopIndices(generic, generic.getDpsInitOperand(0), locate(indices));
  place(loops, reduced, delinearize(step, pick(graph::getLoopExtents(generic), reduced)));
  return graph::getOperandIndices(generic, operand, loops);
}

int64_t countHeadsInGroup(graph::AttentionOp attention) {
  std::optional<Scores> scores = Scores::find(attention);
  Shape shape = getShape(attention.getLogits()), batch(shape.begin(), shape.end() - 2);
  for (int64_t group = kMaxGroup; scores && group > 1; --group) {
    if (!isMultipleOf(countElements(batch), group))
      continue;
    Indices own = indicesOf(Shape{group, floorDiv(countElements(batch), group), shape.back(),
                                  scores->getDepth(), getShape(attention).back()});
    Indices logit = delinearize(own[1] * group + own[0], batch), value = logit;
    logit.insert(logit.end(), {0, own[2]});
    value.insert(value.end(), {own[2], own[4]});
    if (!variesWith(scores->keys->get(), scores->locate(scores->keys, logit, own[3]), 0) &&
        !variesWith(attention.getValues(), value, 0))
      return group;
  }
  return 1;
}

} // namespace modelc
