// Floats with fewer exponent bits than float32, and float8_e8m0fnu, which is an exponent alone.
// They are converted with integer arithmetic, which every device has and rounds alike.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

/// How a value becomes an 8-bit float. Wider floats never saturate, and the 4-bit one always does.
struct Narrowing {
  enum class Mode : uint8_t { Up, Down, Nearest };
  /// Whether a value beyond the range becomes the largest number, or else infinity or NaN.
  bool saturate = true;
  /// Only for float8_e8m0fnu. The others round to the nearest even number.
  Mode mode = Mode::Up;
};

bool isSmallFloat(ElementType type);
Tensor castTo(const Tensor &x, ElementType type, Narrowing narrowing);

/// From any float to the bits of `type` in a uint32, and back.
Tensor encodeSmallFloat(const Tensor &x, ElementType type, Narrowing narrowing);
Tensor decodeSmallFloat(const Tensor &bits, ElementType type);

} // namespace modelc
