#ifndef MODELC_RUNTIME_PIPELINE_H
#define MODELC_RUNTIME_PIPELINE_H

#include "vulkan/Device.h"

namespace modelc::runtime {

/// A compute shader with the interface that the schema's `Kernel` table describes.
struct Shader {
  const char *name;
  std::span<const uint32_t> spirv;
  uint32_t bindingCount;
  uint32_t workgroupSize;
};

/// One kernel, built for a device. Sizes come from its record, so it serves all of them.
class Pipeline : Pinned {
public:
  ~Pipeline();
  /// A `subgroupSize` of zero leaves it to the driver.
  Status init(Device &owner, const Shader &kernel, uint32_t subgroupSize, VkPipelineCache cache);

  [[nodiscard]] VkPipeline handle() const { return pipeline; }
  [[nodiscard]] VkPipelineLayout layout() const { return pipelineLayout; }
  [[nodiscard]] VkDescriptorSetLayout setLayout() const { return descriptorLayout; }

private:
  Status createLayouts(uint32_t bindingCount);
  Status createModule(const Shader &kernel, VkShaderModule &module);

  Device *device = nullptr;
  VkDescriptorSetLayout descriptorLayout = VK_NULL_HANDLE;
  VkPipelineLayout pipelineLayout = VK_NULL_HANDLE;
  VkPipeline pipeline = VK_NULL_HANDLE;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_PIPELINE_H
