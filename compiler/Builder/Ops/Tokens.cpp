#include "compiler/Builder/Ops/Tokens.h"

#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Builder/Ops/Random.h"

#include <cmath>

namespace modelc {
namespace {

using enum ElementType;

constexpr int kBitsInRound = 4;

/// The highest key for which the weights of the keys from there on add up to `target`. It is found
/// a few bits at a time, which is much less work than a sort.
Tensor findThreshold(const Tensor &keys, const Tensor &weights, const Tensor &target) {
  Builder &builder = keys.getBuilder();
  Tensor digits = castTo(countAlong(builder, {1 << kBitsInRound, 1}, 0), UInt32);
  Loop loop{.limit = builder.full(Int64, {}, 32.0 / kBitsInRound),
            .initial = {builder.full(UInt32, {1, 1}, 0)}};
  auto narrow = [&](const Tensor &round, const Tensors &found) {
    Tensor shift = castTo(32 - kBitsInRound * (round + 1), UInt32);
    Tensor candidates = found[0] | shiftLeft(digits, shift);
    Tensor sums = reduce(Reduction::Sum, where(keys >= candidates, weights, like(weights, 0)), {1});
    return Trip{{reduce(Reduction::Max, where(sums >= target, candidates, found[0]), {0})}};
  };
  return reshape(repeat(builder, loop, narrow).carried[0], {1});
}

/// `given` gets the option's one element.
Tensor ifGiven(const Tensor &option, const std::function<Tensor(const Tensor &)> &given,
               const std::function<Tensor()> &otherwise) {
  return branch(
      option.getBuilder().sizes({option.getExtent(0)}),
      [&] { return Tensors{given(castTo(view(option, {1}, {0}, /*pad=*/0), Float32))}; },
      [&] { return Tensors{otherwise()}; })[0];
}

Tensor sample(const Tensor &logits, const Tensor &temperature, const Sampling &sampling) {
  Builder &builder = logits.getBuilder();
  // A device may flush a smaller temperature to zero.
  Tensor scaled = (logits - reduce(Reduction::Max, logits, {0})) /
                  maximum(temperature, like(temperature, 1e-30));
  Tensor keys = relabel(toSortKeys(logits), UInt32) ^ builder.full(UInt32, {}, 0x80000000);
  Tensor least = ifGiven(
      sampling.topK, [&](const Tensor &k) { return findThreshold(keys, like(k, 1), k); },
      [&] { return builder.full(UInt32, {1}, 0); });
  least = ifGiven(
      sampling.topP,
      [&](const Tensor &p) {
        Tensor weights = where(keys >= least, exp(scaled), like(scaled, 0));
        return maximum(least,
                       findThreshold(keys, weights, p * reduce(Reduction::Sum, weights, {0})));
      },
      [&] { return least; });
  // With Gumbel noise added, each logit is the largest as often as its softmax says. The largest
  // noise comes from the smallest numbers here, where they are densest.
  Tensor noise = -log(-log1p(-drawUniform(builder, logits.getShape(), 0, sampling.keys)));
  return findExtreme(Reduction::Max, where(keys >= least, scaled + noise, like(scaled, -INFINITY)),
                     0);
}

} // namespace

Tensor chooseToken(const Tensor &logits, const Sampling &sampling) {
  return ifGiven(
      sampling.temperature,
      [&](const Tensor &temperature) {
        return castTo(sample(logits, temperature, sampling), Int32);
      },
      [&] { return castTo(findExtreme(Reduction::Max, logits, 0), Int32); });
}

} // namespace modelc
