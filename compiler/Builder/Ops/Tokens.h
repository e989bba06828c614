// From a language model's logits to its next token.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

/// Each of the first three is a vector with one element, or with none to leave its step out. So the
/// host decides which kernels run, and never waits for the device.
struct Sampling {
  Tensor temperature, topK, topP;
  /// uint32 scalars, from which the random numbers follow.
  std::vector<Tensor> keys;
};

/// The int32 position of the largest of the float32 `logits` or, with a temperature, a sample. The
/// top k are taken first, and then the fewest of them that have a share p of their probability.
Tensor chooseToken(const Tensor &logits, const Sampling &sampling);

} // namespace modelc
