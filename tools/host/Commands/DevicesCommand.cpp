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

std::string_view describe(modelc_device_kind kind) {
  switch (kind) {
  case MODELC_DEVICE_KIND_INTEGRATED:
    return "integrated GPU";
  case MODELC_DEVICE_KIND_DISCRETE:
    return "discrete GPU";
  case MODELC_DEVICE_KIND_VIRTUAL:
    return "virtual GPU";
  case MODELC_DEVICE_KIND_SOFTWARE:
    return "software device";
  case MODELC_DEVICE_KIND_OTHER:
    break;
  }
  return "other device";
}

std::string formatVersion(uint32_t version) {
  return concat(version >> 22 & 0x7F, ".", version >> 12 & 0x3FF);
}

Json describeDevice(const modelc_device_info &device) {
  return Json::object({{"index", device.index},
                       {"name", device.name},
                       {"default", device.is_default != 0},
                       {"kind", describe(device.kind)},
                       {"vulkan", formatVersion(device.api_version)},
                       {"profile", describeProfile(device)}});
}

void printDevice(const modelc_device_info &device) {
  std::vector<std::string> features = featureNamesOf(device);
  std::cout << device.index << ": " << device.name << (device.is_default ? " (default)" : "")
            << "\n   " << describe(device.kind) << ", Vulkan " << formatVersion(device.api_version)
            << ", family " << familyOf(device) << ", subgroups of " << device.subgroup_size
            << "\n   features: " << (features.empty() ? "none" : join(features)) << "\n";
}

int devices(const Arguments &arguments) {
  std::function<void(const modelc_device_info &)> show = printDevice;
  Json::Items listed;
  if (arguments.has(kJsonOption.name))
    show = [&](const modelc_device_info &info) { listed.push_back(describeDevice(info)); };
  if (arguments.has(kDeviceOption.name) || arguments.has(kProfileOption.name)) {
    Owned<modelc_device> device = openDevice(arguments.value(kDeviceOption.name).value_or(""));
    const modelc_device_info &info = *modelc_device_get_info(device.get());
    if (arguments.has(kProfileOption.name)) {
      noteIfSoftware(info);
      std::cout << describeProfile(info).str() << "\n";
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
    std::cout << Json::object({{"devices", listed}}).str() << "\n";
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
