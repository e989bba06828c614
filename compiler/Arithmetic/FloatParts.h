// What the formulas for f32 and for f64 share.
#pragma once

#include "compiler/Arithmetic/MathFormulas.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <limits>

namespace modelc::formulas {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

inline bool isDouble(X x) { return x.getType().isF64(); }
inline ScalarValue abs(X x) { return x.apply<mlir::math::AbsFOp>(); }

struct Words {
  ScalarValue low, high;
};
/// The bits of an f64, which need no 64-bit integer.
Words splitDouble(X x);
ScalarValue joinDouble(X low, X high);

/// The word that has the sign and the exponent.
ScalarValue getTopWord(X x);
ScalarValue isFinite(X x);
/// Negates `x` where the top bit of `word` is set.
ScalarValue flipSignByWord(X x, X word);
inline ScalarValue flipSignBy(X x, X sign) { return flipSignByWord(x, getTopWord(sign)); }

/// A polynomial. The coefficients start with the constant one.
ScalarValue evaluate(X x, llvm::ArrayRef<double> coefficients);

/// An angle as a number of quarter turns and a rest in [-pi/4, pi/4].
struct ReducedAngle {
  ScalarValue quarters, rest;
};

} // namespace modelc::formulas
