// Plain Taylor series after an exact reduction of the range. They are longer than fitted
// polynomials would be, but models use f64 for precision and not for speed.
#include "compiler/Arithmetic/DoubleFormulas.h"

#include "compiler/Arithmetic/Trips.h"

#include <numbers>

using namespace mlir;

namespace modelc::formulas::doubles {
namespace {

constexpr int kBias = 1023, kExponentShift = 20, kTopFraction = (1 << kExponentShift) - 1;
/// ln 2 in two parts. The first is so short that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;

ScalarValue fromSigned(X n) { return n.convert<arith::SIToFPOp>(n.getBuilder().getF64Type()); }
ScalarValue fromUnsigned(X n) { return n.convert<arith::UIToFPOp>(n.getBuilder().getF64Type()); }

/// The series whose first coefficient is 1, and whose nth is `ratio(n)` times the one before.
ScalarValue sumSeries(X x, int terms, function_ref<double(double)> ratio) {
  SmallVector<double> coefficients = {1};
  for (int n = 1; n < terms; ++n)
    coefficients.push_back(coefficients.back() * ratio(n));
  return evaluate(x, coefficients);
}

/// x * 2^exponent, in two steps, since that power itself may be out of range.
ScalarValue scale(X x, X exponent) {
  auto power = [](X n) { return joinDouble(n.constant(0), (n + kBias) << kExponentShift); };
  ScalarValue half = exponent.apply<arith::ShRSIOp>(exponent.constant(1));
  // Adding to the bits keeps a driver from multiplying the two powers first.
  auto [low, high] = splitDouble(x);
  return joinDouble(low, high + (half << kExponentShift)) * power(exponent - half);
}

/// |x| as mantissa * 2^exponent, with the mantissa in [1, 2).
struct Normalized {
  ScalarValue mantissa, exponent;
};

Normalized normalize(X x) {
  // A subnormal number is its bits times 2^-1074.
  auto [givenLow, givenHigh] = splitDouble(abs(x));
  ScalarValue isSubnormal = givenHigh < kTopFraction + 1;
  ScalarValue bits = fromUnsigned(givenHigh) * 0x1p32 + fromUnsigned(givenLow);
  auto [low, high] = splitDouble(select(isSubnormal, bits, abs(x)));
  ScalarValue exponent = (high >> kExponentShift) - kBias;
  return {joinDouble(low, (high & kTopFraction) | (kBias << kExponentShift)),
          select(isSubnormal, exponent - 1074, exponent)};
}

/// The words of 2/pi that start at a bit, which counts from 64 bits before the point.
SmallVector<ScalarValue> readTwoOverPi(X firstBit, size_t count) {
  constexpr uint32_t kWords[] = {
      0,          0,          0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599,
      0x3C439041, 0xFE5163AB, 0xDEBBC561, 0xB7246E3A, 0x424DD2E0, 0x06492EEA, 0x09D1921C,
      0xFE1DEB1C, 0xB129A73E, 0xE88235F5, 0x2EBB4484, 0xE99C7026, 0xB45F7E41, 0x3991D639,
      0x835339F4, 0x9C845F8B, 0xBDF9283B, 0x1FF897FF, 0xDE05980F, 0xEF2F118B, 0x5A0A6D1F,
      0x6D367ECF, 0x27CB09B7, 0x4F463F66, 0x9E5FEA2D, 0x7527BAC7, 0xEBE5F17B, 0x3D0739F7,
      0x8A5292EA, 0x6BFB5FB1, 0x1F8D5D08, 0x56033046};
  SmallVector<ScalarValue> words;
  for (uint32_t word : kWords)
    words.push_back(firstBit.constant(word));
  for (size_t distance = 32; distance > 0; distance /= 2) {
    ScalarValue stays = (firstBit & static_cast<double>(distance * 32)) == 0;
    for (size_t i = 0; i < count + distance && i + distance < words.size(); ++i)
      words[i] = select(stays, words[i], words[i + distance]);
  }
  ScalarValue shift = firstBit & 31;
  for (size_t i = 0; i < count; ++i)
    words[i] = (words[i] << shift) | ((words[i + 1] >> 1) >> (31 - shift));
  words.truncate(count);
  return words;
}

/// Adds `factor * words`, moved up by `shift` words, to `sum`. The highest word comes first, and
/// what is carried out of it is dropped.
void addProduct(SmallVector<ScalarValue> &sum, X factor, ArrayRef<ScalarValue> words,
                size_t shift) {
  OpBuilder &builder = factor.getBuilder();
  ScalarValue carry = factor.constant(0);
  for (size_t i = words.size(); i-- > shift;) {
    auto product =
        arith::MulUIExtendedOp::create(builder, Value(factor).getLoc(), factor, words[i]);
    ScalarValue low(builder, product.getLow()), high(builder, product.getHigh());
    for (const ScalarValue &addend : {carry, sum[i - shift]}) {
      low = low + addend;
      high = high + low.isBelowUnsigned(addend).convert<arith::ExtUIOp>(low.getType());
    }
    sum[i - shift] = low;
    carry = high;
  }
}

} // namespace

ScalarValue expm1NearZero(X x) {
  return x * sumSeries(x, 16, [](double n) { return 1 / (n + 1); });
}

ScalarValue exp(X x) {
  ScalarValue limited = select(x > 710, x.constant(710), select(x > -746, x, x.constant(-746)));
  ScalarValue doublings = (limited * std::numbers::log2e + 0.5).apply<math::FloorOp>();
  ScalarValue rest = doublings.apply<math::FmaOp>(x.constant(-kLn2High), limited);
  // This always holds. It keeps a driver from adding the two parts of ln 2 first.
  rest = select(rest < 1, rest, x.constant(1));
  rest = doublings.apply<math::FmaOp>(x.constant(-kLn2Low), rest);
  ScalarValue exponent = doublings.convert<arith::FPToSIOp>(x.getBuilder().getI32Type());
  return scale(expm1NearZero(rest) + 1, exponent);
}

ScalarValue log1pNearZero(X f) {
  ScalarValue s = f / (f + 2);
  return s * 2 * sumSeries(s * s, 12, [](double n) { return (2 * n - 1) / (2 * n + 1); });
}

ScalarValue log(X x) {
  auto [mantissa, exponent] = normalize(x);
  ScalarValue isLarge = mantissa > std::numbers::sqrt2;
  ScalarValue doublings = fromSigned(select(isLarge, exponent + 1, exponent));
  ScalarValue rest = log1pNearZero(select(isLarge, mantissa * 0.5, mantissa) - 1);
  rest = doublings.apply<math::FmaOp>(x.constant(kLn2Low), rest);
  return doublings.apply<math::FmaOp>(x.constant(kLn2High), rest);
}

ScalarValue erf(X x) {
  // In this form all terms are positive, so nothing cancels.
  ScalarValue square = x * x;
  ScalarValue series = sumSeries(square, 100, [](double n) { return 2 / (2 * n + 1); });
  return minimum(x * (2 * std::numbers::inv_sqrtpi) * series * exp(-square), x.constant(1));
}

ScalarValue pow(X base, X exponent) {
  // Small whole powers are multiplied out, which is exact wherever the result can be.
  constexpr int kBits = 7;
  ScalarValue size = abs(exponent), one = base.constant(1);
  ScalarValue isSmall = (size < (1 << kBits)) & (size.apply<math::FloorOp>() == size);
  ScalarValue count =
      select(isSmall, size, one).convert<arith::FPToSIOp>(base.getBuilder().getI32Type());
  ScalarValue product = one, square = base;
  for (int bit = 0; bit < kBits; ++bit) {
    product = select((count & (1 << bit)) == 0, product, product * square);
    square = square * square;
  }
  return select(isSmall, select(exponent < 0, one / product, product),
                formulas::exp(exponent * formulas::log(base)));
}

// The product with 2/pi is made in integers, from the bits that matter at x's exponent.
ReducedAngle reduceAngle(X x) {
  constexpr size_t kWords = 6;
  auto [low, high] = splitDouble(abs(x));
  ScalarValue firstBit = (high >> kExponentShift).apply<arith::MaxSIOp>(high.constant(1013)) - 1013;
  SmallVector<ScalarValue> window = readTwoOverPi(firstBit, kWords);
  // Quarter turns in fixed point: two bits of the first word are before the point.
  SmallVector<ScalarValue> turns(kWords, low.constant(0));
  addProduct(turns, low, window, 0);
  addProduct(turns, (high & kTopFraction) | (kTopFraction + 1), window, 1);
  ScalarValue quarters = (turns[0] + (1 << 29)) >> 30;
  turns[0] = turns[0] - (quarters << 30);
  // With every word taken as signed, the parts cannot cancel.
  ScalarValue fraction = x.constant(0);
  for (size_t i = kWords - 1; i-- > 0;)
    fraction = (fromSigned(turns[i]) + fromSigned(turns[i + 1] >> 31)) + fraction * 0x1p-32;
  ScalarValue isSmall = abs(x) < std::numbers::pi / 4;
  return {select(isSmall, low.constant(0), quarters),
          select(isSmall, abs(x), fraction * (0x1p-30 * std::numbers::pi / 2))};
}

ScalarValue sinNearZero(X x) {
  return x * sumSeries(x * x, 9, [](double n) { return -1 / (2 * n * (2 * n + 1)); });
}

ScalarValue cosNearZero(X x) {
  return sumSeries(x * x, 10, [](double n) { return -1 / (2 * n * (2 * n - 1)); });
}

ScalarValue fmod(X lhs, X rhs) {
  // Long division of the mantissas, in which every doubling and subtraction is exact.
  OpBuilder &builder = lhs.getBuilder();
  Normalized top = normalize(lhs), bottom = normalize(rhs);
  auto subtractIfLarger = [&](X rest) {
    return select(rest < bottom.mantissa, rest, rest - bottom.mantissa);
  };
  ScalarValue gap = top.exponent - bottom.exponent, zero = gap.constant(0), one = gap.constant(1);
  Value first = subtractIfLarger(top.mantissa);
  auto loop = scf::ForOp::create(builder, first.getLoc(), zero, gap, one, first,
                                 [&](OpBuilder &, Location location, Value, ValueRange rest) {
                                   Value next = subtractIfLarger(ScalarValue(builder, rest[0]) * 2);
                                   scf::YieldOp::create(builder, location, next);
                                 });
  setMaxTrips(loop, 1024 + 1075);
  ScalarValue rest(builder, loop.getResult(0));
  return select(rest == 0, rest, scale(rest, bottom.exponent));
}

} // namespace modelc::formulas::doubles
