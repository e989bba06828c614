#include "compiler/Analysis/Constants.h"

#include "compiler/Analysis/Quantized.h"
#include "compiler/Weights/Evaluator.h"
#include "compiler/Weights/Recipes.h"
#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {

/// Beyond this, work is left to the device, which keeps recipes small and their recursion shallow.
constexpr int64_t kMaxRecipeDepth = 64;
/// Tables computed from indices, such as a resize's coordinates, are worth storing up to here.
constexpr int64_t kMaxTableElements = 1 << 16;
constexpr int64_t kMaxFillerElements = 1 << 13;
/// This many bytes, such as the zero points of a layer, may be stored widened.
constexpr int64_t kMaxWidenedBytes = 4096;

static int64_t countStatic(Value value) {
  return cast<ShapedType>(value.getType()).getNumElements();
}

/// Whether each element of the result is zero or an element of an operand.
static bool onlyMoves(Operation *op) {
  auto view = dyn_cast<graph::ViewInterface>(op);
  if (!view)
    return isa<graph::ConcatOp>(op);
  TypedAttr pad = view.getPadValue();
  return !pad || matchPattern(pad, m_Zero()) || matchPattern(pad, m_PosZeroFloat());
}

int64_t ConstantAnalysis::getFormatKey(Value value) const {
  graph::DequantizeOp format = getQuantized(value);
  if (!format)
    return isHalf(value) ? 1 : 0;
  return static_cast<int64_t>(format.getBits()) * 4 + (format.getIsSigned() ? 2 : 0) +
         (getElementType(format.getZero()).isF32() ? 1 : 0);
}

bool ConstantAnalysis::findForm(Operation *op, Facts &result) const {
  auto has = [this](Form form) { return [=, this](Value v) { return facts.at(v).form == form; }; };
  OperandRange operands = op->getOperands();
  if (llvm::any_of(operands, has(Form::Quantized))) {
    result.form = Form::Quantized;
    result.format = getQuantized(operands[0]);
    return onlyMoves(op) && llvm::all_of(operands, [&](Value operand) {
             return getFormatKey(operand) == getFormatKey(operands[0]);
           });
  }
  if (auto dequantize = dyn_cast<graph::DequantizeOp>(op)) {
    result.form = Form::Quantized;
    result.format = dequantize;
    result.sourceElements = facts.at(dequantize.getCodes()).sourceElements * 8 /
                            static_cast<int64_t>(dequantize.getBits());
    return true;
  }
  bool isElementwise = graph::isElementwise(op);
  auto isManyBytes = [&](Value v) {
    return getElementType(v).isInteger(8) && countStatic(v) > kMaxWidenedBytes;
  };
  if (llvm::any_of(operands, has(Form::Widened)) ||
      (isElementwise && llvm::any_of(operands, isManyBytes)))
    result.form = packsBytes(op) ? Form::Plain : Form::Widened;
  else if (isElementwise ? getElementType(operands[0]).isF16()
                         : onlyMoves(op) && llvm::all_of(operands, has(Form::Half)))
    result.form = Form::Half;
  return true;
}

void ConstantAnalysis::add(Operation *op) {
  if (!canEvaluate(op))
    return;
  Facts result;
  for (Value operand : op->getOperands()) {
    if (!facts.contains(operand))
      return;
    Facts input = facts.lookup(operand);
    // A short filler between weights, such as a missing bias, is worth storing with them.
    if (isa<graph::ConcatOp>(op) && operand.getDefiningOp<graph::SplatOp>())
      input.sourceElements = kMaxFillerElements;
    result.depth = std::max(result.depth, input.depth + 1);
    result.sourceElements = isa<graph::ConcatOp>(op)
                                ? result.sourceElements + input.sourceElements
                                : std::max(result.sourceElements, input.sourceElements);
  }
  if (!findForm(op, result))
    return;
  int64_t count = countStatic(op->getResult(0));
  if (isa<graph::WeightOp>(op))
    result.sourceElements = count;
  if (isa<graph::IndexOp>(op))
    result.sourceElements = kMaxTableElements;
  result.sourceElements = std::min(result.sourceElements, count);
  if (result.depth <= kMaxRecipeDepth && reads.add(op))
    facts[op->getResult(0)] = result;
}

bool ConstantAnalysis::isConstant(Value value) const {
  return facts.contains(value) && facts.at(value).form != Form::Widened;
}

bool ConstantAnalysis::isCompact(Value value) const {
  return isConstant(value) && facts.lookup(value).sourceElements == countStatic(value);
}

ConstantAnalysis analyzeRecipe(graph::ConstantOp constant) {
  ConstantAnalysis recipe;
  for (Operation &op : constant.getBody()->without_terminator())
    recipe.add(&op);
  return recipe;
}

Magnitudes measureMagnitudes(Value tensor, const WeightStore &store) {
  return store.remember("magnitudes of " + describeRecipe(tensor), [&] {
    Magnitudes found;
    visitElements(tensor, store, [&](const Column &block) {
      for (int64_t bits : block)
        found.add(toFloat(bits));
    });
    for (graph::WeightOp source : tensor.getParentBlock()->getOps<graph::WeightOp>())
      store.evict(static_cast<int64_t>(source.getKey()));
    return found;
  });
}

} // namespace modelc
