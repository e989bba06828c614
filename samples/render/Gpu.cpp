#include "Gpu.h"

#include <cstdio>
#include <cstdlib>

void fail(const char *message) {
  std::fprintf(stderr, "error: %s\n", message);
  std::exit(1);
}

void check(VkResult result) {
  if (result >= VK_SUCCESS)
    return;
  std::fprintf(stderr, "error: a Vulkan call failed with VkResult %d\n", result);
  std::exit(1);
}

Gpu::Gpu(const std::vector<const char *> &instanceExtensions) {
  VkApplicationInfo app{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = kApiVersion};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &app,
                            .enabledExtensionCount = uint32_t(instanceExtensions.size()),
                            .ppEnabledExtensionNames = instanceExtensions.data()};
  if (vkCreateInstance(&info, nullptr, &instance) != VK_SUCCESS)
    fail("no Vulkan device was found");
  atEnd([this] { vkDestroyInstance(instance, nullptr); });
  choosePhysicalDevice();
}

Gpu::~Gpu() {
  for (; !cleanups.empty(); cleanups.pop_back())
    cleanups.back()();
}

void Gpu::choosePhysicalDevice() {
  constexpr VkQueueFlags kNeeded = VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT;
  uint32_t count = 0;
  vkEnumeratePhysicalDevices(instance, &count, nullptr);
  std::vector<VkPhysicalDevice> candidates(count);
  vkEnumeratePhysicalDevices(instance, &count, candidates.data());
  for (VkPhysicalDevice candidate : candidates) {
    VkPhysicalDeviceProperties properties{};
    vkGetPhysicalDeviceProperties(candidate, &properties);
    vkGetPhysicalDeviceQueueFamilyProperties(candidate, &count, nullptr);
    std::vector<VkQueueFamilyProperties> families(count);
    vkGetPhysicalDeviceQueueFamilyProperties(candidate, &count, families.data());
    for (uint32_t family = 0; family < count; ++family) {
      if ((families[family].queueFlags & kNeeded) != kNeeded || properties.apiVersion < kApiVersion)
        continue;
      physicalDevice = candidate;
      queueFamily = family;
      if (properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU)
        return;
    }
  }
  if (!physicalDevice)
    fail("no Vulkan device was found");
}

void Gpu::createDevice(const std::vector<const char *> &extensions, const void *features) {
  const float priority = 1;
  VkDeviceQueueCreateInfo queues{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                 .queueFamilyIndex = queueFamily,
                                 .queueCount = 1,
                                 .pQueuePriorities = &priority};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .pNext = features,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queues,
                          .enabledExtensionCount = uint32_t(extensions.size()),
                          .ppEnabledExtensionNames = extensions.data()};
  check(vkCreateDevice(physicalDevice, &info, nullptr, &device));
  atEnd([this] { vkDestroyDevice(device, nullptr); });
  vkGetDeviceQueue(device, queueFamily, 0, &queue);
  pool = create(vkCreateCommandPool, vkDestroyCommandPool,
                {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                 .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                 .queueFamilyIndex = queueFamily});
}

VkDeviceMemory Gpu::allocate(const VkMemoryRequirements &requirements, bool onHost,
                             bool addressable) {
  VkMemoryPropertyFlags wanted =
      onHost ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
             : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  VkPhysicalDeviceMemoryProperties memory{};
  vkGetPhysicalDeviceMemoryProperties(physicalDevice, &memory);
  VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                  .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  for (uint32_t type = 0; type < memory.memoryTypeCount; ++type)
    if ((requirements.memoryTypeBits >> type & 1) != 0 &&
        (memory.memoryTypes[type].propertyFlags & wanted) == wanted)
      return create(vkAllocateMemory, vkFreeMemory,
                    {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                     .pNext = addressable ? &flags : nullptr,
                     .allocationSize = requirements.size,
                     .memoryTypeIndex = type});
  fail("the device has no suitable memory");
}

Buffer Gpu::createBuffer(VkDeviceSize size, VkBufferUsageFlags usage, bool onHost) {
  Buffer buffer{.size = size, .usage = usage};
  buffer.handle =
      create(vkCreateBuffer, vkDestroyBuffer,
             {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size, .usage = usage});
  VkMemoryRequirements requirements{};
  vkGetBufferMemoryRequirements(device, buffer.handle, &requirements);
  VkDeviceMemory memory =
      allocate(requirements, onHost, (usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT) != 0);
  check(vkBindBufferMemory(device, buffer.handle, memory, 0));
  if (onHost)
    check(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &buffer.mapping));
  return buffer;
}

VkImage Gpu::createImage(VkFormat format, VkExtent2D extent, VkImageUsageFlags usage) {
  VkImage image = create(vkCreateImage, vkDestroyImage,
                         {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                          .imageType = VK_IMAGE_TYPE_2D,
                          .format = format,
                          .extent = {extent.width, extent.height, 1},
                          .mipLevels = 1,
                          .arrayLayers = 1,
                          .samples = VK_SAMPLE_COUNT_1_BIT,
                          .usage = usage});
  VkMemoryRequirements requirements{};
  vkGetImageMemoryRequirements(device, image, &requirements);
  check(vkBindImageMemory(device, image, allocate(requirements, false, false), 0));
  return image;
}

VkCommandBuffer Gpu::createCommands() {
  VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                   .commandPool = pool,
                                   .commandBufferCount = 1};
  VkCommandBuffer commands = VK_NULL_HANDLE;
  check(vkAllocateCommandBuffers(device, &info, &commands));
  return commands;
}

VkFence Gpu::createFence() {
  return create(
      vkCreateFence, vkDestroyFence,
      {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, .flags = VK_FENCE_CREATE_SIGNALED_BIT});
}

VkSemaphore Gpu::createSemaphore() {
  return create(vkCreateSemaphore, vkDestroySemaphore,
                {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO});
}

void Gpu::submit(VkCommandBuffer commands, VkFence fence, VkSemaphore after, VkSemaphore signal) {
  const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_TRANSFER_BIT;
  VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                    .waitSemaphoreCount = after ? 1U : 0U,
                    .pWaitSemaphores = &after,
                    .pWaitDstStageMask = &stage,
                    .commandBufferCount = 1,
                    .pCommandBuffers = &commands,
                    .signalSemaphoreCount = signal ? 1U : 0U,
                    .pSignalSemaphores = &signal};
  check(vkEndCommandBuffer(commands));
  check(vkResetFences(device, 1, &fence));
  check(vkQueueSubmit(queue, 1, &info, fence));
}

void Gpu::wait(VkFence fence) { check(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX)); }

void beginCommands(VkCommandBuffer commands) {
  VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check(vkBeginCommandBuffer(commands, &info));
}

void barrier(VkCommandBuffer commands, Use before, Use after) {
  VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, before.access, after.access};
  vkCmdPipelineBarrier(commands, before.stages, after.stages, 0, 1, &memory, 0, nullptr, 0,
                       nullptr);
}

void barrier(VkCommandBuffer commands, VkImage image, Use before, Use after) {
  VkImageMemoryBarrier change{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                              .srcAccessMask = before.access,
                              .dstAccessMask = after.access,
                              .oldLayout = before.layout,
                              .newLayout = after.layout,
                              .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                              .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                              .image = image,
                              .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
  vkCmdPipelineBarrier(commands, before.stages, after.stages, 0, 0, nullptr, 0, nullptr, 1,
                       &change);
}
