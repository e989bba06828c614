// Each random number is a hash of its position, a seed, the number of draws before it in the model,
// the trip of each loop around it, and the number of the session's run.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

/// Uniform float32 values strictly between 0 and 1.
Tensor drawUniform(Builder &builder, const Shape &shape, uint32_t seed);
/// The same, but the uint32 scalars `keys` take the place of the run's number.
Tensor drawUniform(Builder &builder, const Shape &shape, uint32_t seed,
                   const std::vector<Tensor> &keys);
/// Float32 values with a mean of 0 and a variance of 1.
Tensor drawNormal(Builder &builder, const Shape &shape, uint32_t seed);

} // namespace modelc
