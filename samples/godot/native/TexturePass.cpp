#include "TexturePass.h"

#include <utility>

namespace {

constexpr VkImageLayout kSource = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
constexpr VkImageLayout kDestination = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;

void check(VkResult result) {
  if (result < VK_SUCCESS)
    throw std::runtime_error("a Vulkan call gave " + std::to_string(result));
}

void changeLayouts(VkCommandBuffer commands, std::span<const modelc_vulkan_tensor> tensors,
                   VkImageLayout from, VkImageLayout to) {
  for (const modelc_vulkan_tensor &tensor : tensors) {
    VkImageMemoryBarrier change{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                .dstAccessMask =
                                    VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                                .oldLayout = from,
                                .newLayout = to,
                                .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                .image = tensor.image.handle,
                                .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT,
                         0, 0, nullptr, 0, nullptr, 1, &change);
  }
}

} // namespace

TexturePass::TexturePass(const modelc_vulkan_host &host, VkQueue queue,
                         std::span<const uint8_t> bundle, const std::string &name)
    : device(host.device), queue(queue),
      loaded(bundle, name, take(modelc::vulkan::createDevice(host))) {
  VkCommandPoolCreateInfo poolInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                   .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                   .queueFamilyIndex = host.queue_family};
  check(vkCreateCommandPool(device, &poolInfo, nullptr, &pool));
  VkCommandBufferAllocateInfo commandsInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = pool,
                                           .commandBufferCount = 1};
  VkFenceCreateInfo fenceInfo{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO,
                              .flags = VK_FENCE_CREATE_SIGNALED_BIT};
  for (Slot &slot : slots) {
    check(vkAllocateCommandBuffers(device, &commandsInfo, &slot.commands));
    check(vkCreateFence(device, &fenceInfo, nullptr, &slot.fence));
  }
}

TexturePass::~TexturePass() {
  for (const Slot &slot : slots) {
    vkWaitForFences(device, 1, &slot.fence, VK_TRUE, UINT64_MAX);
    vkDestroyFence(device, slot.fence, nullptr);
  }
  vkDestroyCommandPool(device, pool, nullptr);
}

void TexturePass::recordLoading(VkCommandBuffer commands) {
  if (take(modelc::vulkan::recordLoading(loaded.model, commands)) != MODELC_VULKAN_DONE)
    return;
  session = take(modelc::Session::create(loaded.model));
  for (Slot &slot : slots)
    slot.frame = take(modelc::vulkan::Frame::create(session));
}

bool TexturePass::submit(std::span<const modelc_vulkan_tensor> inputs,
                         std::span<const modelc_vulkan_tensor> outputs) {
  Slot &slot = slots[next];
  VkResult earlier = vkGetFenceStatus(device, slot.fence);
  check(earlier);
  if (earlier == VK_NOT_READY)
    return false;
  if (std::exchange(slot.hasRun, false))
    check(slot.frame.poll());

  VkCommandBufferBeginInfo beginInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vkResetCommandBuffer(slot.commands, 0));
  check(vkBeginCommandBuffer(slot.commands, &beginInfo));
  if (!session.get()) {
    // Loading stays in the first slot, since each part must finish before the next.
    recordLoading(slot.commands);
  } else {
    check(slot.frame.begin({.inputs = inputs.data(),
                            .input_count = inputs.size(),
                            .outputs = outputs.data(),
                            .output_count = outputs.size()}));
    changeLayouts(slot.commands, inputs, kDestination, kSource);
    changeLayouts(slot.commands, outputs, kSource, kDestination);
    if (take(slot.frame.record(slot.commands)) != MODELC_VULKAN_DONE)
      throw std::runtime_error("the model needs a read-back, which would stall the frame");
    changeLayouts(slot.commands, inputs, kSource, kDestination);
    changeLayouts(slot.commands, outputs, kDestination, kSource);
    slot.hasRun = true;
    next = (next + 1) % slots.size();
  }
  check(vkEndCommandBuffer(slot.commands));
  VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                    .commandBufferCount = 1,
                    .pCommandBuffers = &slot.commands};
  check(vkResetFences(device, 1, &slot.fence));
  check(vkQueueSubmit(queue, 1, &info, slot.fence));
  return slot.hasRun;
}
