// What the runtime uses of VK_KHR_cooperative_matrix, for headers older than 1.3.255, as those of
// Debian 12 and NDK r26 are. The layouts and numbers are Vulkan's binary interface.

#ifndef MODELC_RUNTIME_NEWERVULKAN_H
#define MODELC_RUNTIME_NEWERVULKAN_H

#include <vulkan/vulkan_core.h>

#ifndef VK_KHR_cooperative_matrix

#define VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR                          \
  VkStructureType(1000506000)
#define VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR VkStructureType(1000506001)

enum VkComponentTypeKHR : uint32_t { VK_COMPONENT_TYPE_UINT64_KHR = 10 };
enum VkScopeKHR : uint32_t { VK_SCOPE_SUBGROUP_KHR = 3 };

struct VkPhysicalDeviceCooperativeMatrixFeaturesKHR {
  VkStructureType sType;
  void *pNext;
  VkBool32 cooperativeMatrix, cooperativeMatrixRobustBufferAccess;
};

struct VkCooperativeMatrixPropertiesKHR {
  VkStructureType sType;
  void *pNext;
  uint32_t MSize, NSize, KSize;
  VkComponentTypeKHR AType, BType, CType, ResultType;
  VkBool32 saturatingAccumulation;
  VkScopeKHR scope;
};

using PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR =
    VkResult(VKAPI_PTR *)(VkPhysicalDevice, uint32_t *, VkCooperativeMatrixPropertiesKHR *);

#endif

#endif // MODELC_RUNTIME_NEWERVULKAN_H
