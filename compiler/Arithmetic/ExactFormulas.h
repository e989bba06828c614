// Division, square root and power on f32 and f64, for a device that only comes close. The results
// may use other inexact ops and 64-bit integers, so they are expanded first.
#pragma once

#include "compiler/Arithmetic/MathFormulas.h"

namespace modelc::formulas {

/// The device's own, made right for a divisor whose reciprocal is subnormal.
ScalarValue divide(X lhs, X rhs);
/// The device's own, made NaN for a negative number.
ScalarValue sqrt(X x);

/// These two are correctly rounded, unless an operand or the result is subnormal.
ScalarValue divideExactly(X lhs, X rhs);
ScalarValue sqrtExactly(X x);
/// Exact wherever the true result is a float, as that of 10 ** 2 or 16 ** 0.25 is.
ScalarValue powExactly(X base, X exponent);

} // namespace modelc::formulas
