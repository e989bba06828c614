#include "Commands.h"
#include "DeviceProfile.h"
#include "Errors.h"
#include "Loading.h"
#include "Report.h"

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

void printDevice(const modelc_device_info &device) {
  std::vector<std::string> features = featureNamesOf(device);
  std::cout << device.index << ": " << device.name << (device.is_default ? " (default)" : "")
            << "\n   " << describe(device.kind) << ", Vulkan " << (device.api_version >> 22 & 0x7F)
            << "." << (device.api_version >> 12 & 0x3FF) << ", family " << familyOf(device)
            << ", subgroups of " << device.subgroup_size
            << "\n   features: " << (features.empty() ? "none" : join(features)) << "\n";
}

int devices(const Arguments &arguments) {
  if (arguments.options.empty()) {
    check(modelc_enumerate_devices(
        [](const modelc_device_info *info, void *) { printDevice(*info); }, nullptr));
    return kExitSuccess;
  }
  Owned<modelc_device> device = openDevice(arguments.value(kDeviceOption.name).value_or(""));
  const modelc_device_info &info = *modelc_device_get_info(device.get());
  if (!arguments.has(kProfileOption.name)) {
    printDevice(info);
    return kExitSuccess;
  }
  noteIfSoftware(info);
  std::cout << formatProfile(info) << "\n";
  return kExitSuccess;
}

} // namespace

Command devicesCommand() {
  return {.name = "devices",
          .summary = "List the Vulkan devices",
          .options = {kProfileOption, kDeviceOption},
          .run = devices};
}

} // namespace modelc::host
