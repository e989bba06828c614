#include "vulkan/Descriptors.h"

#include <array>

namespace modelc::runtime {

Descriptors::~Descriptors() {
  if (pool)
    device->vk.vkDestroyDescriptorPool(device->handle(), pool, nullptr);
}

Status Descriptors::init(Device &owner, uint32_t setCount, uint32_t storageBufferCount,
                         bool hasImages) {
  device = &owner;
  // A pool cannot be asked for zero descriptors of a type.
  std::array<VkDescriptorPoolSize, 4> counts = {
      {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, setCount},
       {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, std::max(storageBufferCount, 1U)},
       {VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, format::kInputImageSlots},
       {VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, format::kImageSlots - format::kInputImageSlots}}};
  VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                  .maxSets = setCount + (hasImages ? 1 : 0),
                                  .poolSizeCount = hasImages ? 4U : 2U,
                                  .pPoolSizes = counts.data()};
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
