#include "vulkan/Device.h"

#include "vulkan/FeatureChain.h"

#include <mutex>

namespace modelc::runtime {

Status describeHost(const modelc_vulkan_host &host, InstanceFunctions &functions,
                    PhysicalDevice &device) {
  if (!host.get_instance_proc_addr || !host.instance || !host.physical_device)
    return fail(MODELC_INVALID_ARGUMENT,
                "the host needs get_instance_proc_addr, instance and physical_device");
  uint32_t version = host.api_version != 0 ? host.api_version : VK_API_VERSION_1_1;
  if (version >= VK_API_VERSION_1_1) {
    MODELC_TRY(functions.load(host.get_instance_proc_addr, host.instance));
    MODELC_TRY(device.init(functions, host.physical_device, version, host.queue_family));
  }
  if (!device.isUsable)
    return fail(
        MODELC_NO_DEVICE,
        "modelc needs Vulkan 1.1 of the instance and the device, and compute queues in family %u",
        host.queue_family);
  return MODELC_OK;
}

Device::~Device() {
  if (!vk.vkDestroyDevice || isGuest())
    return;
  std::scoped_lock lock(Instance::lifetimeMutex());
  vk.vkDestroyDevice(device, nullptr);
}

Status Device::initAsGuest(const modelc_vulkan_host &app) {
  if (!app.device)
    return fail(MODELC_INVALID_ARGUMENT, "the host's device is null");
  if (!app.allocate_memory != !app.free_memory)
    return fail(MODELC_INVALID_ARGUMENT, "allocate_memory and free_memory must be given together");
  // Nothing tells when the app itself is inside the driver.
  forbidDriversAfterFork();
  given = app;
  device = app.device;
  InstanceFunctions functions;
  MODELC_TRY(describeHost(app, functions, hostDevice));
  if (hasLabels())
    MODELC_TRY(debug.load(app.get_instance_proc_addr, app.instance));
  hostDevice.restrictTo(app.features);
  chosen = &hostDevice;
  return loadFunctions(functions.vkGetDeviceProcAddr);
}

Status Device::loadFunctions(PFN_vkGetDeviceProcAddr find) {
  transferKind = isSwitchedOn("MODELC_FORCE_STAGING")
                     ? Transfer::StagingOnly
                     : chooseTransfer(chosen->info.kind, chosen->memory);
  MODELC_TRY(vk.load(find, device));
  if (hasAddresses() && !vk.vkGetBufferDeviceAddress)
    return fail(MODELC_DEVICE_ERROR, "the Vulkan driver lacks vkGetBufferDeviceAddress");
  return MODELC_OK;
}

Status Device::init(const modelc_device_options &options) {
  MODELC_TRY(Instance::open(
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(options.get_instance_proc_addr), instance));
  MODELC_TRY(instance->select(options.selector, chosen));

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
  const InstanceFunctions &functions = instance->functions();
  std::scoped_lock lock(Instance::lifetimeMutex());
  MODELC_TRY(check(functions.vkCreateDevice(chosen->handle, &info, nullptr, &device),
                   "open the Vulkan device"));
  MODELC_TRY(loadFunctions(functions.vkGetDeviceProcAddr));
  vk.vkGetDeviceQueue(device, chosen->queueFamily, 0, &queue);
  return MODELC_OK;
}

void Device::noteLost() {
  isLost = true;
  if (!isGuest())
    instance->noteLostDevice();
}

Status Device::check(VkResult result, const char *action) {
  if (result == VK_ERROR_DEVICE_LOST)
    noteLost();
  return checkResult(result, action);
}

Status Device::checkNotLost() const {
  if (isLost)
    return fail(MODELC_DEVICE_LOST,
                "the Vulkan device was lost\n  note: create the device, model and session again");
  return MODELC_OK;
}

VkDeviceAddress Device::addressOf(VkBuffer buffer) const {
  VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                 .buffer = buffer};
  return vk.vkGetBufferDeviceAddress(device, &info);
}

void Device::setName(VkObjectType type, uint64_t object, const char *name) const {
  VkDebugUtilsObjectNameInfoEXT info{VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT, nullptr,
                                     type, object, name};
  if (hasLabels())
    debug.vkSetDebugUtilsObjectNameEXT(device, &info);
}

void Device::beginLabel(VkCommandBuffer commands, const char *label) const {
  VkDebugUtilsLabelEXT info{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, .pLabelName = label};
  if (hasLabels())
    debug.vkCmdBeginDebugUtilsLabelEXT(commands, &info);
}

void Device::endLabel(VkCommandBuffer commands) const {
  if (hasLabels())
    debug.vkCmdEndDebugUtilsLabelEXT(commands);
}

Status Device::submit(VkCommandBuffer commands, VkFence fence) {
  MODELC_TRY(checkNotLost());
  if (fence)
    MODELC_TRY(check(vk.vkResetFences(device, 1, &fence), "reset a fence"));
  VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                    .commandBufferCount = 1,
                    .pCommandBuffers = &commands};
  std::scoped_lock lock(queueMutex);
  return check(vk.vkQueueSubmit(queue, 1, &info, fence), "submit work");
}

void Device::waitIdle() {
  std::scoped_lock lock(queueMutex);
  // After a failed wait the work may still be running, so nothing that it uses can be reused.
  if (vk.vkQueueWaitIdle(queue) != VK_SUCCESS)
    noteLost();
}

} // namespace modelc::runtime
