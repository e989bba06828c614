#include "host/Numbers.h"

#include "Elements.h"

#include <algorithm>
#include <cmath>

namespace modelc::host {

namespace {

/// The value of a float's bits, as if its format had no infinity and no NaN.
float decodeFinite(int bits, int exponentBits, int fractionBits, int bias) {
  int exponent = (bits >> fractionBits) & ((1 << exponentBits) - 1);
  int significand = (bits & ((1 << fractionBits) - 1)) + (exponent == 0 ? 0 : 1 << fractionBits);
  float magnitude =
      std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - bias - fractionBits);
  return (bits >> (exponentBits + fractionBits)) & 1 ? -magnitude : magnitude;
}

/// Gives nothing for any other type.
std::optional<float> decodeSmallFloat(modelc_type type, int bits) {
  switch (type) {
  case MODELC_TYPE_FLOAT8_E4M3FN:
    return (bits & 0x7F) == 0x7F ? NAN : decodeFinite(bits, 4, 3, 7);
  case MODELC_TYPE_FLOAT8_E4M3FNUZ:
    return bits == 0x80 ? NAN : decodeFinite(bits, 4, 3, 8);
  case MODELC_TYPE_FLOAT8_E5M2:
    return widenHalf(bits << 8);
  case MODELC_TYPE_FLOAT8_E5M2FNUZ:
    return bits == 0x80 ? NAN : decodeFinite(bits, 5, 2, 16);
  case MODELC_TYPE_FLOAT8_E8M0FNU:
    return bits == 0xFF ? NAN : std::ldexp(1.F, bits - 127);
  case MODELC_TYPE_FLOAT4_E2M1FN:
    return decodeFinite(bits, 2, 1, 1);
  default:
    return std::nullopt;
  }
}

} // namespace

double getNumber(const modelc_tensor &tensor, size_t index) {
  if (modelc_type_size(tensor.type) == 1)
    if (auto value =
            decodeSmallFloat(tensor.type, static_cast<const uint8_t *>(tensor.data)[index]))
      return *value;
  return format::readElement(tensor.type, tensor.data, index);
}

std::vector<double> toNumbers(const modelc_tensor &tensor) {
  std::vector<double> numbers(countElements(tensor));
  for (size_t index = 0; index < numbers.size(); ++index)
    numbers[index] = getNumber(tensor, index);
  return numbers;
}

double findLargest(const modelc_tensor &tensor) {
  double largest = 0;
  for (size_t index = 0, count = countElements(tensor); index < count; ++index)
    if (double value = getNumber(tensor, index); std::isfinite(value))
      largest = std::max(largest, std::abs(value));
  return largest;
}

} // namespace modelc::host
