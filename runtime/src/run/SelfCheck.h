#ifndef MODELC_RUNTIME_SELFCHECK_H
#define MODELC_RUNTIME_SELFCHECK_H

#include "run/Run.h"

namespace modelc::runtime {

/// How much work goes into one submission. Watchdogs reset a GPU after about two seconds.
inline constexpr double kSubmissionSeconds = 0.1;

/// Runs a bundle's test input in a session of its own, and compares the outputs.
class SelfCheck : Pinned {
public:
  Status init(const Model &model);

  /// Records about `seconds` of work and sets `hasRecorded`; that must finish before the next call.
  /// With no piece left it compares, and a difference is MODELC_CHECK_FAILED.
  Status advance(CommandList &commands, double seconds, bool &hasRecorded);

private:
  Session session;
  Run run;
  modelc_vulkan_progress progress = MODELC_VULKAN_MORE;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_SELFCHECK_H
