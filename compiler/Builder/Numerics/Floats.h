// For formulas that depend on how precisely a float is computed.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

/// Whether it is float64, and every target can compute with that.
bool isComputedAsDouble(const Tensor &x);

/// The type in which to prepare factors for `x`: float32, unless that would lose precision.
inline ElementType getWorkingFloat(const Tensor &x) {
  return isComputedAsDouble(x) ? ElementType::Float64 : ElementType::Float32;
}

/// The bits of a float as it is computed, as uint32 or uint64.
Tensor getFloatBits(const Tensor &x);
/// Those bits without the sign, as int32 or int64. They order the magnitudes, with NaN last.
Tensor getMagnitudeBits(const Tensor &x);
Tensor isFinite(const Tensor &x);

} // namespace modelc
