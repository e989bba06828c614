#ifndef MODELC_RUNTIME_DESCRIPTORS_H
#define MODELC_RUNTIME_DESCRIPTORS_H

#include "vulkan/Pipeline.h"

namespace modelc::runtime {

/// A pool of descriptor sets for kernels. Binding 0 of each is its record. With `hasImages`, there
/// is also room for one set of images. With `hasTexelBuffers`, any binding may be one of those.
class Descriptors : Pinned {
public:
  ~Descriptors();
  Status init(Device &owner, uint32_t setCount, uint32_t bindingCount, bool hasImages = false,
              bool hasTexelBuffers = false);
  Status allocate(const Pipeline &pipeline, VkDescriptorSet &set, uint32_t number = 0);
  void write(VkDescriptorSet set, uint32_t binding, const VkDescriptorBufferInfo &range) const;
  /// `number` is the binding's among all of the pool, whose earlier view this destroys.
  Status writeTexels(VkDescriptorSet set, uint32_t binding, const VkDescriptorBufferInfo &range,
                     uint32_t texelBytes, size_t number);
  void writeImage(VkDescriptorSet set, uint32_t slot, const VkDescriptorImageInfo &image) const;

private:
  Device *device = nullptr;
  VkDescriptorPool pool = VK_NULL_HANDLE;
  Array<VkBufferView> views;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_DESCRIPTORS_H
