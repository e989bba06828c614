#include "compiler/Codegen/MathFormulas.h"

#include "compiler/Codegen/Trips.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

#include <limits>
#include <numbers>

using namespace mlir;

namespace modelc::formulas {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr int kMagnitude = 0x7FFFFFFF, kInfinityBits = 0x7F800000, kMantissa = 0x7FFFFF;

ScalarValue abs(X x) { return x.apply<math::AbsFOp>(); }
ScalarValue exp(X x) { return x.apply<math::ExpOp>(); }
ScalarValue getMagnitudeBits(X x) { return x.bitcast() & kMagnitude; }
ScalarValue isFinite(X x) { return getMagnitudeBits(x) < kInfinityBits; }
ScalarValue toFloat(X n) { return n.convert<arith::SIToFPOp>(n.getBuilder().getF32Type()); }

ScalarValue flipSignBy(X x, X sign) {
  ScalarValue bits = x.bitcast();
  return (bits ^ (sign.bitcast() & INT32_MIN)).bitcast();
}

/// The coefficients start with the constant one.
ScalarValue evaluate(X x, ArrayRef<double> coefficients) {
  ScalarValue sum = x.constant(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = sum.apply<math::FmaOp>(x, x.constant(coefficient));
  return sum;
}

/// log(1 + f) as 2 atanh(f / (2 + f)), for f between -0.3 and 0.42.
ScalarValue log1pNearZero(X f) {
  ScalarValue s = f / (f + 2);
  return s * evaluate(s * s, {2, 2. / 3, 2. / 5, 2. / 7, 2. / 9});
}

/// `other` where `takeOther` holds or it is NaN, else `kept`, which is then also kept as a NaN.
ScalarValue pickOrNaN(X takeOther, X other, X kept) {
  APFloat constant(0.F);
  if (matchPattern(Value(other), m_ConstantFloat(&constant)) && !constant.isNaN())
    return select(takeOther, other, kept);
  return select(takeOther | isNaN(other), other, kept);
}

/// |x| as a number of quarter turns and an angle in [-pi/4, pi/4]. The product with 2/pi is made in
/// integers, from just those bits of 2/pi that matter at x's exponent, so any x is reduced exactly.
std::pair<ScalarValue, ScalarValue> reduceAngle(X x) {
  constexpr uint32_t kTwoOverPi[] = {0,          0xA2F9836E, 0x4E441529, 0xFC2757D1,
                                     0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB};
  OpBuilder &builder = x.getBuilder();
  ScalarValue bits = getMagnitudeBits(x);
  ScalarValue skipped = (bits >> 23).apply<arith::MaxSIOp>(bits.constant(120)) - 120;
  ScalarValue firstWord = skipped >> 5, shift = skipped & 31;
  SmallVector<ScalarValue> words;
  for (int offset = 0; offset < 4; ++offset) {
    ScalarValue word = bits.constant(kTwoOverPi[offset]);
    for (int first = 1; first < 5; ++first)
      word = select(firstWord == first, bits.constant(kTwoOverPi[first + offset]), word);
    words.push_back(word);
  }
  auto window = [&](int i) {
    ScalarValue upper = words[i] << shift, lower = words[i + 1] >> 1;
    return upper | (lower >> (31 - shift));
  };
  // Quarter turns in fixed point: two bits of `high` are before the point.
  ScalarValue mantissa = (bits & kMantissa) | (kMantissa + 1);
  auto multiply = [&](int i) {
    auto product = arith::MulUIExtendedOp::create(builder, Value(x).getLoc(), mantissa, window(i));
    return std::pair(ScalarValue(builder, product.getHigh()),
                     ScalarValue(builder, product.getLow()));
  };
  auto [middleHigh, middleLow] = multiply(1);
  ScalarValue low = middleLow + multiply(2).first;
  ScalarValue carry = low.isBelowUnsigned(middleLow).convert<arith::ExtUIOp>(low.getType());
  ScalarValue high = mantissa * window(0) + middleHigh + carry;
  ScalarValue quarter = (high + (1 << 29)) >> 30;
  // With `low` taken as signed, the two parts cannot cancel.
  ScalarValue coarse = toFloat(high - (quarter << 30) + (low >> 31));
  ScalarValue fraction = coarse + toFloat(low) * 0x1p-32;
  ScalarValue angle = fraction * (0x1p-30 * std::numbers::pi / 2);
  ScalarValue small = abs(x) < std::numbers::pi / 4;
  ScalarValue turns = select(small, bits.constant(0), quarter);
  return {turns, select(small, abs(x), angle)};
}

/// sin(|x| + extraQuarters * pi / 2).
ScalarValue sinOfMagnitude(X x, int extraQuarters) {
  auto [turns, angle] = reduceAngle(x);
  ScalarValue quarter = turns + extraQuarters, square = angle * angle;
  ScalarValue sine = angle * evaluate(square, {1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880});
  ScalarValue cosine = evaluate(square, {1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320});
  ScalarValue value = select((quarter & 1) == 0, sine, cosine);
  value = flipSignBy(value, (quarter << 30).bitcast());
  return select(isFinite(x), value, x.constant(kNaN));
}

/// |x| as an integer times 2^(exponent - 150).
std::pair<ScalarValue, ScalarValue> splitFloat(X x) {
  ScalarValue bits = getMagnitudeBits(x);
  ScalarValue exponent = (bits >> 23).apply<arith::MaxSIOp>(bits.constant(1));
  return {bits - ((exponent - 1) << 23), exponent};
}

} // namespace

ScalarValue isNaN(X x) { return getMagnitudeBits(x) > kInfinityBits; }
ScalarValue maximum(X lhs, X rhs) { return pickOrNaN(lhs < rhs, rhs, lhs); }
ScalarValue minimum(X lhs, X rhs) { return pickOrNaN(lhs > rhs, rhs, lhs); }

ScalarValue log(X x) {
  // Counting from the bits of sqrt(1/2) puts the mantissa between that and sqrt(2).
  constexpr int kRootHalf = 0x3F3504F3;
  // A subnormal number is its bits times 2^-149.
  ScalarValue bits = x.bitcast(), isSubnormal = bits < kMantissa + 1;
  ScalarValue scaled = toFloat(bits).bitcast() - (149 << 23);
  ScalarValue relative = select(isSubnormal, scaled, bits) - kRootHalf;
  ScalarValue exponent = toFloat(relative.apply<arith::ShRSIOp>(relative.constant(23)));
  ScalarValue mantissa = ((relative & kMantissa) + kRootHalf).bitcast();
  ScalarValue result =
      exponent.apply<math::FmaOp>(x.constant(std::numbers::ln2), log1pNearZero(mantissa - 1));
  result = select(isFinite(x), result, x);
  result = select(bits < 0, x.constant(kNaN), result);
  return select(getMagnitudeBits(x) == 0, x.constant(-kInfinity), result);
}

ScalarValue log1p(X x) {
  ScalarValue near = log1pNearZero(x), far = log(x + 1);
  return select(abs(x) < 0.29, near, far);
}

ScalarValue expm1(X x) {
  ScalarValue near =
      x * evaluate(x, {1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320});
  ScalarValue far = exp(x) - 1;
  return select(abs(x) < 0.5, near, far);
}

ScalarValue tanh(X x) {
  ScalarValue t = expm1(minimum(abs(x), x.constant(20)) * -2);
  ScalarValue numerator = abs(t);
  return flipSignBy(numerator / (t + 2), x);
}

ScalarValue erf(X x) {
  ScalarValue a = minimum(abs(x), x.constant(6)), square = a * a;
  constexpr double kSlope = 2 * std::numbers::inv_sqrtpi;
  ScalarValue near = a * evaluate(square, {kSlope, -kSlope / 3, kSlope / 10, -kSlope / 42,
                                           kSlope / 216, -kSlope / 1320});
  // Abramowitz and Stegun, 7.1.26.
  ScalarValue t = 1 / (a * 0.3275911 + 1);
  ScalarValue tail =
      t * evaluate(t, {0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429});
  ScalarValue far = 1 - tail * exp(-square);
  return flipSignBy(select(a < 0.5, near, far), x);
}

ScalarValue pow(X base, X exponent) {
  ScalarValue one = base.constant(1), half = exponent * 0.5;
  ScalarValue isWhole = exponent.apply<math::FloorOp>() == exponent;
  ScalarValue isOdd = isWhole & !(half.apply<math::FloorOp>() == half);
  ScalarValue result = exp(exponent * log(abs(base)));
  result = select(abs(base) == 1, select(isNaN(exponent), exponent, one), result);
  result = select(isOdd, flipSignBy(result, base), result);
  ScalarValue isNegative = base < 0, isComplex = isNegative & isFinite(base);
  result = select(isComplex & !isWhole, base.constant(kNaN), result);
  ScalarValue isTrivial = exponent == 0;
  return select(isTrivial | (base == 1), one, result);
}

ScalarValue sin(X x) { return flipSignBy(sinOfMagnitude(x, 0), x); }
ScalarValue cos(X x) { return sinOfMagnitude(x, 1); }

ScalarValue fmod(X lhs, X rhs) {
  // Long division of the mantissas, seven bits at a time.
  constexpr int kStep = 7;
  OpBuilder &builder = lhs.getBuilder();
  auto [top, topExponent] = splitFloat(lhs);
  auto [bottom, bottomExponent] = splitFloat(rhs);
  ScalarValue divisor = bottom.apply<arith::MaxSIOp>(bottom.constant(1));
  ScalarValue gap = topExponent - bottomExponent;
  ScalarValue zero = gap.constant(0), step = gap.constant(kStep);
  Value first = top.apply<arith::RemUIOp>(divisor);
  auto loop = scf::ForOp::create(
      builder, first.getLoc(), zero, gap, step, first,
      [&](OpBuilder &, Location location, Value done, ValueRange rest) {
        ScalarValue shift = (gap - ScalarValue(builder, done)).apply<arith::MinSIOp>(step);
        Value next = (ScalarValue(builder, rest[0]) << shift).apply<arith::RemUIOp>(divisor);
        scf::YieldOp::create(builder, location, next);
      });
  setMaxTrips(loop, 255 / kStep + 1);
  ScalarValue scale = (bottomExponent << 23).bitcast();
  ScalarValue magnitude = toFloat({builder, loop.getResult(0)}) * 0x1p-23 * scale;
  ScalarValue result = flipSignBy(magnitude, lhs);
  result = select(abs(lhs) < abs(rhs), lhs, result);
  ScalarValue isDefined = isFinite(lhs) & !isNaN(rhs);
  return select(isDefined & (bottom > 0), result, lhs.constant(kNaN));
}

} // namespace modelc::formulas
