#include "compiler/Import/TFLite/Quantized.h"

#include "compiler/Builder/Core/Limits.h"
#include "compiler/Builder/Ops/Layers.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace modelc::tflite {
namespace {

using enum ElementType;

/// A scalar if all the values are equal, and else a vector.
template <typename T>
Tensor toTensor(Builder &builder, ElementType type, const std::vector<T> &values) {
  spendOnBytes(builder, values.size() * sizeof(T));
  if (llvm::all_equal(values))
    return builder.full(type, {}, static_cast<double>(values[0]));
  std::string bytes(reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T));
  return builder.constant(type, {std::ssize(values)}, Bytes::own(std::move(bytes)));
}

Tensor getScale(const Tensor &x, const Scales &scales) {
  return spreadParameter(toTensor(x.getBuilder(), Float32, scales.scales), x, scales.axis);
}

Tensor getZero(const Tensor &x, const Scales &scales, ElementType type) {
  std::vector<int32_t> zeros(scales.zeros.begin(), scales.zeros.end());
  return spreadParameter(castTo(toTensor(x.getBuilder(), Int32, zeros), type), x, scales.axis);
}

std::pair<double, double> getRange(Activation activation) {
  switch (activation) {
  case Activation::NONE:
    return {-INFINITY, INFINITY};
  case Activation::RELU:
    return {0, INFINITY};
  case Activation::RELU_N1_TO_1:
    return {-1, 1};
  case Activation::RELU6:
    return {0, 6};
  default:
    refuse("a quantised operator cannot have the fused activation {0}",
           EnumNameActivation(activation));
  }
}

} // namespace

Tensor toReal(const Tensor &x, const Scales &scales) {
  if (!scales)
    return x;
  // A bias may have 64 bits, and has no zero point.
  if (getBitWidth(x.getType()) > 16)
    return castTo(x, Float32) * getScale(x, scales);
  return dequantize(x, getScale(x, scales), getZero(x, scales, x.getType()));
}

Tensor toCodes(const Tensor &real, const Scales &scales, ElementType type) {
  Tensor x = castTo(real, Float32), steps = x / getScale(x, scales);
  // Halves go away from zero. Adding 0.5 itself would also carry the float just below a half.
  Tensor rounded = floor(abs(steps) + std::nextafter(0.5F, 0.0F));
  rounded = where(steps < 0, -rounded, rounded);
  if (getBitWidth(type) > 16)
    return castTo(rounded, type) + getZero(x, scales, type);
  return roundToQuantized(rounded, getZero(x, scales, type), type);
}

Tensor toSteps(const Tensor &codes, const Scales &scales) {
  return center(codes, getZero(codes, scales, codes.getType()));
}

Tensor rescale(const Tensor &x, const std::vector<double> &factors) {
  // A factor is a fraction of 31 bits, between a shift to the left and one to the right.
  std::vector<int32_t> fractions, lefts, rights, halves;
  for (double factor : factors) {
    if (!(factor < 0x1p30))
      refuse("its scales are too far apart");
    int exponent = 0;
    double fraction = std::round(std::ldexp(std::frexp(factor, &exponent), 31));
    if (fraction == 0x1p31) {
      fraction /= 2;
      ++exponent;
    }
    if (exponent < -31)
      fraction = exponent = 0;
    fractions.push_back(static_cast<int32_t>(fraction));
    lefts.push_back(std::max(exponent, 0));
    rights.push_back(std::max(-exponent, 0));
    halves.push_back(exponent < 0 ? 1 << (-exponent - 1) : 0);
  }
  auto spread = [&](const std::vector<int32_t> &values) {
    return spreadParameter(toTensor(x.getBuilder(), Int32, values), x, -1);
  };
  Tensor product = castTo(shiftLeft(x, spread(lefts)), Int64) * castTo(spread(fractions), Int64);
  Tensor high = castTo(shiftRight(product + 0x1p30, like(product, 31)), Int32);
  Tensor magnitude = shiftRight(abs(high) + spread(halves), spread(rights));
  return where(high < 0, -magnitude, magnitude);
}

Tensor rescaleInDouble(const Tensor &x, const std::vector<double> &factors, ElementType type) {
  int wholeBits = std::min(getBitWidth(type), 16) + 1, fractionBits = 61 - wholeBits;
  double tooLarge = std::ldexp(1, wholeBits);
  std::vector<int64_t> multipliers;
  std::vector<int32_t> limits;
  for (double factor : factors) {
    // Rounded up, so that 3 times a sixth reaches the half that it does in float64.
    double above = std::nextafter(std::min(tooLarge, factor), INFINITY);
    multipliers.push_back(static_cast<int64_t>(std::ceil(std::ldexp(above, fractionBits))));
    limits.push_back(
        static_cast<int32_t>(std::min<double>(std::ceil(tooLarge / above), INT32_MAX)));
  }
  Builder &builder = x.getBuilder();
  Tensor magnitude = minimum(abs(x), spreadParameter(toTensor(builder, Int32, limits), x, -1));
  Tensor product =
      castTo(magnitude, Int64) * spreadParameter(toTensor(builder, Int64, multipliers), x, -1);
  Tensor rounded = castTo(
      shiftRight(product + std::ldexp(0.5, fractionBits), like(product, fractionBits)), Int32);
  return where(x < 0, -rounded, rounded);
}

Tensor saturate(const Tensor &steps, const Scales &scales, ElementType type,
                Activation activation) {
  auto [low, high] = getRange(activation);
  auto zero = static_cast<double>(scales.zeros[0]);
  double count = std::ldexp(1, getBitWidth(type)), least = isSignedInteger(type) ? -count / 2 : 0;
  auto toCode = [&](double real) {
    return std::clamp(zero + std::round(static_cast<float>(real) / scales.scales[0]), least,
                      least + count - 1);
  };
  return castTo(clip(steps + zero, toCode(low), toCode(high)), type);
}

} // namespace modelc::tflite
