// The parts of MathFormulas.h that differ for f64, for which drivers have not even `exp`.
#pragma once

#include "compiler/Arithmetic/FloatParts.h"

namespace modelc::formulas::doubles {

/// For any x but NaN.
ScalarValue exp(X x);
/// For |x| up to 0.5.
ScalarValue expm1NearZero(X x);
/// For f between -0.3 and 0.42.
ScalarValue log1pNearZero(X f);
/// For a finite, positive x.
ScalarValue log(X x);
/// For x from 0 to 6.
ScalarValue erf(X x);
/// For a base that is not negative.
ScalarValue pow(X base, X exponent);
/// Of |x|.
ReducedAngle reduceAngle(X x);
ScalarValue sinNearZero(X x);
ScalarValue cosNearZero(X x);
/// |lhs| modulo |rhs|, for finite operands with |lhs| >= |rhs| > 0.
ScalarValue fmod(X lhs, X rhs);

} // namespace modelc::formulas::doubles
