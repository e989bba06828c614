#include "Submitter.h"

namespace modelc::runtime {

Submitter::~Submitter() {
  if (!device)
    return;
  device->vk.vkDestroyFence(device->handle(), fence, nullptr);
  device->vk.vkDestroyCommandPool(device->handle(), pool, nullptr);
}

Status Submitter::init(Device &owner) {
  device = &owner;
  VkCommandPoolCreateInfo poolInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                   .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                   .queueFamilyIndex = owner.physical().queueFamily};
  MODELC_TRY(owner.create(owner.vk.vkCreateCommandPool, poolInfo, pool, "create a command pool"));
  VkFenceCreateInfo fenceInfo{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  return owner.create(owner.vk.vkCreateFence, fenceInfo, fence, "create a fence");
}

Status Submitter::begin(VkCommandBuffer &buffer) {
  if (!buffer) {
    VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                     .commandPool = pool,
                                     .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                     .commandBufferCount = 1};
    MODELC_TRY(device->check(device->vk.vkAllocateCommandBuffers(device->handle(), &info, &buffer),
                             "allocate a command buffer"));
  }
  VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  return device->check(device->vk.vkBeginCommandBuffer(buffer, &info), "record commands");
}

} // namespace modelc::runtime
