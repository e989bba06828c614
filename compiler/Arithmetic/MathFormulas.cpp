#include "compiler/Arithmetic/MathFormulas.h"

#include "Float16.h"
#include "compiler/Arithmetic/DoubleFormulas.h"
#include "compiler/Arithmetic/Trips.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

#include <numbers>

using namespace mlir;

namespace modelc::formulas {
namespace {

constexpr int kMantissa = 0x7FFFFF;

ScalarValue getMagnitudeBits(X x) { return x.bitcast() & INT32_MAX; }
ScalarValue toFloat(X n) { return n.convert<arith::SIToFPOp>(n.getBuilder().getF32Type()); }

ScalarValue isZero(X x) {
  ScalarValue top = getTopWord(x) & INT32_MAX;
  return (isDouble(x) ? top | splitDouble(x).low : top) == 0;
}

/// log(1 + f) as 2 atanh(f / (2 + f)), for f between -0.3 and 0.42.
ScalarValue log1pNearZero(X f) {
  if (isDouble(f))
    return doubles::log1pNearZero(f);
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
ReducedAngle reduceAngle(X x) {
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

ScalarValue sinNearZero(X x) {
  return isDouble(x) ? doubles::sinNearZero(x)
                     : x * evaluate(x * x, {1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880});
}

ScalarValue cosNearZero(X x) {
  return isDouble(x) ? doubles::cosNearZero(x)
                     : evaluate(x * x, {1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320});
}

/// sin(|x| + extraQuarters * pi / 2).
ScalarValue sinOfMagnitude(X x, int extraQuarters) {
  auto [turns, angle] = isDouble(x) ? doubles::reduceAngle(x) : reduceAngle(x);
  ScalarValue quarter = turns + extraQuarters;
  ScalarValue sine = sinNearZero(angle), cosine = cosNearZero(angle);
  ScalarValue value = select((quarter & 1) == 0, sine, cosine);
  value = flipSignByWord(value, quarter << 30);
  return select(isFinite(x), value, x.constant(kNaN));
}

/// |x| as an integer times 2^(exponent - 150).
std::pair<ScalarValue, ScalarValue> splitFloat(X x) {
  ScalarValue bits = getMagnitudeBits(x);
  ScalarValue exponent = (bits >> 23).apply<arith::MaxSIOp>(bits.constant(1));
  return {bits - ((exponent - 1) << 23), exponent};
}

ScalarValue fmodOfMagnitudes(X lhs, X rhs) {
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
  return toFloat({builder, loop.getResult(0)}) * 0x1p-23 * scale;
}

ScalarValue logOfPositive(X x) {
  // Counting from the bits of sqrt(1/2) puts the mantissa between that and sqrt(2).
  constexpr int kRootHalf = 0x3F3504F3;
  // A subnormal number is its bits times 2^-149.
  ScalarValue bits = x.bitcast(), isSubnormal = bits < kMantissa + 1;
  ScalarValue scaled = toFloat(bits).bitcast() - (149 << 23);
  ScalarValue relative = select(isSubnormal, scaled, bits) - kRootHalf;
  ScalarValue exponent = toFloat(relative.apply<arith::ShRSIOp>(relative.constant(23)));
  ScalarValue mantissa = ((relative & kMantissa) + kRootHalf).bitcast();
  return exponent.apply<math::FmaOp>(x.constant(std::numbers::ln2), log1pNearZero(mantissa - 1));
}

ScalarValue erfOfMagnitude(X a) {
  ScalarValue square = a * a;
  constexpr double kSlope = 2 * std::numbers::inv_sqrtpi;
  ScalarValue near = a * evaluate(square, {kSlope, -kSlope / 3, kSlope / 10, -kSlope / 42,
                                           kSlope / 216, -kSlope / 1320});
  // Abramowitz and Stegun, 7.1.26.
  ScalarValue t = 1 / (a * 0.3275911 + 1);
  ScalarValue tail =
      t * evaluate(t, {0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429});
  ScalarValue far = 1 - tail * exp(-square);
  return select(a < 0.5, near, far);
}

} // namespace

ScalarValue maximum(X lhs, X rhs) { return pickOrNaN(lhs < rhs, rhs, lhs); }
ScalarValue minimum(X lhs, X rhs) { return pickOrNaN(lhs > rhs, rhs, lhs); }

ScalarValue roundEven(X x) {
  ScalarValue magnitude = abs(x), below = magnitude.apply<math::FloorOp>();
  ScalarValue rest = magnitude - below, half = below * 0.5;
  ScalarValue isOdd = half > half.apply<math::FloorOp>(), isTie = rest == 0.5;
  ScalarValue goesUp = rest > 0.5;
  goesUp = goesUp | (isTie & isOdd);
  return flipSignBy(select(goesUp, below + 1, below), x);
}

ScalarValue roundToHalf(X x) {
  ScalarValue nearest = ((x.bitcast() + 0x1000) & ~0x1FFF).bitcast();
  ScalarValue fits = abs(x) < kHalfOverflow;
  return select(fits, nearest, x * 0x1p127);
}

ScalarValue exp(X x) {
  if (isDouble(x)) {
    ScalarValue result = doubles::exp(x);
    return select(isNaN(x), x, result);
  }
  // No float control covers what Exp makes of an infinity or a NaN, and masks rely on exp(-inf).
  ScalarValue isNegative = x < 0, overflow = x * 0x1p127;
  ScalarValue extreme = select(isNegative, x.constant(0), overflow);
  ScalarValue inRange = getMagnitudeBits(x) < std::bit_cast<int32_t>(104.F);
  return select(inRange, x.apply<math::ExpOp>(), extreme);
}

ScalarValue log(X x) {
  ScalarValue result = isDouble(x) ? doubles::log(x) : logOfPositive(x);
  result = select(isFinite(x), result, x);
  result = select(getTopWord(x) < 0, x.constant(kNaN), result);
  return select(isZero(x), x.constant(-kInfinity), result);
}

ScalarValue log1p(X x) {
  ScalarValue near = log1pNearZero(x), far = log(x + 1);
  return select(abs(x) < 0.29, near, far);
}

ScalarValue expm1(X x) {
  ScalarValue near = isDouble(x) ? doubles::expm1NearZero(x)
                                 : x * evaluate(x, {1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720,
                                                    1. / 5040, 1. / 40320});
  ScalarValue far = exp(x) - 1;
  return select(abs(x) < 0.5, near, far);
}

ScalarValue tanh(X x) {
  ScalarValue t = expm1(minimum(abs(x), x.constant(20)) * -2);
  ScalarValue numerator = abs(t);
  return flipSignBy(numerator / (t + 2), x);
}

ScalarValue erf(X x) {
  ScalarValue a = minimum(abs(x), x.constant(6));
  return flipSignBy(isDouble(x) ? doubles::erf(a) : erfOfMagnitude(a), x);
}

ScalarValue pow(X base, X exponent) {
  ScalarValue one = base.constant(1), half = exponent * 0.5;
  ScalarValue isWhole = exponent.apply<math::FloorOp>() == exponent;
  ScalarValue isOdd = isWhole & !(half.apply<math::FloorOp>() == half);
  ScalarValue result =
      isDouble(base) ? doubles::pow(abs(base), exponent) : exp(exponent * log(abs(base)));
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
  ScalarValue magnitude = isDouble(lhs) ? doubles::fmod(lhs, rhs) : fmodOfMagnitudes(lhs, rhs);
  ScalarValue result = flipSignBy(magnitude, lhs);
  result = select(abs(lhs) < abs(rhs), lhs, result);
  ScalarValue isDefined = isFinite(lhs) & !isNaN(rhs);
  return select(isDefined & !isZero(rhs), result, lhs.constant(kNaN));
}

} // namespace modelc::formulas
