#ifndef MODELC_RUNTIME_DESCRIPTORS_H
#define MODELC_RUNTIME_DESCRIPTORS_H

#include "vulkan/Pipeline.h"

namespace modelc::runtime {

/// A pool of descriptor sets for kernels. Binding 0 of each is its record.
class Descriptors : Pinned {
public:
  ~Descriptors();
  Status init(Device &owner, uint32_t setCount, uint32_t storageBufferCount);
  Status allocate(const Pipeline &pipeline, VkDescriptorSet &set);
  void write(VkDescriptorSet set, uint32_t binding, const VkDescriptorBufferInfo &range) const;

private:
  Device *device = nullptr;
  VkDescriptorPool pool = VK_NULL_HANDLE;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_DESCRIPTORS_H
