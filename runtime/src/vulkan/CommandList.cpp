#include "vulkan/CommandList.h"

#include <algorithm>
#include <cstring>

namespace modelc::runtime {

namespace {

constexpr VkPipelineStageFlags kKernels = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
constexpr VkPipelineStageFlags kDeviceStages = kKernels | VK_PIPELINE_STAGE_TRANSFER_BIT;

void playBarrier(const DeviceFunctions &vk, VkCommandBuffer target, bool withTransfers,
                 bool withHost) {
  VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                         .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                         .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  if (withTransfers) {
    memory.srcAccessMask |= VK_ACCESS_TRANSFER_WRITE_BIT;
    memory.dstAccessMask |=
        VK_ACCESS_UNIFORM_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  }
  if (withHost)
    memory.dstAccessMask |= VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT;
  VkPipelineStageFlags stages = withTransfers ? kDeviceStages : kKernels;
  vk.vkCmdPipelineBarrier(target, stages, withHost ? stages | VK_PIPELINE_STAGE_HOST_BIT : stages,
                          0, 1, &memory, 0, nullptr, 0, nullptr);
}

/// Shows the device's writes to one reader, and holds up nothing else.
void playBarrierTo(const DeviceFunctions &vk, VkCommandBuffer target, VkPipelineStageFlags stage,
                   VkAccessFlags access) {
  VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                         .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                         .dstAccessMask = access};
  vk.vkCmdPipelineBarrier(target, kDeviceStages, stage, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

void playImageCopy(const DeviceFunctions &vk, VkCommandBuffer target,
                   const modelc_vulkan_image &image, const ImageOrigin &origin, VkBuffer buffer,
                   bool intoImage) {
  VkImageAspectFlags aspect =
      isDepthFormat(image.format) ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
  VkBufferImageCopy region{.imageSubresource = {aspect, origin.level, origin.layer, 1},
                           .imageOffset = {origin.offset.x, origin.offset.y, 0},
                           .imageExtent = {image.extent.width, image.extent.height, 1}};
  if (intoImage)
    vk.vkCmdCopyBufferToImage(target, buffer, image.handle, image.layout, 1, &region);
  else
    vk.vkCmdCopyImageToBuffer(target, image.handle, image.layout, buffer, 1, &region);
}

} // namespace

CommandList::Command &CommandList::append(Kind kind) {
  if (isComplete && count == commands.size())
    isComplete = commands.grow(2 * count + 64) == MODELC_OK;
  Command &command = isComplete ? commands[count++] : discarded;
  std::memset(&command, 0, sizeof(command));
  command.kind = kind;
  return command;
}

void CommandList::appendBarrier(Kind kind) {
  if (count != 0 && commands[count - 1].kind <= Kind::HostBarrier)
    commands[count - 1].kind = std::max(commands[count - 1].kind, kind);
  else
    append(kind);
}

void CommandList::dispatch(const Pipeline &pipeline, VkDescriptorSet descriptors, uint32_t begin,
                           uint32_t end) {
  append(Kind::Dispatch).dispatch = {pipeline.handle(), pipeline.layout(), descriptors, begin, end};
}

void CommandList::dispatchIndirect(const Pipeline &pipeline, VkDescriptorSet descriptors,
                                   uint32_t begin, VkBuffer buffer, VkDeviceSize offset) {
  append(Kind::Dispatch).dispatch = {
      pipeline.handle(), pipeline.layout(), descriptors, begin, begin + 1, buffer, offset};
}

void CommandList::copy(VkBuffer from, VkBuffer to, const VkBufferCopy &region) {
  if (region.size != 0)
    append(Kind::Copy).copy = {from, to, region};
}

void CommandList::fill(VkBuffer buffer, uint32_t word, VkDeviceSize offset, VkDeviceSize size) {
  append(Kind::Fill).fill = {buffer, offset, size, word};
}

void CommandList::copyImage(const modelc_vulkan_image &image, const ImageOrigin &origin,
                            VkBuffer buffer, bool intoImage) {
  append(Kind::CopyImage).copyImage = {image, origin, buffer, intoImage};
}

void CommandList::timestamp(VkQueryPool pool, uint32_t query) {
  append(Kind::Timestamp).timestamp = {pool, query};
}

void CommandList::omitOuterBarriers() {
  if (count == 0)
    return;
  if (Kind &last = commands[count - 1].kind; last <= Kind::HostBarrier)
    last = last == Kind::HostBarrier ? Kind::HostOnlyBarrier : Kind::Omitted;
  if (commands[0].kind <= Kind::Barrier)
    commands[0].kind = Kind::Omitted;
}

Status CommandList::check() const {
  return isComplete ? MODELC_OK : fail(MODELC_OUT_OF_MEMORY, "out of host memory");
}

void CommandList::play(const Device &device, VkCommandBuffer target) const {
  const DeviceFunctions &vk = device.vk;
  uint32_t gridLimit = device.limits().maxComputeWorkGroupCount[0];
  for (const Command &command : std::span(commands.data(), count)) {
    switch (command.kind) {
    case Kind::WaveBarrier:
    case Kind::Barrier:
    case Kind::HostBarrier:
      playBarrier(vk, target, command.kind >= Kind::Barrier, command.kind == Kind::HostBarrier);
      break;
    case Kind::GridBarrier:
      playBarrierTo(vk, target, VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT,
                    VK_ACCESS_INDIRECT_COMMAND_READ_BIT);
      break;
    case Kind::HostOnlyBarrier:
      playBarrierTo(vk, target, VK_PIPELINE_STAGE_HOST_BIT,
                    VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
      break;
    case Kind::Omitted:
      break;
    case Kind::Label:
      command.label ? device.beginLabel(target, command.label) : device.endLabel(target);
      break;
    case Kind::BindImages: {
      auto [layout, images] = command.bindImages;
      vk.vkCmdBindDescriptorSets(target, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 1, 1,
                                 &images->descriptors, 0, nullptr);
      vk.vkCmdPushConstants(target, layout, VK_SHADER_STAGE_COMPUTE_BIT, sizeof(uint32_t),
                            sizeof(images->places), images->places.data());
      break;
    }
    case Kind::Dispatch: {
      const auto &dispatch = command.dispatch;
      vk.vkCmdBindPipeline(target, VK_PIPELINE_BIND_POINT_COMPUTE, dispatch.pipeline);
      vk.vkCmdBindDescriptorSets(target, VK_PIPELINE_BIND_POINT_COMPUTE, dispatch.layout, 0, 1,
                                 &dispatch.descriptors, 0, nullptr);
      for (uint32_t first = dispatch.begin; first < dispatch.end;) {
        uint32_t workgroups = std::min(dispatch.end - first, gridLimit);
        vk.vkCmdPushConstants(target, dispatch.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                              sizeof(first), &first);
        if (dispatch.grid)
          vk.vkCmdDispatchIndirect(target, dispatch.grid, dispatch.gridOffset);
        else
          vk.vkCmdDispatch(target, workgroups, 1, 1);
        first += workgroups;
      }
      break;
    }
    case Kind::Copy:
      vk.vkCmdCopyBuffer(target, command.copy.from, command.copy.to, 1, &command.copy.region);
      break;
    case Kind::Fill:
      vk.vkCmdFillBuffer(target, command.fill.buffer, command.fill.offset, command.fill.size,
                         command.fill.word);
      break;
    case Kind::CopyImage:
      playImageCopy(vk, target, command.copyImage.image, command.copyImage.origin,
                    command.copyImage.buffer, command.copyImage.intoImage != 0);
      break;
    case Kind::Timestamp:
      vk.vkCmdResetQueryPool(target, command.timestamp.pool, command.timestamp.query, 1);
      vk.vkCmdWriteTimestamp(target, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, command.timestamp.pool,
                             command.timestamp.query);
      break;
    }
  }
}

bool CommandList::operator==(const CommandList &other) const {
  return count == other.count && (count == 0 || std::memcmp(commands.data(), other.commands.data(),
                                                            count * sizeof(Command)) == 0);
}

Status CommandList::assign(const CommandList &other) {
  clear();
  MODELC_TRY(commands.grow(other.count));
  std::copy_n(other.commands.data(), other.count, commands.data());
  count = other.count;
  return MODELC_OK;
}

} // namespace modelc::runtime
