#ifndef MODELC_RUNTIME_GENERATOR_H
#define MODELC_RUNTIME_GENERATOR_H

#include "bundle/Bundle.h"

namespace modelc::runtime {

class Runner;

/// The loop around a bundle that generates tokens. The bundle's kernels choose each token and feed
/// it back, so this only cuts the prompt into chunks, and decides how many steps to submit at once.
class Generator {
public:
  Status start(Runner &runner, std::span<const int32_t> ids, const modelc_generate_options &given);
  Status next(Runner &runner, modelc_tokens &tokens);

private:
  Status checkRequest(const Bundle &bundle, std::span<const int32_t> ids);
  /// Runs the decoder `steps` times on the same ids.
  Status decode(Runner &runner, std::span<const int32_t> ids, uint32_t steps,
                const int32_t *&chosen) const;

  modelc_generate_options options{};
  Array<int32_t> prompt;
  size_t promptLength = 0;
  /// The most tokens of one run, and of all.
  size_t chunk = 0, context = 0;
  /// The tokens that the decoder has read.
  size_t position = 0;
  size_t tokensLeft = 0;
  uint32_t stepsAtOnce = 1;
  /// The session's turn after the latest run. Zero if there is nothing to go on with.
  uint64_t turn = 0;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_GENERATOR_H
