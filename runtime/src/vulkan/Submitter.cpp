#include "vulkan/Submitter.h"

namespace modelc::runtime {

Submitter::~Submitter() {
  if (!device)
    return;
  drain();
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

Status Submitter::record(Recording &recording, const CommandList &commands) {
  const DeviceFunctions &vk = device->vk;
  recording.generation = 0;
  MODELC_TRY(recording.commands.assign(commands));
  if (!recording.buffer) {
    VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                     .commandPool = pool,
                                     .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                     .commandBufferCount = 1};
    MODELC_TRY(
        device->check(vk.vkAllocateCommandBuffers(device->handle(), &info, &recording.buffer),
                      "allocate a command buffer"));
  }
  VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  MODELC_TRY(device->check(vk.vkBeginCommandBuffer(recording.buffer, &info), "record commands"));
  commands.play(*device, recording.buffer);
  return device->check(vk.vkEndCommandBuffer(recording.buffer), "record commands");
}

Status Submitter::submit(const CommandList &commands, uint64_t generation, bool isLast) {
  MODELC_TRY(commands.check());
  // The oldest recording is never in flight, because a wait comes before all of them are.
  Recording *oldest = recordings.data();
  Recording *chosen = nullptr;
  for (Recording &recording : recordings) {
    if (recording.lastUse < oldest->lastUse)
      oldest = &recording;
    if (!chosen && generation != 0 && recording.generation == generation &&
        recording.lastUse <= finished && recording.commands == commands)
      chosen = &recording;
  }
  if (!chosen) {
    chosen = oldest;
    MODELC_TRY(record(*chosen, commands));
    chosen->generation = generation;
  }
  bool fences = isLast || submitted + 1 - finished == recordings.size();
  MODELC_TRY(device->submit(chosen->buffer, fences ? fence : VK_NULL_HANDLE));
  chosen->lastUse = ++submitted;
  isFenced = fences;
  return MODELC_OK;
}

Status Submitter::wait(uint64_t nanoseconds) {
  VkResult result = device->vk.vkWaitForFences(device->handle(), 1, &fence, VK_TRUE, nanoseconds);
  if (result == VK_TIMEOUT)
    return fail(MODELC_NOT_READY, "the run has not finished");
  MODELC_TRY(device->check(result, "wait for the device"));
  finished = submitted;
  isFenced = false;
  return MODELC_OK;
}

void Submitter::drain() {
  if (std::exchange(finished, submitted) != submitted)
    device->waitIdle();
  isFenced = false;
}

Status Submitter::runOnce(const CommandList &commands) {
  MODELC_TRY(submit(commands, 0, /*isLast=*/true));
  Status status = MODELC_NOT_READY;
  while (status == MODELC_NOT_READY)
    status = wait(UINT64_MAX);
  drain();
  return status;
}

} // namespace modelc::runtime
