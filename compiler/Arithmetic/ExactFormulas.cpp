// Each takes the device's estimate, and corrects it by a remainder that is computed in integers.
// The usual correction by fused multiply-adds is no use, because Vulkan need not fuse an Fma.
#include "compiler/Arithmetic/ExactFormulas.h"

#include "compiler/Arithmetic/FloatParts.h"

#include "mlir/IR/Matchers.h"

#include <numbers>

using namespace mlir;

namespace modelc::formulas {
namespace {

/// A positive normal number is `significand * 2^(exponent - bias - fractionBits)`.
struct Parts {
  ScalarValue significand, exponent;
};

/// f32 or f64, and the integers of its width.
struct Format {
  explicit Format(X x)
      : real(x.getType()), whole(x.getBuilder().getIntegerType(real.getIntOrFloatBitWidth())),
        fractionBits(isDouble(x) ? 52 : 23), bias(isDouble(x) ? 1023 : 127),
        one(std::ldexp(1, fractionBits)) {}

  ScalarValue toReal(X n) const { return n.convert<arith::SIToFPOp>(real); }
  ScalarValue toWhole(X x) const { return x.convert<arith::FPToSIOp>(whole); }

  Parts split(X x) const {
    ScalarValue bits = x.convert<arith::BitcastOp>(whole), fraction = bits & (one - 1);
    return {fraction | one, (bits >> fractionBits) & (2 * bias + 1)};
  }
  /// A significand that was rounded up to twice `one` carries into the exponent.
  ScalarValue join(X significand, X exponent) const {
    return (((exponent - 1) << fractionBits) + significand).convert<arith::BitcastOp>(real);
  }
  ScalarValue isNormal(X exponent) const {
    ScalarValue count = exponent.constant(2 * bias);
    return (exponent - 1).isBelowUnsigned(count);
  }

  Type real, whole;
  int fractionBits, bias;
  /// The significand of 1.
  double one;
};

std::optional<APFloat> getConstant(X x) {
  APFloat value(0.F);
  return matchPattern(Value(x), m_ConstantFloat(&value)) ? std::optional(value) : std::nullopt;
}

/// 2^f - 1. Both are fractions in 32 bits.
ScalarValue exp2OfFraction(X f) {
  constexpr int kTerms = 11;
  SmallVector<double> coefficients = {0x1p32};
  for (int n = 1; n <= kTerms; ++n)
    coefficients.push_back(coefficients.back() * std::numbers::ln2 / n);
  ScalarValue sum = f.constant(0);
  for (double coefficient : llvm::reverse(ArrayRef(coefficients).drop_front())) {
    Value factor = sum + coefficient;
    sum = {f.getBuilder(),
           arith::MulUIExtendedOp::create(f.getBuilder(), factor.getLoc(), factor, f).getHigh()};
  }
  return sum;
}

/// The logarithm to base 2 of an f32, as an i64 with 32 bits after the point.
ScalarValue log2InFixedPoint(const Format &format, const Parts &x) {
  Type wide = x.exponent.getBuilder().getI64Type();
  ScalarValue mantissa = format.toReal(x.significand) * (1 / format.one);
  ScalarValue guess = format.toWhole(log(mantissa) * (std::numbers::log2e * 0x1p24));
  guess = guess.apply<arith::MinSIOp>(guess.constant(0x1p24 - 1)) << 8;
  // One step of Newton's method.
  ScalarValue fraction = x.significand << 9, missing = fraction - exp2OfFraction(guess);
  ScalarValue step = format.toWhole(format.toReal(missing) * std::numbers::log2e / mantissa);
  ScalarValue whole = (x.exponent - format.bias).convert<arith::ExtSIOp>(wide) << 32;
  ScalarValue rough = whole + guess.convert<arith::ExtUIOp>(wide);
  return rough + step.convert<arith::ExtSIOp>(wide);
}

/// 2^(exponent * log2(base)) in fixed point, with enough spare bits to round an exact result right.
ScalarValue powOfFloats(X base, X exponent) {
  // Beyond this, the logarithm's last bit matters more than it does in floats.
  constexpr double kMaxExponent = 256;
  Format format(base);
  Type wide = base.getBuilder().getI64Type();
  Parts x = format.split(base), y = format.split(exponent);
  ScalarValue shift = ((format.bias + format.fractionBits) - y.exponent)
                          .apply<arith::MinUIOp>(y.exponent.constant(63));
  ScalarValue product = log2InFixedPoint(format, x);
  product = product * y.significand.convert<arith::ExtUIOp>(wide);
  product = product.apply<arith::ShRSIOp>(shift.convert<arith::ExtUIOp>(wide));
  ScalarValue isInverse = exponent < 0;
  product = select(isInverse, -product, product);
  ScalarValue scale = (product >> 32).convert<arith::TruncIOp>(format.whole) + format.bias;
  ScalarValue fraction = exp2OfFraction(product.convert<arith::TruncIOp>(format.whole));
  ScalarValue magnitude = format.join((((fraction >> 8) + 1) >> 1) + format.one, scale);

  ScalarValue rough = base.apply<math::PowFOp>(exponent), applies = isFinite(rough);
  applies = applies & (abs(exponent) < kMaxExponent);
  applies = applies & format.isNormal(x.exponent);
  applies = applies & format.isNormal(scale);
  return select(applies, flipSignBy(magnitude, rough), rough);
}

/// Whole powers are multiplied out already. A root that is within the formula's error of a number
/// with half as many digits is taken to be that number.
ScalarValue powOfDoubles(X base, X exponent) {
  constexpr double kError = 128, kStep = 0x1p27;
  ScalarValue size = abs(exponent), power = base.apply<math::PowFOp>(size);
  ScalarValue raised = power.convert<arith::BitcastOp>(Format(base).whole) + kError;
  ScalarValue rest = raised & (kStep - 1), isRoot = size > size.apply<math::FloorOp>();
  ScalarValue snaps = isRoot & (rest < 2 * kError);
  power = select(snaps, (raised - rest).convert<arith::BitcastOp>(base.getType()), power);
  ScalarValue isInverse = exponent < 0;
  return select(isInverse, divideExactly(power.constant(1), power), power);
}

} // namespace

ScalarValue divide(X lhs, X rhs) {
  double limit = std::ldexp(1, Format(rhs).bias - 1);
  if (std::optional<APFloat> known = getConstant(rhs);
      known && std::abs(known->convertToDouble()) <= limit)
    return lhs / rhs;
  ScalarValue isHuge = abs(rhs) > limit, quarter = rhs.constant(0.25);
  ScalarValue scale = select(isHuge, quarter, rhs.constant(1)), top = lhs * scale;
  return top / (rhs * scale);
}

ScalarValue sqrt(X x) {
  ScalarValue root = x.apply<math::SqrtOp>(), isNegative = x < 0;
  return select(isNegative, x.constant(kNaN), root);
}

ScalarValue divideExactly(X lhs, X rhs) {
  APFloat reciprocal(0.F);
  if (std::optional<APFloat> known = getConstant(rhs); known && known->getExactInverse(&reciprocal))
    return lhs * reciprocal.convertToDouble();
  Format format(lhs);
  auto [top, topExponent] = format.split(lhs);
  auto [bottom, bottomExponent] = format.split(rhs);
  ScalarValue borrow = (top < bottom).convert<arith::ExtUIOp>(format.whole);
  top = top << borrow;
  ScalarValue inverse = 1 / format.toReal(bottom), step = inverse * format.one;
  ScalarValue estimate = format.toWhole(format.toReal(top) * step);
  // The estimate is a few units off, so its remainder is right even though both terms wrap around.
  ScalarValue shifted = top << format.fractionBits, rest = shifted - estimate * bottom;
  ScalarValue units = format.toWhole((format.toReal(rest) * inverse).apply<math::FloorOp>());
  // A quotient of floats is never halfway between two floats.
  ScalarValue roundsUp = (rest - units * bottom) * 2 > bottom, significand = estimate + units;
  significand = significand + roundsUp.convert<arith::ExtUIOp>(format.whole);

  ScalarValue exponent = topExponent - bottomExponent - borrow + format.bias;
  ScalarValue exact = flipSignBy(flipSignBy(format.join(significand, exponent), lhs), rhs);
  ScalarValue applies = format.isNormal(exponent);
  applies = applies & format.isNormal(topExponent);
  applies = applies & format.isNormal(bottomExponent);
  return select(applies, exact, divide(lhs, rhs));
}

ScalarValue sqrtExactly(X x) {
  Format format(x);
  auto [significand, exponent] = format.split(x);
  // An odd exponent gives a factor of two to the significand.
  ScalarValue doubled = exponent + format.bias, square = significand << (doubled & 1);
  ScalarValue rough = (format.toReal(square) * format.one).apply<math::SqrtOp>();
  ScalarValue estimate = format.toWhole(rough), shifted = square << format.fractionBits;
  ScalarValue rest = format.toReal(shifted - estimate * estimate);
  ScalarValue root = estimate + format.toWhole((rest / (rough + rough)).apply<math::FloorOp>());
  // (root + 1/2)^2 is root^2 + root + 1/4.
  ScalarValue roundsUp = shifted - root * root > root;
  root = root + roundsUp.convert<arith::ExtUIOp>(format.whole);
  ScalarValue exact = format.join(root, doubled >> 1), applies = format.isNormal(exponent);
  applies = applies & (x > 0);
  return select(applies, exact, sqrt(x));
}

ScalarValue powExactly(X base, X exponent) {
  return isDouble(base) ? powOfDoubles(base, exponent) : powOfFloats(base, exponent);
}

} // namespace modelc::formulas
