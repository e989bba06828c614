// Each elementwise primitive: its scalar op for each kind of element, and its rule for sizes.
#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Core/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace modelc {
namespace {

using Sizes = const std::vector<Size> &;

Location getLocation(const Tensor &x) { return x.getBuilder().getGraph().location; }

ElementType getCommonType(const Tensor &lhs, const Tensor &rhs) {
  if (lhs.getType() != rhs.getType())
    refuse("the operands have different types: {0} and {1}", getName(lhs.getType()),
           getName(rhs.getType()));
  return lhs.getType();
}

template <typename Op>
Tensor apply(const std::vector<Tensor> &operands, const SymbolicBody &symbolic = nullptr) {
  auto body = [&](OpBuilder &ops, ValueRange values) -> Value {
    return Op::create(ops, getLocation(operands[0]), values);
  };
  return applyElementwise(getCommonType(operands.front(), operands.back()), operands, body,
                          symbolic);
}

template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
Tensor applyByType(const Tensor &lhs, const Tensor &rhs, const SymbolicBody &symbolic) {
  if (isFloat(lhs.getType()))
    return apply<FloatOp>({lhs, rhs});
  return isSignedInteger(lhs.getType()) ? apply<SignedOp>({lhs, rhs}, symbolic)
                                        : apply<UnsignedOp>({lhs, rhs}, symbolic);
}

template <typename Op>
Tensor applyToFloat(const Tensor &x) {
  if (!isFloat(x.getType()))
    refuse("the operand is {0}, but a floating-point type is needed", getName(x.getType()));
  return apply<Op>({x});
}

template <typename Op>
Tensor applyToBits(const Tensor &lhs, const Tensor &rhs, const SymbolicBody &onBools = nullptr) {
  if (isFloat(lhs.getType()))
    refuse("the operand is {0}, but an integer or bool is needed", getName(lhs.getType()));
  return apply<Op>({lhs, rhs}, lhs.getType() == ElementType::Bool ? onBools : nullptr);
}

void refuseBool(const Tensor &x) {
  if (x.getType() == ElementType::Bool)
    refuse("arithmetic on bool is not defined");
}

Tensor compare(const Tensor &lhs, const Tensor &rhs, arith::CmpFPredicate onFloats,
               arith::CmpIPredicate onSigned, arith::CmpIPredicate onUnsigned,
               const SymbolicBody &symbolic) {
  ElementType type = getCommonType(lhs, rhs);
  auto body = [&](OpBuilder &ops, ValueRange values) -> Value {
    if (isFloat(type))
      return arith::CmpFOp::create(ops, getLocation(lhs), onFloats, values[0], values[1]);
    return arith::CmpIOp::create(
        ops, getLocation(lhs), isSignedInteger(type) ? onSigned : onUnsigned, values[0], values[1]);
  };
  return applyElementwise(ElementType::Bool, {lhs, rhs}, body, symbolic);
}

/// 1 where the size is positive, else 0.
Size isPositive(const Size &size) { return min(max(size, 0), 1); }

/// Rounding down and toward zero agree only here.
bool areNonNegative(Sizes sizes) { return llvm::all_of(sizes, isNonNegative); }

std::optional<double> getUniformFloat(const Tensor &x) {
  const std::vector<Scalar> &known = x.getState().known;
  if (known.size() != 1 || !isFloat(x.getType()))
    return std::nullopt;
  return std::get<double>(known[0]);
}

/// Devices leave a zero divisor undefined, and some trap on the lowest integer over -1.
Tensor divideSafely(const Tensor &lhs, const Tensor &rhs, const Tensor &byMinusOne,
                    const std::function<Tensor(const Tensor &)> &divideBy) {
  Tensor byZero = equal(rhs, like(rhs, 0));
  if (!isSignedInteger(rhs.getType()))
    return where(byZero, like(lhs, 0), divideBy(where(byZero, like(rhs, 1), rhs)));
  Tensor negates = equal(rhs, like(rhs, -1));
  Tensor result = divideBy(where(byZero | negates, like(rhs, 1), rhs));
  return where(byZero, like(lhs, 0), where(negates, byMinusOne, result));
}

/// A shift by the width or more is undefined on devices.
Tensor shiftSafely(const Tensor &bits, const Tensor &tooFar,
                   const std::function<Tensor(const Tensor &)> &shiftBy) {
  Tensor inRange = (bits >= 0) & (bits < getBitWidth(bits.getType()));
  return where(inRange, shiftBy(where(inRange, bits, like(bits, 0))), tooFar);
}

} // namespace

Tensor like(const Tensor &x, double value) { return x.getBuilder().full(x.getType(), {}, value); }

Tensor wrapAround(const Tensor &x) {
  int width = getBitWidth(x.getType());
  if (isFloat(x.getType()) || width >= 32 || x.getType() == ElementType::Bool)
    return x;
  if (!isSignedInteger(x.getType()))
    return apply<arith::AndIOp>({x, like(x, (1 << width) - 1)});
  Tensor spare = like(x, 32 - width);
  return apply<arith::ShRSIOp>({apply<arith::ShLIOp>({x, spare}), spare});
}

Tensor operator+(const Tensor &lhs, const Tensor &rhs) {
  refuseBool(lhs);
  return wrapAround(
      applyByType<arith::AddFOp, arith::AddIOp>(lhs, rhs, [](Sizes s) { return s[0] + s[1]; }));
}

Tensor operator-(const Tensor &lhs, const Tensor &rhs) {
  refuseBool(lhs);
  return wrapAround(
      applyByType<arith::SubFOp, arith::SubIOp>(lhs, rhs, [](Sizes s) { return s[0] - s[1]; }));
}

Tensor operator*(const Tensor &lhs, const Tensor &rhs) {
  refuseBool(lhs);
  return wrapAround(
      applyByType<arith::MulFOp, arith::MulIOp>(lhs, rhs, [](Sizes s) { return s[0] * s[1]; }));
}

Tensor operator/(const Tensor &lhs, const Tensor &rhs) {
  refuseBool(lhs);
  if (isFloat(lhs.getType()))
    return apply<arith::DivFOp>({lhs, rhs});
  return divideSafely(lhs, rhs, -lhs, [&](const Tensor &divisor) {
    return applyByType<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(lhs, divisor, [](Sizes s) {
      // The numerator's positive and negative parts each round down.
      return isNonNegative(s[1])
                 ? std::optional(floorDiv(max(s[0], 0), s[1]) - floorDiv(max(-s[0], 0), s[1]))
                 : std::nullopt;
    });
  });
}

Tensor operator%(const Tensor &lhs, const Tensor &rhs) {
  refuseBool(lhs);
  if (isFloat(lhs.getType()))
    return apply<arith::RemFOp>({lhs, rhs});
  return divideSafely(lhs, rhs, like(lhs, 0), [&](const Tensor &divisor) {
    return applyByType<arith::RemFOp, arith::RemSIOp, arith::RemUIOp>(lhs, divisor, [](Sizes s) {
      return areNonNegative(s) ? std::optional(mod(s[0], s[1])) : std::nullopt;
    });
  });
}

Tensor operator-(const Tensor &x) {
  return isFloat(x.getType()) ? apply<arith::NegFOp>({x}) : like(x, 0) - x;
}

Tensor operator<(const Tensor &lhs, const Tensor &rhs) {
  return compare(lhs, rhs, arith::CmpFPredicate::OLT, arith::CmpIPredicate::slt,
                 arith::CmpIPredicate::ult, [](Sizes s) { return isPositive(s[1] - s[0]); });
}

Tensor operator<=(const Tensor &lhs, const Tensor &rhs) {
  return compare(lhs, rhs, arith::CmpFPredicate::OLE, arith::CmpIPredicate::sle,
                 arith::CmpIPredicate::ule, [](Sizes s) { return 1 - isPositive(s[0] - s[1]); });
}

Tensor equal(const Tensor &lhs, const Tensor &rhs) {
  return compare(lhs, rhs, arith::CmpFPredicate::OEQ, arith::CmpIPredicate::eq,
                 arith::CmpIPredicate::eq,
                 [](Sizes s) { return 1 - isPositive(max(s[0] - s[1], s[1] - s[0])); });
}

Tensor operator&(const Tensor &lhs, const Tensor &rhs) {
  return applyToBits<arith::AndIOp>(lhs, rhs, [](Sizes s) { return min(s[0], s[1]); });
}

Tensor operator|(const Tensor &lhs, const Tensor &rhs) {
  return applyToBits<arith::OrIOp>(lhs, rhs, [](Sizes s) { return max(s[0], s[1]); });
}

Tensor operator^(const Tensor &lhs, const Tensor &rhs) {
  return applyToBits<arith::XOrIOp>(lhs, rhs,
                                    [](Sizes s) { return max(s[0], s[1]) - min(s[0], s[1]); });
}

Tensor operator~(const Tensor &x) { return wrapAround(x ^ like(x, -1)); }

Tensor shiftLeft(const Tensor &x, const Tensor &bits) {
  return shiftSafely(bits, like(x, 0), [&](const Tensor &count) {
    return wrapAround(applyToBits<arith::ShLIOp>(x, count));
  });
}

Tensor shiftRight(const Tensor &x, const Tensor &bits) {
  bool keepsSign = isSignedInteger(x.getType());
  Tensor tooFar = keepsSign ? where(x < 0, like(x, -1), like(x, 0)) : like(x, 0);
  return shiftSafely(bits, tooFar, [&](const Tensor &count) {
    return keepsSign ? applyToBits<arith::ShRSIOp>(x, count)
                     : applyToBits<arith::ShRUIOp>(x, count);
  });
}

Tensor minimum(const Tensor &lhs, const Tensor &rhs) {
  return applyByType<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>(
      lhs, rhs, [](Sizes s) { return min(s[0], s[1]); });
}

Tensor maximum(const Tensor &lhs, const Tensor &rhs) {
  return applyByType<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>(
      lhs, rhs, [](Sizes s) { return max(s[0], s[1]); });
}

Tensor where(const Tensor &condition, const Tensor &ifTrue, const Tensor &ifFalse) {
  if (condition.getType() != ElementType::Bool)
    refuse("the condition is {0}, but bool is needed", getName(condition.getType()));
  ElementType type = getCommonType(ifTrue, ifFalse);
  const std::vector<Scalar> &known = condition.getState().known;
  if (known.size() == 1 && std::get<Size>(known[0]).isConstant()) {
    Builder &builder = condition.getBuilder();
    Shape shape = broadcastShapes(builder, ifTrue.getShape(), ifFalse.getShape());
    return broadcastTo(std::get<Size>(known[0]) == 0 ? ifFalse : ifTrue,
                       broadcastShapes(builder, shape, condition.getShape()));
  }
  auto body = [&](OpBuilder &ops, ValueRange values) -> Value {
    return arith::SelectOp::create(ops, getLocation(condition), values[0], values[1], values[2]);
  };
  return applyElementwise(type, {condition, ifTrue, ifFalse}, body,
                          [](Sizes s) { return s[0] * s[1] + (1 - s[0]) * s[2]; });
}

Tensor pow(const Tensor &base, const Tensor &exponent) {
  if (!isFloat(base.getType()))
    refuse("the base is {0}, but a floating-point type is needed", getName(base.getType()));
  double power = getUniformFloat(exponent).value_or(0);
  if (power != 0.5 && power != 1 && power != 2 && power != 3)
    return apply<math::PowFOp>({base, exponent});
  Tensor x =
      broadcastTo(base, broadcastShapes(base.getBuilder(), base.getShape(), exponent.getShape()));
  return power == 0.5 ? sqrt(x) : power == 1 ? x : power == 2 ? x * x : x * x * x;
}

Tensor abs(const Tensor &x) {
  if (isFloat(x.getType()))
    return apply<math::AbsFOp>({x});
  return isSignedInteger(x.getType()) ? maximum(x, -x) : x;
}

Tensor exp(const Tensor &x) { return applyToFloat<math::ExpOp>(x); }
Tensor expm1(const Tensor &x) { return applyToFloat<math::ExpM1Op>(x); }
Tensor log(const Tensor &x) { return applyToFloat<math::LogOp>(x); }
Tensor log1p(const Tensor &x) { return applyToFloat<math::Log1pOp>(x); }
Tensor sqrt(const Tensor &x) { return applyToFloat<math::SqrtOp>(x); }
Tensor erf(const Tensor &x) { return applyToFloat<math::ErfOp>(x); }
Tensor tanh(const Tensor &x) { return applyToFloat<math::TanhOp>(x); }
Tensor sin(const Tensor &x) { return applyToFloat<math::SinOp>(x); }
Tensor cos(const Tensor &x) { return applyToFloat<math::CosOp>(x); }
Tensor floor(const Tensor &x) { return applyToFloat<math::FloorOp>(x); }
Tensor ceil(const Tensor &x) { return applyToFloat<math::CeilOp>(x); }
Tensor roundEven(const Tensor &x) { return applyToFloat<math::RoundEvenOp>(x); }

} // namespace modelc
