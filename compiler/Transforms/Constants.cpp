#include "compiler/Transforms/Constants.h"

#include "compiler/Weights/Evaluator.h"
#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {

/// Beyond this, work is left to the device, which keeps recipes small and their recursion shallow.
constexpr int64_t kMaxRecipeDepth = 64;
/// Tables computed from indices, such as a resize's coordinates, are worth storing up to here.
constexpr int64_t kMaxTableElements = 1 << 16;
constexpr int64_t kMaxFillerElements = 1 << 13;

static int64_t countStatic(Value value) {
  return cast<ShapedType>(value.getType()).getNumElements();
}

void ConstantAnalysis::add(Operation *op) {
  if (!canEvaluate(op))
    return;
  Facts result;
  for (Value operand : op->getOperands()) {
    // Widening 8-bit weights would undo their quantisation.
    bool dequantizes = graph::isElementwise(op) && getElementType(operand).isInteger(8);
    if (!isConstant(operand) || dequantizes)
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
  int64_t count = countStatic(op->getResult(0));
  if (isa<graph::WeightOp>(op))
    result.sourceElements = count;
  if (isa<graph::IndexOp>(op))
    result.sourceElements = kMaxTableElements;
  result.sourceElements = std::min(result.sourceElements, count);
  if (result.depth <= kMaxRecipeDepth)
    facts[op->getResult(0)] = result;
}

bool ConstantAnalysis::isCompact(Value value) const {
  return isConstant(value) && facts.lookup(value).sourceElements == countStatic(value);
}

} // namespace modelc
