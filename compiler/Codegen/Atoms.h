#pragma once

#include "compiler/Codegen/Scalar.h"
#include "dialects/Base/Size.h"

namespace modelc {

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
  ScalarValue sign = lhs.apply<ShRSIOp>(lhs.constant(31));
  ScalarValue quotient = (lhs ^ sign).apply<DivUIOp>(rhs) ^ sign;
  return atom.kind == Atom::Kind::Mod ? lhs - quotient * rhs : quotient;
}

} // namespace modelc
