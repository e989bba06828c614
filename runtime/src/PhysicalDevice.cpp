#include "PhysicalDevice.h"

#include <algorithm>
#include <cstring>

namespace modelc::runtime {

namespace {

static_assert(static_cast<int>(MODELC_DEVICE_KIND_SOFTWARE) == VK_PHYSICAL_DEVICE_TYPE_CPU,
              "device kinds are numbered as in Vulkan");

Status findComputeQueue(const InstanceFunctions &vk, PhysicalDevice &device) {
  uint32_t count = 0;
  vk.vkGetPhysicalDeviceQueueFamilyProperties(device.handle, &count, nullptr);
  Array<VkQueueFamilyProperties> families;
  MODELC_TRY(families.allocate(count));
  vk.vkGetPhysicalDeviceQueueFamilyProperties(device.handle, &count, families.data());
  for (uint32_t family = 0; family < count && !device.isUsable; ++family) {
    device.isUsable = (families[family].queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
    device.queueFamily = family;
    device.timestampBits = families[family].timestampValidBits;
  }
  return MODELC_OK;
}

Status listExtensions(const InstanceFunctions &vk, VkPhysicalDevice device,
                      Array<VkExtensionProperties> &extensions) {
  const char *action = "list a device's extensions";
  uint32_t count = 0;
  MODELC_TRY(checkResult(vk.vkEnumerateDeviceExtensionProperties(device, nullptr, &count, nullptr),
                         action));
  MODELC_TRY(extensions.allocate(count));
  return checkResult(
      vk.vkEnumerateDeviceExtensionProperties(device, nullptr, &count, extensions.data()), action);
}

uint64_t subgroupFeatures(const VkPhysicalDeviceSubgroupProperties &subgroups) {
  if (!(subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT))
    return 0;
  auto offer = [&](VkSubgroupFeatureFlags operations, uint64_t feature) {
    return (subgroups.supportedOperations & operations) ? feature : 0;
  };
  return offer(VK_SUBGROUP_FEATURE_BASIC_BIT, MODELC_FEATURE_SUBGROUP_BASIC) |
         offer(VK_SUBGROUP_FEATURE_ARITHMETIC_BIT, MODELC_FEATURE_SUBGROUP_ARITHMETIC) |
         offer(VK_SUBGROUP_FEATURE_BALLOT_BIT, MODELC_FEATURE_SUBGROUP_BALLOT) |
         offer(VK_SUBGROUP_FEATURE_SHUFFLE_BIT, MODELC_FEATURE_SUBGROUP_SHUFFLE);
}

void queryProperties(const InstanceFunctions &vk, PhysicalDevice &device, bool hasFloatControls) {
  VkPhysicalDeviceFloatControlsProperties floats{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  VkPhysicalDeviceMaintenance3Properties allocations{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
      .pNext = hasFloatControls ? &floats : nullptr};
  VkPhysicalDeviceSubgroupProperties subgroups{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES, .pNext = &allocations};
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                  .pNext = &subgroups};
  vk.vkGetPhysicalDeviceProperties2(device.handle, &all);
  vk.vkGetPhysicalDeviceMemoryProperties(device.handle, &device.memory);
  device.canPreserveSpecialFloats = floats.shaderSignedZeroInfNanPreserveFloat32 != VK_FALSE;
  device.maxAllocationBytes = allocations.maxMemoryAllocationSize;

  const VkPhysicalDeviceLimits &limits = device.properties.limits;
  device.info = {
      .name = device.properties.deviceName,
      .kind = static_cast<modelc_device_kind>(
          std::min(device.properties.deviceType, VK_PHYSICAL_DEVICE_TYPE_CPU)),
      .vendor_id = device.properties.vendorID,
      .api_version = device.properties.apiVersion,
      .subgroup_size = subgroups.subgroupSize,
      .max_workgroup_size =
          std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
      .shared_memory_bytes = limits.maxComputeSharedMemorySize,
      // The record takes one of the stage's resources.
      .storage_buffers =
          std::min({limits.maxPerStageDescriptorStorageBuffers,
                    limits.maxDescriptorSetStorageBuffers, limits.maxPerStageResources - 1}),
      .binding_bytes = std::min<uint64_t>(limits.maxStorageBufferRange, device.maxAllocationBytes),
      .features = subgroupFeatures(subgroups)};
}

void queryFeatures(const InstanceFunctions &vk, PhysicalDevice &device, bool hasAddresses) {
  VkPhysicalDeviceBufferDeviceAddressFeatures addresses{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES};
  VkPhysicalDeviceFeatures2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                .pNext = hasAddresses ? &addresses : nullptr};
  vk.vkGetPhysicalDeviceFeatures2(device.handle, &all);
  if (all.features.shaderInt64)
    device.info.features |= MODELC_FEATURE_INT64;
  if (addresses.bufferDeviceAddress)
    device.info.features |= MODELC_FEATURE_BUFFER_DEVICE_ADDRESS;
}

} // namespace

bool hasExtension(std::span<const VkExtensionProperties> extensions, const char *name) {
  return std::ranges::any_of(extensions, [&](const VkExtensionProperties &extension) {
    return std::strcmp(extension.extensionName, name) == 0;
  });
}

Status PhysicalDevice::init(const InstanceFunctions &vk, VkPhysicalDevice device) {
  handle = device;
  vk.vkGetPhysicalDeviceProperties(handle, &properties);
  if (properties.apiVersion >= VK_API_VERSION_1_1)
    MODELC_TRY(findComputeQueue(vk, *this));
  if (!isUsable)
    return MODELC_OK;

  Array<VkExtensionProperties> offered;
  MODELC_TRY(listExtensions(vk, handle, offered));
  auto enable = [&](const char *extension) {
    if (!hasExtension(offered, extension))
      return false;
    extensions[extensionCount++] = extension;
    return true;
  };
  // A device that offers this one, such as MoltenVK's, must have it enabled.
  enable("VK_KHR_portability_subset");
  bool isInCore = properties.apiVersion >= VK_API_VERSION_1_2;
  queryProperties(vk, *this, isInCore || enable(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME));
  queryFeatures(vk, *this, isInCore || enable(VK_KHR_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME));
  return MODELC_OK;
}

} // namespace modelc::runtime
