#include "compiler/Builder/Ops/Random.h"

#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Interface/States.h"
#include "compiler/Builder/Numerics/Bits.h"

#include <numbers>

namespace modelc {

/// A one-to-one map in which each bit changes every other. The constants are MurmurHash3's.
static Tensor scramble(Tensor x) {
  x = (x ^ (x >> 16)) * 0x85EBCA6B;
  x = (x ^ (x >> 13)) * 0xC2B2AE35;
  return x ^ (x >> 16);
}

Tensor drawUniform(Builder &builder, const Shape &shape, uint32_t seed) {
  return drawUniform(builder, shape, seed, {getRunCounter(builder)});
}

Tensor drawUniform(Builder &builder, const Shape &shape, uint32_t seed,
                   const std::vector<Tensor> &keys) {
  Tensor counter =
      builder.fromIndices(ElementType::UInt32, shape, linearize(indicesOf(shape), shape));
  Tensor first = scramble(like(counter, seed)) + ++builder.getGraph().randomDraws;
  for (const Tensor &key : keys)
    first = scramble(first + scramble(key));
  for (const Tensor &trip : builder.getGraph().tripCounters)
    first = scramble(first + relabel(trip, ElementType::UInt32));
  // With the second key, two draws are not shifted copies of each other.
  Tensor second = scramble(first ^ like(counter, seed) ^ like(counter, 0x9E3779B9));
  Tensor bits = scramble(scramble(counter + first) ^ second);
  return castTo(relabel((bits >> 8) | 1, ElementType::Int32), ElementType::Float32) * 0x1p-24;
}

// The Box-Muller transform.
Tensor drawNormal(Builder &builder, const Shape &shape, uint32_t seed) {
  Tensor radius = sqrt(-2 * log(drawUniform(builder, shape, seed)));
  return radius * cos(2 * std::numbers::pi * drawUniform(builder, shape, seed));
}

} // namespace modelc
