#include "vulkan/FeatureChain.h"

#include <cstddef>

namespace modelc::runtime {

namespace {

constexpr uint32_t kNever = UINT32_MAX;

struct Extension {
  uint32_t feature;
  uint32_t coreSince;
  const char *name;
};

constexpr std::array<Extension, 7> kExtensions = {{
    {MODELC_FEATURE_BUFFER_DEVICE_ADDRESS, VK_API_VERSION_1_2, "VK_KHR_buffer_device_address"},
    {MODELC_FEATURE_FLOAT16 | MODELC_FEATURE_INT8, VK_API_VERSION_1_2,
     "VK_KHR_shader_float16_int8"},
    {MODELC_FEATURE_INTEGER_DOT_PRODUCT, VK_API_VERSION_1_3, "VK_KHR_shader_integer_dot_product"},
    {MODELC_FEATURE_COOPERATIVE_MATRIX, kNever, "VK_KHR_cooperative_matrix"},
    {MODELC_FEATURE_COOPERATIVE_MATRIX, VK_API_VERSION_1_2, "VK_KHR_vulkan_memory_model"},
    {MODELC_FEATURE_FLOAT_CONTROLS, VK_API_VERSION_1_2, "VK_KHR_shader_float_controls"},
    {MODELC_FEATURE_SUBGROUP_SIZE_CONTROL, VK_API_VERSION_1_3, "VK_EXT_subgroup_size_control"},
}};

/// One VkBool32 that a feature needs. The first two offsets are in FeatureChain::Structs.
struct Member {
  uint32_t feature;
  VkStructureType type;
  uint16_t structOffset;
  uint16_t offset;
  /// The struct of a whole Vulkan version that has it too. A chain cannot hold both.
  VkStructureType versionType = VK_STRUCTURE_TYPE_MAX_ENUM;
  uint16_t versionOffset = 0;
};

#define MODELC_MEMBER(feature, type, in, member)                                                   \
  MODELC_FEATURE_##feature, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type,                              \
      offsetof(FeatureChain::Structs, in), offsetof(FeatureChain::Structs, in.member)
#define MODELC_MEMBER_SINCE(minor, feature, type, in, member)                                      \
  MODELC_MEMBER(feature, type, in, member),                                                        \
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_##minor##_FEATURES,                               \
      offsetof(VkPhysicalDeviceVulkan1##minor##Features, member)

constexpr std::array<Member, 13> kMembers = {{
    {MODELC_MEMBER(INT64, FEATURES_2, core, features.shaderInt64)},
    {MODELC_MEMBER(FLOAT64, FEATURES_2, core, features.shaderFloat64)},
    {MODELC_MEMBER(IMAGE_WRITES, FEATURES_2, core, features.shaderStorageImageWriteWithoutFormat)},
    {MODELC_MEMBER_SINCE(2, BUFFER_DEVICE_ADDRESS, BUFFER_DEVICE_ADDRESS_FEATURES, addresses,
                         bufferDeviceAddress)},
    {MODELC_MEMBER_SINCE(2, FLOAT16, SHADER_FLOAT16_INT8_FEATURES, float16, shaderFloat16)},
    {MODELC_MEMBER_SINCE(2, INT8, SHADER_FLOAT16_INT8_FEATURES, float16, shaderInt8)},
    {MODELC_MEMBER_SINCE(1, STORAGE16, 16BIT_STORAGE_FEATURES, storage16,
                         storageBuffer16BitAccess)},
    {MODELC_MEMBER_SINCE(3, INTEGER_DOT_PRODUCT, SHADER_INTEGER_DOT_PRODUCT_FEATURES, dotProducts,
                         shaderIntegerDotProduct)},
    {MODELC_MEMBER(COOPERATIVE_MATRIX, COOPERATIVE_MATRIX_FEATURES_KHR, matrices,
                   cooperativeMatrix)},
    {MODELC_MEMBER_SINCE(2, COOPERATIVE_MATRIX, VULKAN_MEMORY_MODEL_FEATURES, memoryModel,
                         vulkanMemoryModel)},
    // Once the memory model is on, any kernel with an atomic needs this.
    {MODELC_MEMBER_SINCE(2, COOPERATIVE_MATRIX, VULKAN_MEMORY_MODEL_FEATURES, memoryModel,
                         vulkanMemoryModelDeviceScope)},
    {MODELC_MEMBER_SINCE(3, SUBGROUP_SIZE_CONTROL, SUBGROUP_SIZE_CONTROL_FEATURES, subgroupSizes,
                         subgroupSizeControl)},
    {MODELC_MEMBER_SINCE(3, SUBGROUP_SIZE_CONTROL, SUBGROUP_SIZE_CONTROL_FEATURES, subgroupSizes,
                         computeFullSubgroups)},
}};

std::byte *findInChain(const VkDeviceCreateInfo &info, VkStructureType type) {
  auto *next = static_cast<VkBaseOutStructure *>(const_cast<void *>(info.pNext));
  while (next && next->sType != type)
    next = next->pNext;
  return reinterpret_cast<std::byte *>(next);
}

} // namespace

uint64_t FeatureChain::findCandidates(uint32_t apiVersion,
                                      std::span<const VkExtensionProperties> offered) {
  uint64_t features = MODELC_FEATURE_FLOAT_CONTROLS;
  for (const Member &member : kMembers)
    features |= member.feature;
  for (const Extension &extension : kExtensions)
    if (apiVersion < extension.coreSince && !hasExtension(offered, extension.name))
      features &= ~uint64_t{extension.feature};
  return features;
}

void FeatureChain::link(uint64_t features) {
  structs.core.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
  for (const Member &member : kMembers) {
    if (!(features & member.feature) || at<VkStructureType>(member.structOffset) == member.type)
      continue;
    at<VkStructureType>(member.structOffset) = member.type;
    at<void *>(member.structOffset + offsetof(VkBaseOutStructure, pNext)) =
        std::exchange(structs.core.pNext, &at<std::byte>(member.structOffset));
  }
}

uint64_t FeatureChain::findSupported(uint64_t features) {
  for (const Member &member : kMembers)
    if (!at<VkBool32>(member.offset))
      features &= ~uint64_t{member.feature};
  return features;
}

void FeatureChain::enable(const PhysicalDevice &device, uint64_t features) {
  link(features);
  for (const Member &member : kMembers)
    if (features & member.feature)
      at<VkBool32>(member.offset) = VK_TRUE;
  for (const Extension &extension : kExtensions)
    if ((features & extension.feature) && device.apiVersion < extension.coreSince)
      extensionNames[extensionCount++] = extension.name;
  if (device.isPortabilitySubset)
    extensionNames[extensionCount++] = kPortabilitySubset;
}

void FeatureChain::mergeInto(VkDeviceCreateInfo &info, uint64_t features) {
  for (const Member &member : kMembers) {
    if (!(features & member.feature))
      continue;
    std::byte *found = findInChain(info, member.versionType);
    size_t offset = found ? member.versionOffset : member.offset - member.structOffset;
    found = found ? found : findInChain(info, member.type);
    if (!found) {
      found = &at<std::byte>(member.structOffset);
      at<VkStructureType>(member.structOffset) = member.type;
      at<const void *>(member.structOffset + offsetof(VkBaseOutStructure, pNext)) =
          std::exchange(info.pNext, found);
      // Vulkan takes the features of 1.0 in one of the two places.
      if (member.type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2 && info.pEnabledFeatures)
        structs.core.features = *std::exchange(info.pEnabledFeatures, nullptr);
    }
    *reinterpret_cast<VkBool32 *>(found + offset) = VK_TRUE;
  }
}

} // namespace modelc::runtime
