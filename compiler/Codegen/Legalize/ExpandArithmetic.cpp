// Vulkan leaves many operations undefined or loose: pow of a negative base, tanh of a large number,
// min of a NaN, a signed remainder. Each is replaced here by operations that are not. The same goes
// for the 64-bit operations that MLIR's emulation does not cover.
#include "compiler/Codegen/Legalize/ExpandArithmetic.h"

#include "compiler/Arithmetic/ExactFormulas.h"
#include "compiler/Arithmetic/FloatParts.h"
#include "compiler/Arithmetic/TexelFormulas.h"
#include "compiler/Arithmetic/Trips.h"
#include "compiler/Codegen/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_EXPANDARITHMETIC
#include "compiler/Codegen/Passes.h.inc"
namespace {

using formulas::X;

bool isWide(X x) { return x.getType().isInteger(64); }
ScalarValue getLowWord(X x) { return x.convert<arith::TruncIOp>(x.getBuilder().getI32Type()); }
ScalarValue negateIf(X condition, X x) { return select(condition, -x, x); }

struct Division {
  ScalarValue quotient, remainder;
};

Division divideUnsigned(X lhs, X rhs) {
  if (!isWide(lhs))
    return {lhs.apply<arith::DivUIOp>(rhs), lhs.apply<arith::RemUIOp>(rhs)};
  // Bit by bit, unless both fit in a word, as sizes and indices mostly do. The numerator shifts out
  // at the top while the quotient shifts in.
  OpBuilder &builder = lhs.getBuilder();
  ScalarValue isShort = getLowWord((lhs | rhs) >> 32) == 0, word = getLowWord(lhs);
  ScalarValue first = word.constant(0), step = word.constant(1);
  ScalarValue last = select(isShort, first, word.constant(64));
  Division ofWords = divideUnsigned(word, select(isShort, getLowWord(rhs), step));
  auto loop = scf::ForOp::create(
      builder, Value(lhs).getLoc(), first, last, step, ValueRange{lhs, lhs.constant(0)},
      [&](OpBuilder &, Location location, Value, ValueRange state) {
        ScalarValue bits(builder, state[0]), before(builder, state[1]);
        ScalarValue doubled = before + before, rest = doubled | (bits >> 63),
                    overflows = before < 0;
        ScalarValue fits = overflows | !rest.isBelowUnsigned(rhs), shifted = bits + bits;
        scf::YieldOp::create(builder, location,
                             ValueRange{shifted | fits.convert<arith::ExtUIOp>(lhs.getType()),
                                        select(fits, rest - rhs, rest)});
      });
  setMaxTrips(loop, 64);
  auto choose = [&](X ifShort, Value ifLong) {
    return select(isShort, ifShort.convert<arith::ExtUIOp>(lhs.getType()), {builder, ifLong});
  };
  return {choose(ofWords.quotient, loop.getResult(0)),
          choose(ofWords.remainder, loop.getResult(1))};
}

Division divideSigned(X lhs, X rhs) {
  ScalarValue topNegative = lhs < 0, bottomNegative = rhs < 0, top = negateIf(topNegative, lhs);
  auto [quotient, remainder] = divideUnsigned(top, negateIf(bottomNegative, rhs));
  return {negateIf(topNegative ^ bottomNegative, quotient), negateIf(topNegative, remainder)};
}

ScalarValue wideToFloat(X x, Type type) {
  auto convertLow = [&](X value) { return getLowWord(value).convert<arith::UIToFPOp>(type); };
  if (type.isF64())
    return convertLow(x >> 32) * 0x1p32 + convertLow(x);
  // Two exact halves of 24 bits, so that only their sum rounds. Below the 48 bits that they hold,
  // rounding needs to know only whether any bit is set.
  ScalarValue isShort = (x >> 48) == 0;
  ScalarValue sticky = ((x & 0xFFFF) + 0xFFFF) >> 16;
  ScalarValue kept = select(isShort, x, (x >> 16) | sticky);
  ScalarValue high = convertLow(kept >> 24) * 0x1p24;
  ScalarValue sum = high + convertLow(kept & 0xFFFFFF);
  return select(isShort, sum, sum * 0x1p16);
}

/// Saturates.
ScalarValue floatToWide(X x, bool isSigned) {
  OpBuilder &builder = x.getBuilder();
  auto widen = [&](X value) {
    return value.convert<arith::FPToUIOp>(builder.getI32Type())
        .convert<arith::ExtUIOp>(builder.getI64Type());
  };
  ScalarValue magnitude = x.apply<math::AbsFOp>();
  ScalarValue high = (magnitude * 0x1p-32).apply<math::FloorOp>(), upper = widen(high) << 32;
  ScalarValue whole = upper | widen(magnitude - high * 0x1p32);
  ScalarValue isNegative = x < 0, lowest = whole.constant(isSigned ? -0x1p63 : 0);
  ScalarValue limit = select(isNegative, lowest, lowest ^ -1);
  ScalarValue isBeyond = magnitude >= (isSigned ? 0x1p63 : 0x1p64);
  return select(isBeyond, limit, negateIf(isNegative, whole));
}

/// Between i64 and f64, word by word, because the i64 is about to become a pair.
ScalarValue bitcastWide(X x) {
  if (isWide(x)) {
    ScalarValue low = getLowWord(x);
    return formulas::joinDouble(low, getLowWord(x >> 32));
  }
  auto widen = [](X word) { return word.convert<arith::ExtUIOp>(word.getBuilder().getI64Type()); };
  auto [low, high] = formulas::splitDouble(x);
  ScalarValue upper = widen(high) << 32;
  return upper | widen(low);
}

/// To shift by nothing, MLIR's emulation would shift a word by 32, which is undefined.
Value shiftWide(Operation *shift, X x, X bits) {
  if (getConstantIntValue(Value(bits)).value_or(0) != 0)
    return {};
  ScalarValue shifted(x.getBuilder(), x.getBuilder().clone(*shift)->getResult(0));
  return select(getLowWord(bits) == 0, x, shifted);
}

/// Null if the op may stay.
Value expandInexact(Operation *op, X a, X b) {
  bool isExact = op->hasAttr(graph::kExactAttribute);
  if (isa<arith::DivFOp>(op))
    return isExact ? formulas::divideExactly(a, b) : formulas::divide(a, b);
  if (isa<math::SqrtOp>(op))
    return isExact ? formulas::sqrtExactly(a) : formulas::sqrt(a);
  return isExact ? formulas::powExactly(a, b) : Value();
}

Value expand(Operation *op, X a, X b) {
  Type type = op->getResult(0).getType();
  bool toWide = type.isInteger(64), isBool = a.getType().isInteger(1);
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](arith::MaximumFOp) { return formulas::maximum(a, b); })
      .Case([&](arith::MinimumFOp) { return formulas::minimum(a, b); })
      .Case([&](arith::RemFOp) { return formulas::fmod(a, b); })
      .Case([&](math::PowFOp) { return formulas::pow(a, b); })
      .Case([&](math::RoundEvenOp) { return formulas::roundEven(a); })
      .Case([&](math::ExpOp) { return formulas::exp(a); })
      .Case([&](arith::BitcastOp) { return toWide || isWide(a) ? bitcastWide(a) : Value(); })
      .Case([&](math::LogOp) { return formulas::log(a); })
      .Case([&](math::Log1pOp) { return formulas::log1p(a); })
      .Case([&](math::ExpM1Op) { return formulas::expm1(a); })
      .Case([&](math::TanhOp) { return formulas::tanh(a); })
      .Case([&](math::ErfOp) { return formulas::erf(a); })
      .Case([&](math::SinOp) { return formulas::sin(a); })
      .Case([&](math::CosOp) { return formulas::cos(a); })
      .Case([&](arith::DivSIOp) { return divideSigned(a, b).quotient; })
      .Case([&](arith::RemSIOp) { return divideSigned(a, b).remainder; })
      .Case([&](arith::DivUIOp) { return toWide ? divideUnsigned(a, b).quotient : Value(); })
      .Case([&](arith::RemUIOp) { return toWide ? divideUnsigned(a, b).remainder : Value(); })
      .Case<arith::ShLIOp, arith::ShRUIOp, arith::ShRSIOp>(
          [&](auto) { return toWide ? shiftWide(op, a, b) : Value(); })
      .Case([&](arith::MaxUIOp) { return isBool ? a | b : Value(); })
      .Case([&](arith::MinUIOp) { return isBool ? a & b : Value(); })
      .Case([&](arith::UIToFPOp) { return isWide(a) ? wideToFloat(a, type) : Value(); })
      .Case([&](arith::SIToFPOp) -> Value {
        if (!isWide(a))
          return {};
        ScalarValue negative = a < 0;
        return negateIf(negative, wideToFloat(negateIf(negative, a), type));
      })
      .Case<arith::FPToSIOp, arith::FPToUIOp>(
          [&](auto) { return toWide ? floatToWide(a, isa<arith::FPToSIOp>(op)) : Value(); })
      .Default([](Operation *) { return Value(); });
}

void expandAll(Operation *root) {
  // A walk does not visit what it makes, and the first one's formulas need the second.
  for (auto replace : {expandInexact, expand})
    root->walk([&](Operation *op) {
      if (op == root || op->getNumOperands() == 0 || op->getNumResults() != 1 ||
          op->hasAttr(formulas::kDriversOwnAttribute))
        return;
      OpBuilder builder(op);
      if (Value expanded = replace(op, {builder, op->getOperands().front()},
                                   {builder, op->getOperands().back()})) {
        op->getResult(0).replaceAllUsesWith(expanded);
        op->erase();
      }
    });
}

int64_t countExpanded(Operation *parent) {
  constexpr int64_t kPerWideOp = 3;
  int64_t count = 0;
  for (Operation &op : parent->getRegion(0).front().without_terminator())
    if (auto loop = dyn_cast<scf::ForOp>(op))
      count += getMaxTrips(loop).value_or(1) * countExpanded(loop);
    else if (!isa<arith::ConstantOp>(op))
      count += op.getResult(0).getType().isInteger(64) ? kPerWideOp : 1;
  return count;
}

class ExpandArithmetic : public impl::ExpandArithmeticBase<ExpandArithmetic> {
  void runOnOperation() override { expandAll(getOperation()); }
};

} // namespace

int64_t countInstructions(Operation *op) {
  OwningOpRef<Operation *> copy = op->clone();
  expandAll(*copy);
  return countExpanded(*copy);
}

} // namespace modelc
