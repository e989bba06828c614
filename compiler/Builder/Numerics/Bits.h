// Shorthands for formulas on the bits of floats.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

constexpr int kFractionBits = 23, kExponentBias = 127;
constexpr int kMagnitudeMask = 0x7FFFFFFF, kFractionMask = 0x7FFFFF;
constexpr int kInfinityBits = 0x7F800000, kNaNBits = 0x7FC00000;

inline Tensor operator<<(const Tensor &x, int bits) { return shiftLeft(x, like(x, bits)); }
inline Tensor operator>>(const Tensor &x, int bits) { return shiftRight(x, like(x, bits)); }

/// Drops the low bits, rounding to even.
inline Tensor roundOff(const Tensor &x, int bits) {
  return (x + ((1 << (bits - 1)) - 1) + ((x >> bits) & 1)) >> bits;
}

} // namespace modelc
