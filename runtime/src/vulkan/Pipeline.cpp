#include "vulkan/Pipeline.h"

#include "bundle/Spirv.h"

namespace modelc::runtime {

namespace {

VkDescriptorType describeBinding(const Shader &kernel, uint32_t number) {
  if (number == 0)
    return VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
  return kernel.texelBytes && kernel.texelBytes[number - 1] != 0
             ? VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER
             : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

} // namespace

Pipeline::~Pipeline() {
  if (!device)
    return;
  device->vk.vkDestroyPipeline(device->handle(), pipeline, nullptr);
  device->vk.vkDestroyPipelineLayout(device->handle(), pipelineLayout, nullptr);
  for (VkDescriptorSetLayout layout : setLayouts)
    if (layout)
      device->vk.vkDestroyDescriptorSetLayout(device->handle(), layout, nullptr);
}

Status Pipeline::init(Device &owner, const Shader &kernel, uint32_t subgroupSize,
                      VkPipelineCache cache) {
  device = &owner;
  MODELC_TRY(createLayouts(kernel));
  VkShaderModule module = VK_NULL_HANDLE;
  MODELC_TRY(createModule(kernel, module));
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module,
                .pName = "main"},
      .layout = pipelineLayout};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo exactSize{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = subgroupSize};
  if (subgroupSize != 0 && owner.physical().has(MODELC_FEATURE_SUBGROUP_SIZE_CONTROL)) {
    if (owner.physical().takesSubgroupSize)
      info.stage.pNext = &exactSize;
    if (kernel.workgroupSize % subgroupSize == 0)
      info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  VkResult result =
      owner.vk.vkCreateComputePipelines(owner.handle(), cache, 1, &info, nullptr, &pipeline);
  owner.vk.vkDestroyShaderModule(owner.handle(), module, nullptr);
  Status status = owner.check(result, "build a pipeline");
  if (status != MODELC_OK)
    appendToError("\n  note: the kernel is '%s'", kernel.name);
  else
    owner.setName(VK_OBJECT_TYPE_PIPELINE, reinterpret_cast<uint64_t>(pipeline), kernel.name);
  return status;
}

Status Pipeline::createLayouts(const Shader &kernel) {
  uint32_t setCount = kernel.bindsImages ? 2 : 1;
  for (uint32_t set = 0; set < setCount; ++set) {
    Array<VkDescriptorSetLayoutBinding> bindings;
    MODELC_TRY(bindings.allocate(set == 0 ? size_t{1} + kernel.bindingCount : format::kImageSlots));
    for (uint32_t index = 0; index < bindings.size(); ++index)
      bindings[index] = {.binding = index,
                         .descriptorType =
                             set == 1 ? describeImageSlot(index) : describeBinding(kernel, index),
                         .descriptorCount = 1,
                         .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT};
    VkDescriptorSetLayoutCreateInfo info{.sType =
                                             VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                         .bindingCount = static_cast<uint32_t>(bindings.size()),
                                         .pBindings = bindings.data()};
    MODELC_TRY(device->create(device->vk.vkCreateDescriptorSetLayout, info, setLayouts[set],
                              "create a descriptor set layout"));
  }

  VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                4 * (1 + (kernel.bindsImages ? format::kImageSlots : 0))};
  VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                  .setLayoutCount = setCount,
                                  .pSetLayouts = setLayouts.data(),
                                  .pushConstantRangeCount = 1,
                                  .pPushConstantRanges = &constants};
  return device->create(device->vk.vkCreatePipelineLayout, info, pipelineLayout,
                        "create a pipeline layout");
}

Status Pipeline::createModule(const Shader &kernel, VkShaderModule &module) {
  Array<uint32_t> words;
  MODELC_TRY(addFloatModes(kernel.spirv, device->physical().floatControls, words));
  VkShaderModuleCreateInfo info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                .codeSize = words.size() * sizeof(uint32_t),
                                .pCode = words.data()};
  return device->create(device->vk.vkCreateShaderModule, info, module, "load a kernel");
}

} // namespace modelc::runtime
