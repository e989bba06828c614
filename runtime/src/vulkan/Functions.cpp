#include "vulkan/Functions.h"

#include <cstring>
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

#define MODELC_NAME_OF(function) #function "\0"

/// Fills the function pointers at the start of `table` from a list of names, each ended by a zero.
/// Gives the name of one that is missing, or null.
template <typename Find>
const char *loadAll(void *table, const char *names, const Find &find) {
  const char *missing = nullptr;
  for (auto *next = static_cast<char *>(table); *names != '\0'; names += std::strlen(names) + 1) {
    PFN_vkVoidFunction function = find(names);
    std::memcpy(next, static_cast<const void *>(&function), sizeof(function));
    next += sizeof(function);
    if (!function)
      missing = names;
  }
  return missing;
}

} // namespace

Status DebugFunctions::load(PFN_vkGetInstanceProcAddr find, VkInstance instance) {
  const char *missing = loadAll(this, MODELC_DEBUG_FUNCTIONS(MODELC_NAME_OF),
                                [&](const char *name) { return find(instance, name); });
  if (missing)
    return fail(MODELC_INVALID_ARGUMENT, "has_debug_utils is set, but the instance lacks %s",
                missing);
  return MODELC_OK;
}

Status InstanceFunctions::load(PFN_vkGetInstanceProcAddr find, VkInstance instance) {
  const char *missing = loadAll(this, MODELC_INSTANCE_FUNCTIONS(MODELC_NAME_OF),
                                [&](const char *name) { return find(instance, name); });
  if (missing)
    return fail(MODELC_NO_DEVICE, "no Vulkan device was found\n  note: the loader lacks %s",
                missing);
  vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR =
      reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
          find(instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  return MODELC_OK;
}

Status DeviceFunctions::load(PFN_vkGetDeviceProcAddr find, VkDevice device) {
  const char *missing = loadAll(this, MODELC_DEVICE_FUNCTIONS(MODELC_NAME_OF),
                                [&](const char *name) { return find(device, name); });
  if (missing)
    return fail(MODELC_DEVICE_ERROR, "the Vulkan driver lacks %s", missing);
  for (const char *name : {"vkGetBufferDeviceAddress", "vkGetBufferDeviceAddressKHR"})
    if (!vkGetBufferDeviceAddress)
      vkGetBufferDeviceAddress = reinterpret_cast<PFN_vkGetBufferDeviceAddress>(find(device, name));
  return MODELC_OK;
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
