// Exact quotients of sizes. Rounding a float instead would be off by one wherever a device's
// division is off in the last place.
#pragma once

#include "dialects/Base/Size.h"

namespace modelc {

/// The denominator is positive.
struct Fraction {
  Size numerator, denominator = 1;

  Size roundDown() const { return floorDiv(numerator, denominator); }
  Size roundUp() const { return ceilDiv(numerator, denominator); }
  Size roundHalfDown() const { return ceilDiv(2 * numerator - denominator, 2 * denominator); }
  Size roundHalfUp() const { return floorDiv(2 * numerator + denominator, 2 * denominator); }
  bool isWhole() const { return isMultipleOf(numerator, denominator); }
  /// Cancels the common factors that are easy to see.
  Fraction simplify() const;
};

/// The simplest fraction that rounds to the same float32 as `value`, or else the nearest with a
/// small denominator. Nothing unless `value` is within the range of int32.
std::optional<Fraction> toFraction(double value);

} // namespace modelc
