#include "compiler/Builder/Numerics/SmallFloats.h"

#include "compiler/Builder/Numerics/Bits.h"

#include <cmath>

namespace modelc {
namespace {

using enum ElementType;

struct Format {
  ElementType type;
  int fractionBits, bias;
  /// The code of the largest number. Infinity or NaN comes next.
  int largest;
  /// Zero where there is no NaN.
  int nan;

  int getSignPosition() const { return getBitWidth(type) - 1; }
  /// Such a format gives the code of -0 to NaN.
  bool hasOneZero() const { return nan == 1 << getSignPosition(); }
  bool hasInfinity() const { return nan > largest + 1; }
  /// What float32 adds to the exponent, in its place.
  int getRebias() const { return (kExponentBias - bias) << kFractionBits; }
  double getLeastSubnormal() const { return std::ldexp(1, 1 - bias - fractionBits); }
};

constexpr Format kFormats[] = {
    {Float16, 10, 15, 0x7BFF, 0x7E00},   {Float8E4M3FN, 3, 7, 0x7E, 0x7F},
    {Float8E4M3FNUZ, 3, 8, 0x7F, 0x80},  {Float8E5M2, 2, 15, 0x7B, 0x7E},
    {Float8E5M2FNUZ, 2, 16, 0x7F, 0x80}, {Float4E2M1FN, 1, 1, 0x7, 0}};

const Format *findFormat(ElementType type) {
  const Format *format = std::ranges::find(kFormats, type, &Format::type);
  return format == std::end(kFormats) ? nullptr : format;
}

Tensor decodeFormat(const Tensor &bits, const Format &format) {
  int signBit = 1 << format.getSignPosition();
  Tensor magnitude = bits & (signBit - 1);
  Tensor normal = (magnitude << (kFractionBits - format.fractionBits)) + format.getRebias();
  Tensor subnormal = castTo(relabel(magnitude, Int32), Float32) * format.getLeastSubnormal();
  Tensor result = where(magnitude < (1 << format.fractionBits), bitcast(subnormal, UInt32), normal);
  if (format.hasOneZero())
    result = where(equal(bits, like(bits, format.nan)), like(bits, kNaNBits), result);
  else if (format.nan != 0)
    result = where(magnitude > format.largest,
                   format.hasInfinity() ? normal | kInfinityBits : like(bits, kNaNBits), result);
  return result | ((bits & signBit) << (31 - format.getSignPosition()));
}

Tensor encodeFormat(const Tensor &x, const Format &format, bool saturate) {
  Tensor bits = bitcast(x, UInt32), magnitude = bits & kMagnitudeMask;
  Tensor leastNormal = like(bits, format.getRebias() + (1 << kFractionBits));
  Tensor normal = roundOff(magnitude - format.getRebias(), kFractionBits - format.fractionBits);
  Tensor steps =
      bitcast(minimum(magnitude, leastNormal), Float32) * (1 / format.getLeastSubnormal());
  Tensor subnormal = relabel(castTo(roundEven(steps), Int32), UInt32);
  Tensor code = where(magnitude < leastNormal, subnormal,
                      minimum(normal, like(bits, format.largest + (saturate ? 0 : 1))));
  code = where(magnitude > kInfinityBits, like(bits, format.nan), code);
  Tensor withSign = code | ((bits >> 31) << format.getSignPosition());
  return format.hasOneZero() ? where(code > 0, withSign, code) : withSign;
}

// Code 0 of float8_e8m0fnu is 2^-127, which is subnormal in float32.
constexpr int kLeastPowerBits = 1 << (kFractionBits - 1), kLargestPower = 0xFE, kPowerNaN = 0xFF;

Tensor decodePower(const Tensor &bits) {
  return where(bits > kLargestPower, like(bits, kNaNBits),
               maximum(bits << kFractionBits, like(bits, kLeastPowerBits)));
}

Tensor encodePower(const Tensor &x, Narrowing narrowing) {
  Tensor magnitude = bitcast(x, UInt32) & kMagnitudeMask;
  bool up = narrowing.mode == Narrowing::Mode::Up, down = narrowing.mode == Narrowing::Mode::Down;
  int carry = up ? kFractionMask : down ? 0 : 1 << (kFractionBits - 1);
  // The step from code 0 to code 1 is half as long in bits as the others.
  Tensor even = where(magnitude < (1 << kFractionBits),
                      (maximum(magnitude, like(magnitude, kLeastPowerBits)) - kLeastPowerBits) << 1,
                      magnitude);
  Tensor code = minimum((even + carry) >> kFractionBits, like(magnitude, kLargestPower));
  Tensor isInvalid = narrowing.saturate
                         ? magnitude > kInfinityBits
                         : (magnitude < kLeastPowerBits) | (magnitude + carry >= kInfinityBits);
  return where(isInvalid, like(code, kPowerNaN), code);
}

} // namespace

bool isSmallFloat(ElementType type) { return type == Float8E8M0FNU || findFormat(type); }

Tensor castTo(const Tensor &x, ElementType type, Narrowing narrowing) {
  if (x.getType() == type || !isSmallFloat(type))
    return castTo(x, type);
  return decodeSmallFloat(encodeSmallFloat(castTo(x, Float32), type, narrowing), type);
}

Tensor encodeSmallFloat(const Tensor &x, ElementType type, Narrowing narrowing) {
  if (type == Float8E8M0FNU)
    return encodePower(x, narrowing);
  int width = getBitWidth(type);
  return encodeFormat(x, *findFormat(type), width == 8 ? narrowing.saturate : width < 8);
}

Tensor decodeSmallFloat(const Tensor &bits, ElementType type) {
  return bitcast(type == Float8E8M0FNU ? decodePower(bits) : decodeFormat(bits, *findFormat(type)),
                 type);
}

} // namespace modelc
