#include "vulkan/Descriptors.h"

#include <array>

namespace modelc::runtime {

Descriptors::~Descriptors() {
  if (pool)
    device->vk.vkDestroyDescriptorPool(device->handle(), pool, nullptr);
  for (VkBufferView view : views)
    device->vk.vkDestroyBufferView(device->handle(), view, nullptr);
}

Status Descriptors::init(Device &owner, uint32_t setCount, uint32_t bindingCount, bool hasImages,
                         bool hasTexelBuffers) {
  device = &owner;
  // A pool cannot be asked for zero descriptors of a type.
  bindingCount = std::max(bindingCount, 1U);
  std::array<VkDescriptorPoolSize, 5> counts = {
      {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, setCount},
       {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, bindingCount},
       {VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, format::kInputImageSlots},
       {VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, format::kImageSlots - format::kInputImageSlots}}};
  VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                  .maxSets = setCount + (hasImages ? 1 : 0),
                                  .poolSizeCount = hasImages ? 4U : 2U,
                                  .pPoolSizes = counts.data()};
  if (hasTexelBuffers) {
    counts[info.poolSizeCount++] = {VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER, bindingCount};
    MODELC_TRY(views.allocate(bindingCount));
  }
  return owner.create(owner.vk.vkCreateDescriptorPool, info, pool, "create a descriptor pool");
}

Status Descriptors::allocate(const Pipeline &pipeline, VkDescriptorSet &set, uint32_t number) {
  VkDescriptorSetLayout layout = pipeline.setLayout(number);
  VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                   .descriptorPool = pool,
                                   .descriptorSetCount = 1,
                                   .pSetLayouts = &layout};
  return device->check(device->vk.vkAllocateDescriptorSets(device->handle(), &info, &set),
                       "allocate a descriptor set");
}

void Descriptors::write(VkDescriptorSet set, uint32_t binding,
                        const VkDescriptorBufferInfo &range) const {
  VkWriteDescriptorSet info{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                            .dstSet = set,
                            .dstBinding = binding,
                            .descriptorCount = 1,
                            .descriptorType = binding == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
                                                           : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                            .pBufferInfo = &range};
  device->vk.vkUpdateDescriptorSets(device->handle(), 1, &info, 0, nullptr);
}

Status Descriptors::writeTexels(VkDescriptorSet set, uint32_t binding,
                                const VkDescriptorBufferInfo &range, uint32_t texelBytes,
                                size_t number) {
  VkBufferView &view = views[number];
  device->vk.vkDestroyBufferView(device->handle(), std::exchange(view, {}), nullptr);
  uint64_t texels =
      std::clamp<uint64_t>(range.range / texelBytes, 1, device->limits().maxTexelBufferElements);
  VkBufferViewCreateInfo wanted{.sType = VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
                                .buffer = range.buffer,
                                .format = texelBytes == 16 ? VK_FORMAT_R32G32B32A32_SFLOAT
                                                           : VK_FORMAT_R16G16B16A16_SFLOAT,
                                .offset = range.offset,
                                .range = texels * texelBytes};
  MODELC_TRY(device->create(device->vk.vkCreateBufferView, wanted, view, "create a buffer view"));
  VkWriteDescriptorSet info{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                            .dstSet = set,
                            .dstBinding = binding,
                            .descriptorCount = 1,
                            .descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER,
                            .pTexelBufferView = &view};
  device->vk.vkUpdateDescriptorSets(device->handle(), 1, &info, 0, nullptr);
  return MODELC_OK;
}

void Descriptors::writeImage(VkDescriptorSet set, uint32_t slot,
                             const VkDescriptorImageInfo &image) const {
  VkWriteDescriptorSet info{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                            .dstSet = set,
                            .dstBinding = slot,
                            .descriptorCount = 1,
                            .descriptorType = describeImageSlot(slot),
                            .pImageInfo = &image};
  device->vk.vkUpdateDescriptorSets(device->handle(), 1, &info, 0, nullptr);
}

} // namespace modelc::runtime
