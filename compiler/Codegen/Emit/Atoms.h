#pragma once

#include "compiler/Arithmetic/Scalar.h"
#include "dialects/Base/Size.h"

namespace modelc {

/// True only with proof. Sums and products may wrap around, but what is divided or compared must
/// fit.
inline bool fitsInWord(const Size &size) {
  Interval bounds = size.getBounds();
  // Bounds alone do not see that `(i floordiv n) * n` is at most `i`.
  return (bounds.min >= INT32_MIN || isNonNegative(size - INT32_MIN)) &&
         (bounds.max <= INT32_MAX || isNonNegative(INT32_MAX - size));
}

/// The value of a compound atom, from those of its operands. A divisor must be positive.
inline ScalarValue applyAtom(const Atom &atom, const ScalarValue &lhs, const ScalarValue &rhs) {
  using namespace mlir::arith;
  if (atom.kind == Atom::Kind::Min)
    return lhs.apply<MinSIOp>(rhs);
  if (atom.kind == Atom::Kind::Max)
    return lhs.apply<MaxSIOp>(rhs);
  if (isNonNegative(atom.lhs))
    return atom.kind == Atom::Kind::Mod ? lhs.apply<RemUIOp>(rhs) : lhs.apply<DivUIOp>(rhs);
  // Signed division is undefined for negatives in Vulkan. Rounding x / d down is ~(~x / d) there.
  ScalarValue sign = lhs.apply<ShRSIOp>(lhs.constant(lhs.getType().getIntOrFloatBitWidth() - 1));
  ScalarValue quotient = (lhs ^ sign).apply<DivUIOp>(rhs) ^ sign;
  return atom.kind == Atom::Kind::Mod ? lhs - quotient * rhs : quotient;
}

} // namespace modelc
