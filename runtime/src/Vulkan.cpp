#include "Vulkan.h"

#include <initializer_list>

namespace modelc::runtime {

namespace {

const char *describe(VkResult result) {
  switch (result) {
  case VK_ERROR_OUT_OF_HOST_MEMORY:
    return "out of host memory";
  case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    return "out of device memory";
  case VK_ERROR_DEVICE_LOST:
    return "the Vulkan device was lost";
  case VK_ERROR_INITIALIZATION_FAILED:
    return "the driver failed to initialise";
  case VK_ERROR_LAYER_NOT_PRESENT:
    return "a requested layer is not installed";
  case VK_ERROR_INCOMPATIBLE_DRIVER:
    return "no Vulkan driver could be loaded";
  default:
    return "the driver failed";
  }
}

} // namespace

#define MODELC_LOAD_FUNCTION(name) this->name = reinterpret_cast<PFN_##name>(require(#name));

Status InstanceFunctions::load(PFN_vkGetInstanceProcAddr find, VkInstance instance) {
  Status status = MODELC_OK;
  auto require = [&](const char *name) {
    PFN_vkVoidFunction function = find(instance, name);
    if (!function)
      status =
          fail(MODELC_NO_DEVICE, "no Vulkan device was found\n  note: the loader lacks %s", name);
    return function;
  };
  MODELC_INSTANCE_FUNCTIONS(MODELC_LOAD_FUNCTION)
  vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR =
      reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
          find(instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  return status;
}

Status DeviceFunctions::load(PFN_vkGetDeviceProcAddr find, VkDevice device) {
  Status status = MODELC_OK;
  auto require = [&](const char *name) {
    PFN_vkVoidFunction function = find(device, name);
    if (!function)
      status = fail(MODELC_DEVICE_ERROR, "the Vulkan driver lacks %s", name);
    return function;
  };
  MODELC_DEVICE_FUNCTIONS(MODELC_LOAD_FUNCTION)
  for (const char *name : {"vkGetBufferDeviceAddress", "vkGetBufferDeviceAddressKHR"})
    if (!vkGetBufferDeviceAddress)
      vkGetBufferDeviceAddress = reinterpret_cast<PFN_vkGetBufferDeviceAddress>(find(device, name));
  return status;
}

Status checkResult(VkResult result, const char *action) {
  if (result >= VK_SUCCESS)
    return MODELC_OK;
  Status status = MODELC_DEVICE_ERROR;
  if (result == VK_ERROR_DEVICE_LOST)
    status = MODELC_DEVICE_LOST;
  else if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
    status = MODELC_OUT_OF_MEMORY;
  return fail(status, "cannot %s: %s (VkResult %d)", action, describe(result), result);
}

} // namespace modelc::runtime
