#include "compiler/Analysis/Masks.h"

#include "compiler/Analysis/Matchers.h"

using namespace mlir;

namespace modelc {

graph::ViewInterface getPlainView(Value value) {
  auto view = value ? value.getDefiningOp<graph::ViewInterface>() : nullptr;
  return view && !view.getPadValue() ? view : nullptr;
}

bool hasScores(Value value, int steps) {
  Operation *op = value.getDefiningOp();
  if (!op || !value.hasOneUse() || steps == 0)
    return false;
  return graph::isContraction(op) ||
         ((graph::isElementwise(op) || getPlainView(value)) &&
          llvm::any_of(op->getOperands(), [&](Value v) { return hasScores(v, steps - 1); }));
}

bool keepsMask(Value value, Value scores) {
  if (auto difference = matchElementwise<arith::SubFOp>(value))
    return difference[0].tensor == scores;
  auto isModerate = [](TypedAttr number) {
    auto real = dyn_cast_or_null<FloatAttr>(number);
    return real && real.getValueAsDouble() > 0x1p-10 && real.getValueAsDouble() < 0x1p10;
  };
  auto product = matchElementwise<arith::MulFOp>(value);
  return isModerate(product[0].number) || isModerate(product[1].number) ||
         isModerate(matchElementwise<arith::DivFOp>(value)[1].number) ||
         matchElementwise<arith::AddFOp>(value) || matchElementwise<arith::MaximumFOp>(value) ||
         matchElementwise<arith::SelectOp>(value);
}

std::pair<Value, TypedAttr> findNeutralMask(Value value, Value scores) {
  Builder builder(value.getContext());
  if (auto choice = matchElementwise<arith::SelectOp>(value))
    return {choice[0].tensor, builder.getBoolAttr(choice[1].tensor == scores)};
  if (auto difference = matchElementwise<arith::SubFOp>(value))
    return {difference[1].tensor, builder.getF32FloatAttr(0)};
  auto sum = matchElementwise<arith::AddFOp>(value);
  return {sum[sum[0].tensor == scores ? 1 : 0].tensor, builder.getF32FloatAttr(0)};
}

} // namespace modelc
