#include "compiler/Builder/Numerics/Floats.h"

#include "compiler/Builder/Core/GraphState.h"

#include <cmath>

namespace modelc {

using enum ElementType;

bool isComputedAsDouble(const Tensor &x) {
  return getComputeType(x.getBuilder().getGraph(), x.getType()).isF64();
}

Tensor getFloatBits(const Tensor &x) { return bitcast(x, isComputedAsDouble(x) ? UInt64 : UInt32); }

Tensor getMagnitudeBits(const Tensor &x) {
  bool isWide = isComputedAsDouble(x);
  Tensor bits = relabel(getFloatBits(x), isWide ? Int64 : Int32);
  return bits & x.getBuilder().known(bits.getType(), {}, {Size(isWide ? INT64_MAX : INT32_MAX)});
}

// A driver may assume that no float is infinite or NaN, so these test the bits.

Tensor isFinite(const Tensor &x) {
  return getMagnitudeBits(x) < getMagnitudeBits(like(x, INFINITY));
}

Tensor isNaN(const Tensor &x) { return getMagnitudeBits(x) > getMagnitudeBits(like(x, INFINITY)); }

} // namespace modelc
