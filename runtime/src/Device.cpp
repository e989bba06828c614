#include "Device.h"

#include "FeatureChain.h"

#include <mutex>

namespace modelc::runtime {

namespace {

/// A discrete GPU may let the host map its memory too, but only across a slow bus.
bool hasUnifiedMemory(const PhysicalDevice &device) {
  if (device.info.kind != MODELC_DEVICE_KIND_INTEGRATED &&
      device.info.kind != MODELC_DEVICE_KIND_SOFTWARE)
    return false;
  constexpr VkMemoryPropertyFlags kShared = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT |
                                            VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                            VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  for (uint32_t type = 0; type < device.memory.memoryTypeCount; ++type)
    if ((device.memory.memoryTypes[type].propertyFlags & kShared) == kShared)
      return true;
  return false;
}

} // namespace

Device::~Device() {
  if (vk.vkDestroyDevice)
    vk.vkDestroyDevice(device, nullptr);
}

Status Device::init(const char *selector) {
  MODELC_TRY(instance.init());
  MODELC_TRY(instance.select(selector, chosen));
  staging = isSwitchedOn("MODELC_FORCE_STAGING") || !hasUnifiedMemory(*chosen);

  float priority = 1;
  VkDeviceQueueCreateInfo queueInfo{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                    .queueFamilyIndex = chosen->queueFamily,
                                    .queueCount = 1,
                                    .pQueuePriorities = &priority};
  FeatureChain features;
  features.enable(*chosen, chosen->info.features);
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .pNext = &features.head(),
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queueInfo,
                          .enabledExtensionCount =
                              static_cast<uint32_t>(features.extensions().size()),
                          .ppEnabledExtensionNames = features.extensions().data()};
  const InstanceFunctions &functions = instance.functions();
  MODELC_TRY(check(functions.vkCreateDevice(chosen->handle, &info, nullptr, &device),
                   "open the Vulkan device"));
  MODELC_TRY(vk.load(functions.vkGetDeviceProcAddr, device));
  if (hasAddresses() && !vk.vkGetBufferDeviceAddress)
    return fail(MODELC_DEVICE_ERROR, "the Vulkan driver lacks vkGetBufferDeviceAddress");
  vk.vkGetDeviceQueue(device, chosen->queueFamily, 0, &queue);
  return MODELC_OK;
}

Status Device::check(VkResult result, const char *action) {
  if (result == VK_ERROR_DEVICE_LOST)
    isLost = true;
  return checkResult(result, action);
}

Status Device::checkNotLost() const {
  if (isLost)
    return fail(MODELC_DEVICE_LOST,
                "the Vulkan device was lost\n  note: create the device, model and session again");
  return MODELC_OK;
}

Status Device::submitAndWait(std::span<const VkCommandBuffer> commands, VkFence fence) {
  MODELC_TRY(checkNotLost());
  MODELC_TRY(check(vk.vkResetFences(device, 1, &fence), "reset a fence"));
  VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                    .commandBufferCount = static_cast<uint32_t>(commands.size()),
                    .pCommandBuffers = commands.data()};
  {
    std::scoped_lock lock(queueMutex);
    MODELC_TRY(check(vk.vkQueueSubmit(queue, 1, &info, fence), "submit work"));
  }
  // After any failed wait the work may still be running, so nothing that it uses can be reused.
  if (check(vk.vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX), "wait for the device") !=
      MODELC_OK) {
    isLost = true;
    return MODELC_DEVICE_LOST;
  }
  return MODELC_OK;
}

} // namespace modelc::runtime
