// A scalar value with operators, so that code which emits arithmetic reads like the arithmetic.
//
//   ScalarValue x(builder, value);
//   Value y = select(x < 0, -x, x * 2);
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace modelc {

/// Integer comparisons are signed, and `>>` shifts zeros in.
class ScalarValue {
public:
  ScalarValue(mlir::OpBuilder &builder, mlir::Value value) : builder(&builder), value(value) {}
  operator mlir::Value() const { return value; }

  mlir::OpBuilder &getBuilder() const { return *builder; }
  mlir::Type getType() const { return value.getType(); }
  bool isFloat() const { return llvm::isa<mlir::FloatType>(getType()); }

  template <typename Op, typename... Args>
  ScalarValue create(Args... args) const {
    return {*builder, Op::create(*builder, value.getLoc(), args...)};
  }
  template <typename Op, typename... Others>
  ScalarValue apply(const Others &...others) const {
    return create<Op>(value, others.value...);
  }
  template <typename Op>
  ScalarValue convert(mlir::Type type) const {
    return create<Op>(type, value);
  }

  /// A number of this value's type.
  ScalarValue constant(double number) const {
    if (isFloat())
      return create<mlir::arith::ConstantOp>(builder->getFloatAttr(getType(), number));
    llvm::APInt bits(64, static_cast<int64_t>(number));
    return create<mlir::arith::ConstantOp>(
        builder->getIntegerAttr(getType(), bits.trunc(getType().getIntOrFloatBitWidth())));
  }

  /// Between f32 and i32.
  ScalarValue bitcast() const {
    return convert<mlir::arith::BitcastOp>(isFloat() ? mlir::Type(builder->getI32Type())
                                                     : builder->getF32Type());
  }

  ScalarValue compare(mlir::arith::CmpFPredicate onFloats, mlir::arith::CmpIPredicate onIntegers,
                      const ScalarValue &other) const {
    return isFloat() ? create<mlir::arith::CmpFOp>(onFloats, value, other.value)
                     : create<mlir::arith::CmpIOp>(onIntegers, value, other.value);
  }
  ScalarValue isBelowUnsigned(const ScalarValue &other) const {
    return create<mlir::arith::CmpIOp>(mlir::arith::CmpIPredicate::ult, value, other.value);
  }

  ScalarValue operator-() const {
    return isFloat() ? apply<mlir::arith::NegFOp>() : constant(0).apply<mlir::arith::SubIOp>(*this);
  }
  ScalarValue operator!() const { return apply<mlir::arith::XOrIOp>(constant(1)); }

private:
  mlir::OpBuilder *builder;
  mlir::Value value;
};

inline ScalarValue select(const ScalarValue &condition, const ScalarValue &ifTrue,
                          const ScalarValue &ifFalse) {
  return condition.apply<mlir::arith::SelectOp>(ifTrue, ifFalse);
}

#define MODELC_OPERATOR(OP, RESULT)                                                                \
  inline ScalarValue operator OP(const ScalarValue &lhs, const ScalarValue &rhs) {                 \
    using namespace mlir::arith;                                                                   \
    return RESULT;                                                                                 \
  }                                                                                                \
  inline ScalarValue operator OP(const ScalarValue &lhs, double rhs) {                             \
    return lhs OP lhs.constant(rhs);                                                               \
  }                                                                                                \
  inline ScalarValue operator OP(double lhs, const ScalarValue &rhs) {                             \
    return rhs.constant(lhs) OP rhs;                                                               \
  }
MODELC_OPERATOR(+, lhs.isFloat() ? lhs.apply<AddFOp>(rhs) : lhs.apply<AddIOp>(rhs))
MODELC_OPERATOR(-, lhs.isFloat() ? lhs.apply<SubFOp>(rhs) : lhs.apply<SubIOp>(rhs))
MODELC_OPERATOR(*, lhs.isFloat() ? lhs.apply<MulFOp>(rhs) : lhs.apply<MulIOp>(rhs))
MODELC_OPERATOR(/, lhs.apply<DivFOp>(rhs))
MODELC_OPERATOR(&, lhs.apply<AndIOp>(rhs))
MODELC_OPERATOR(|, lhs.apply<OrIOp>(rhs))
MODELC_OPERATOR(^, lhs.apply<XOrIOp>(rhs))
MODELC_OPERATOR(<<, lhs.apply<ShLIOp>(rhs))
MODELC_OPERATOR(>>, lhs.apply<ShRUIOp>(rhs))
MODELC_OPERATOR(==, lhs.compare(CmpFPredicate::OEQ, CmpIPredicate::eq, rhs))
MODELC_OPERATOR(<, lhs.compare(CmpFPredicate::OLT, CmpIPredicate::slt, rhs))
MODELC_OPERATOR(>, lhs.compare(CmpFPredicate::OGT, CmpIPredicate::sgt, rhs))
MODELC_OPERATOR(>=, lhs.compare(CmpFPredicate::OGE, CmpIPredicate::sge, rhs))
#undef MODELC_OPERATOR

} // namespace modelc
