// Random numbers with no state: each element is a hash of its position, a seed, the number of draws
// before it in the model, and the trip of each loop around it. So every run gets the same numbers.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

/// Uniform float32 values strictly between 0 and 1.
Tensor drawUniform(Builder &builder, const Shape &shape, uint32_t seed);
/// Float32 values with a mean of 0 and a variance of 1.
Tensor drawNormal(Builder &builder, const Shape &shape, uint32_t seed);

} // namespace modelc
