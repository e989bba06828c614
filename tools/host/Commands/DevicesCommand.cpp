#include "host/Commands/Commands.h"
#include "host/Console/Report.h"
#include "host/DeviceProfile.h"
#include "host/Errors.h"
#include "host/Loading.h"

#include <functional>
#include <iostream>

namespace modelc::host {

namespace {

constexpr Option kProfileOption = {
    .name = "--profile", .help = "Print one device's profile, which --target takes as a file"};

void printDevice(const modelc_device_info &device) {
  std::vector<std::string> features = featureNamesOf(device);
  std::cout << device.index << ": " << device.name << (device.is_default ? " (default)" : "")
            << "\n   " << describeKind(device.kind) << ", Vulkan "
            << formatVulkanVersion(device.api_version) << ", family " << familyOf(device)
            << ", subgroups of " << device.subgroup_size
            << "\n   features: " << (features.empty() ? "none" : join(features)) << "\n";
  for (const std::string &quirk : quirksOf(device))
    std::cout << "   " << quirk << "\n";
}

int devices(const Arguments &arguments) {
  std::function<void(const modelc_device_info &)> show = printDevice;
  Json listed = Json::array();
  if (arguments.has(kJsonOption.name))
    show = [&](const modelc_device_info &info) { listed.push_back(describeDevice(info)); };
  if (arguments.has(kDeviceOption.name) || arguments.has(kProfileOption.name)) {
    Owned<modelc_device> device = openDevice(arguments.value(kDeviceOption.name).value_or(""));
    const modelc_device_info &info = *modelc_device_get_info(device.get());
    if (arguments.has(kProfileOption.name)) {
      noteIfSoftware(info);
      std::cout << formatJson(describeProfile(info)) << "\n";
      return kExitSuccess;
    }
    show(info);
  } else {
    check(modelc_enumerate_devices(
        [](const modelc_device_info *info, void *visit) {
          (*static_cast<decltype(show) *>(visit))(*info);
        },
        &show));
  }
  if (arguments.has(kJsonOption.name))
    std::cout << formatJson(Json::object({{"devices", listed}})) << "\n";
  return kExitSuccess;
}

} // namespace

Command devicesCommand() {
  return {.name = "devices",
          .summary = "List the Vulkan devices",
          .options = {kProfileOption, kDeviceOption, kJsonOption},
          .examples = {"", "--profile --device 1 > phone.json"},
          .run = devices};
}

} // namespace modelc::host
