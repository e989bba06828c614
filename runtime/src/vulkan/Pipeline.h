#ifndef MODELC_RUNTIME_PIPELINE_H
#define MODELC_RUNTIME_PIPELINE_H

#include "ImageSlots.h"
#include "vulkan/Device.h"

#include <array>

namespace modelc::runtime {

/// A compute shader with the interface that the schema's `Kernel` table describes.
struct Shader {
  const char *name;
  std::span<const uint32_t> spirv;
  uint32_t bindingCount;
  uint32_t workgroupSize;
  bool bindsImages;
  /// Null, or as in the schema.
  const uint8_t *texelBytes = nullptr;
};

inline VkDescriptorType describeImageSlot(uint32_t slot) {
  return slot < format::kInputImageSlots ? VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE
                                         : VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
}

/// One kernel, built for a device. Sizes come from its record, so it serves all of them.
class Pipeline : Pinned {
public:
  ~Pipeline();
  /// A `subgroupSize` of zero leaves it to the driver.
  Status init(Device &owner, const Shader &kernel, uint32_t subgroupSize, VkPipelineCache cache);

  [[nodiscard]] VkPipeline handle() const { return pipeline; }
  [[nodiscard]] VkPipelineLayout layout() const { return pipelineLayout; }
  /// Set 1 has the images, and is defined alike in all kernels that have it.
  [[nodiscard]] VkDescriptorSetLayout setLayout(uint32_t set) const { return setLayouts[set]; }

private:
  Status createLayouts(const Shader &kernel);
  Status createModule(const Shader &kernel, VkShaderModule &module);

  Device *device = nullptr;
  std::array<VkDescriptorSetLayout, 2> setLayouts{};
  VkPipelineLayout pipelineLayout = VK_NULL_HANDLE;
  VkPipeline pipeline = VK_NULL_HANDLE;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_PIPELINE_H
