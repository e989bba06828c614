#ifndef MODELC_RUNTIME_DEADLINE_H
#define MODELC_RUNTIME_DEADLINE_H

#include "support/Platform.h"

namespace modelc::runtime {

/// The end of a call's time. Work asks after each of its steps, so that every call takes one.
class Deadline {
public:
  /// Zero is no limit.
  explicit Deadline(double seconds) : end(seconds == 0 ? 0 : monotonicSeconds() + seconds) {}

  [[nodiscard]] bool hasPassed() const { return end != 0 && monotonicSeconds() >= end; }

private:
  double end;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_DEADLINE_H
