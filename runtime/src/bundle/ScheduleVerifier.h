#ifndef MODELC_RUNTIME_SCHEDULEVERIFIER_H
#define MODELC_RUNTIME_SCHEDULEVERIFIER_H

#include "bundle_generated.h"
#include "support/Error.h"

#include <optional>

namespace modelc::runtime {

/// How deep If and While steps may nest. The runtime recurses over them.
inline constexpr unsigned kMaxNesting = 32;

/// A state's size at its symbols' maxima. Nothing unless its axes are constants or symbols, and the
/// size fits in 63 bits.
std::optional<uint64_t> stateBytes(const schema::Bundle &bundle, const schema::Tensor &state);

/// Checks what a well-formed FlatBuffer means: every index, range and count. The rest of the
/// runtime relies on it, and checks only what depends on a run's sizes.
Status verifySchedule(const char *name, const schema::Bundle &bundle);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_SCHEDULEVERIFIER_H
