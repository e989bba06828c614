// What each dispatch takes when it runs alone, and what copying the inputs and outputs takes.

#ifndef MODELC_HOST_DISPATCHTIMES_H
#define MODELC_HOST_DISPATCHTIMES_H

#include "host/Console/Json.h"
#include "host/Loading.h"
#include "host/Timing.h"

namespace modelc::host {

struct DispatchTimes {
  size_t index = 0;
  std::string node, tiling;
  // These two sum over one run, in which a loop may repeat the dispatch.
  double operations = 0, seconds = 0;
};

struct Profile {
  /// Each dispatch with its median time, the slowest first.
  std::vector<DispatchTimes> medians;
  /// Each launch of the last run, in order.
  std::vector<DispatchTimes> launches;
  /// With their median times.
  modelc_transfer_info copyIn{}, copyOut{};
};

Profile profileDispatches(LoadedModel &model, std::span<const modelc_tensor> inputs, Budget budget);

void printProfile(const Profile &profile);
/// Adds the profile's fields to the report of `bench --json`.
void describe(const Profile &profile, Json &report);
/// In the Trace Event Format, which Perfetto reads. The launches lie end to end.
Json describeAsTrace(const Profile &profile, std::string_view device);

} // namespace modelc::host

#endif // MODELC_HOST_DISPATCHTIMES_H
