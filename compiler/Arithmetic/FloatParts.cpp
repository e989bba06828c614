#include "compiler/Arithmetic/FloatParts.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace modelc::formulas {

static int getInfinityWord(X x) { return isDouble(x) ? 0x7FF00000 : 0x7F800000; }

Words splitDouble(X x) {
  ScalarValue words =
      x.convert<vector::BroadcastOp>(VectorType::get(1, x.getType()))
          .convert<vector::BitCastOp>(VectorType::get(2, x.getBuilder().getI32Type()));
  return {words.create<vector::ExtractOp>(Value(words), int64_t{0}),
          words.create<vector::ExtractOp>(Value(words), int64_t{1})};
}

ScalarValue joinDouble(X low, X high) {
  SmallVector<Value> words = {low, high};
  ScalarValue whole =
      low.create<vector::FromElementsOp>(VectorType::get(2, low.getType()), ValueRange(words))
          .convert<vector::BitCastOp>(VectorType::get(1, low.getBuilder().getF64Type()));
  return whole.create<vector::ExtractOp>(Value(whole), int64_t{0});
}

ScalarValue getTopWord(X x) { return isDouble(x) ? splitDouble(x).high : x.bitcast(); }

ScalarValue isFinite(X x) { return (getTopWord(x) & INT32_MAX) < getInfinityWord(x); }

ScalarValue isNaN(X x) {
  ScalarValue top = getTopWord(x) & INT32_MAX;
  if (isDouble(x))
    top = top | splitDouble(x).low.apply<arith::MinUIOp>(top.constant(1));
  return top > getInfinityWord(x);
}

ScalarValue flipSignByWord(X x, X word) {
  ScalarValue own = getTopWord(x), top = own ^ (word & INT32_MIN);
  return isDouble(x) ? joinDouble(splitDouble(x).low, top) : top.bitcast();
}

ScalarValue evaluate(X x, ArrayRef<double> coefficients) {
  ScalarValue sum = x.constant(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = sum.apply<math::FmaOp>(x, x.constant(coefficient));
  return sum;
}

} // namespace modelc::formulas
