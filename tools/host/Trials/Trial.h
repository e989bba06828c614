#ifndef MODELC_HOST_TRIAL_H
#define MODELC_HOST_TRIAL_H

#include "host/Trials/TrialFolder.h"

namespace modelc::host {

/// Checks and times one candidate in this process. It throws a Refusal only for what would fail
/// every other trial too. An empty selector takes the default device.
TrialResult runTrial(const TrialFolder &folder, const TrialPlan &plan, const Trial &trial,
                     const std::string &selector);

} // namespace modelc::host

#endif // MODELC_HOST_TRIAL_H
