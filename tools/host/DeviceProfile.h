// A device as the compiler sees it. A profile is how the `native` target reaches the compiler.

#ifndef MODELC_HOST_DEVICEPROFILE_H
#define MODELC_HOST_DEVICEPROFILE_H

#include "host/Console/Json.h"
#include "modelc/modelc.h"

#include <string>
#include <string_view>
#include <vector>

namespace modelc::host {

/// The family whose tile table suits the device: "cpu" for lavapipe, "portable" when unknown.
std::string_view familyOf(const modelc_device_info &device);

/// Without the slow ones, which the compiler should not use.
std::vector<std::string> featureNamesOf(const modelc_device_info &device);
std::vector<std::string> quirksOf(const modelc_device_info &device);

/// Such as "discrete GPU", and such as "1.3".
std::string_view describeKind(modelc_device_kind kind);
std::string formatVulkanVersion(uint32_t version);

Json describeProfile(const modelc_device_info &device);
/// An entry of `devices --json`, which holds the profile.
Json describeDevice(const modelc_device_info &device);

/// Exactly one of `json` and `error` is empty.
struct ProfileResult {
  std::string json;
  std::string error;
  bool isSoftware = false;
};

/// `selector` is an index or part of a name. An empty one takes the default device.
ProfileResult queryDeviceProfile(const std::string &selector = "");

} // namespace modelc::host

#endif // MODELC_HOST_DEVICEPROFILE_H
