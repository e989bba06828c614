#ifndef MODELC_RUNTIME_COMMANDS_H
#define MODELC_RUNTIME_COMMANDS_H

#include "Device.h"

namespace modelc::runtime {

/// A command buffer that is being recorded, whoever owns it.
class Commands {
public:
  Commands(const DeviceFunctions &vk, VkCommandBuffer handle) : vk(vk), handle(handle) {}

  /// Orders all kernels and transfers before it against all after it.
  void barrier() const {
    memoryBarrier(kDeviceStages, kDeviceWrites, kDeviceStages,
                  kDeviceWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT);
  }

  /// Orders kernels only.
  void waveBarrier() const {
    memoryBarrier(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
                  VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                  VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
  }

  /// A fence alone does not make the device's writes visible to the host.
  void hostBarrier() const {
    memoryBarrier(kDeviceStages, kDeviceWrites, VK_PIPELINE_STAGE_HOST_BIT,
                  VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  }

  void copy(VkBuffer from, VkBuffer to, const VkBufferCopy &region) const {
    if (region.size != 0)
      vk.vkCmdCopyBuffer(handle, from, to, 1, &region);
  }

  void fill(VkBuffer buffer, uint32_t word) const {
    vk.vkCmdFillBuffer(handle, buffer, 0, VK_WHOLE_SIZE, word);
  }

  const DeviceFunctions &vk;
  VkCommandBuffer handle;

private:
  static constexpr VkPipelineStageFlags kDeviceStages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  static constexpr VkAccessFlags kDeviceWrites =
      VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;

  void memoryBarrier(VkPipelineStageFlags before, VkAccessFlags written, VkPipelineStageFlags after,
                     VkAccessFlags accessed) const {
    VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                           .srcAccessMask = written,
                           .dstAccessMask = accessed};
    vk.vkCmdPipelineBarrier(handle, before, after, 0, 1, &memory, 0, nullptr, 0, nullptr);
  }
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_COMMANDS_H
