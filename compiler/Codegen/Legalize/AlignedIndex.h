// A kernel's indices count elements, and an access to a vector or a word needs one that counts
// those. A driver cannot see through a shift, so it would keep the whole sum inside a loop. An
// aligned index is therefore emitted as a product, whose factor can be taken off again.
#pragma once

#include "compiler/Arithmetic/Scalar.h"

#include "mlir/IR/Matchers.h"

namespace modelc {

/// `index` is a multiple of 2^`bits`.
inline ScalarValue divideIndex(mlir::OpBuilder &builder, mlir::Value index, int bits) {
  ScalarValue value(builder, index);
  auto divide = [&](mlir::Value part) -> std::optional<double> {
    llvm::APInt number;
    if (!matchPattern(part, mlir::m_ConstantInt(&number)) ||
        std::cmp_less(number.countr_zero(), bits))
      return std::nullopt;
    return static_cast<double>(number.getSExtValue() >> bits);
  };
  if (std::optional<double> number = divide(index))
    return value.constant(*number);
  if (auto product = index.getDefiningOp<mlir::arith::MulIOp>())
    if (std::optional<double> factor = divide(product.getRhs()))
      return *factor == 1 ? ScalarValue(builder, product.getLhs())
                          : ScalarValue(builder, product.getLhs()) * *factor;
  if (auto sum = index.getDefiningOp<mlir::arith::AddIOp>())
    if (std::optional<double> offset = divide(sum.getRhs()))
      return divideIndex(builder, sum.getLhs(), bits) + *offset;
  if (auto choice = index.getDefiningOp<mlir::arith::SelectOp>()) {
    ScalarValue chosen = divideIndex(builder, choice.getTrueValue(), bits);
    return select({builder, choice.getCondition()}, chosen,
                  divideIndex(builder, choice.getFalseValue(), bits));
  }
  return value.apply<mlir::arith::ShRSIOp>(value.constant(bits));
}

} // namespace modelc
