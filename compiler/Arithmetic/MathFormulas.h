// Functions on f32 and f64 that need only what every driver gets right: + - * /, comparisons,
// floor, bit operations and f32's `exp`. Each is within a few units in the last place unless it
// says otherwise.
#pragma once

#include "compiler/Arithmetic/Scalar.h"

namespace modelc::formulas {

using X = const ScalarValue &;

/// Tests the bits, because a driver may fold `x != x` to false.
ScalarValue isNaN(X x);
/// A NaN in either operand wins.
ScalarValue maximum(X lhs, X rhs);
ScalarValue minimum(X lhs, X rhs);

/// lavapipe's own sends ties away from zero where a subgroup is wider than the CPU's vectors.
ScalarValue roundEven(X x);
/// The nearest f32 that f16 holds. A device's conversion may round toward zero, and over many
/// layers that would shrink every value; it would also hide an overflow.
ScalarValue roundToHalf(X x);

ScalarValue exp(X x);
ScalarValue log(X x);
ScalarValue log1p(X x);
ScalarValue expm1(X x);
ScalarValue tanh(X x);
/// In f32, within 3e-7.
ScalarValue erf(X x);
/// The error grows with the logarithm of the result.
ScalarValue pow(X base, X exponent);
ScalarValue sin(X x);
ScalarValue cos(X x);
/// Exact, with the sign of `lhs`.
ScalarValue fmod(X lhs, X rhs);

} // namespace modelc::formulas
