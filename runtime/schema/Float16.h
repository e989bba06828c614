// IEEE half precision on the host, where no C++ type for it is portable.

#ifndef MODELC_SCHEMA_FLOAT16_H
#define MODELC_SCHEMA_FLOAT16_H

#include <bit>
#include <cmath>
#include <cstdint>

namespace modelc {

inline constexpr float kLargestHalf = 65504, kLeastNormalHalf = 0x1p-14f;
/// Magnitudes from here on round to infinity.
inline constexpr float kHalfOverflow = 65520;

inline float widenHalf(uint16_t bits) {
  uint32_t magnitude = bits & 0x7FFF;
  float value = magnitude < 0x400    ? static_cast<float>(magnitude) * 0x1p-24f
                : magnitude < 0x7C00 ? std::bit_cast<float>((magnitude << 13) + (112 << 23))
                                     : std::bit_cast<float>((magnitude << 13) | 0x7F800000);
  return (bits & 0x8000) != 0 ? -value : value;
}

/// Rounds to the nearest even number.
inline uint16_t narrowToHalf(float value) {
  float magnitude = std::abs(value);
  uint32_t rebiased = std::bit_cast<uint32_t>(magnitude) - (112 << 23);
  uint32_t code = std::isnan(value)              ? 0x7E00
                  : magnitude >= kHalfOverflow   ? 0x7C00
                  : magnitude < kLeastNormalHalf ? std::lrint(magnitude * 0x1p24f)
                                                 : (rebiased + 0xFFF + (rebiased >> 13 & 1)) >> 13;
  return static_cast<uint16_t>(code | (std::signbit(value) ? 0x8000 : 0));
}

} // namespace modelc

#endif // MODELC_SCHEMA_FLOAT16_H
