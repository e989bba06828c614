// The Vulkan entry points that the runtime calls. They live in tables, not in globals, so that
// each device can come from its own loader.

#ifndef MODELC_RUNTIME_FUNCTIONS_H
#define MODELC_RUNTIME_FUNCTIONS_H

#include "support/Error.h"

#define VK_NO_PROTOTYPES
#include "modelc/vulkan.h"
#include "vulkan/NewerVulkan.h"

// clang-format off
#define MODELC_INSTANCE_FUNCTIONS(X)      \
  X(vkDestroyInstance)                    \
  X(vkCreateDevice)                       \
  X(vkEnumerateDeviceExtensionProperties) \
  X(vkEnumeratePhysicalDevices)           \
  X(vkGetDeviceProcAddr)                  \
  X(vkGetPhysicalDeviceFeatures2)         \
  X(vkGetPhysicalDeviceMemoryProperties)  \
  X(vkGetPhysicalDeviceProperties)        \
  X(vkGetPhysicalDeviceProperties2)       \
  X(vkGetPhysicalDeviceQueueFamilyProperties)

#define MODELC_DEVICE_FUNCTIONS(X)  \
  X(vkDestroyDevice)                \
  X(vkAllocateCommandBuffers)       \
  X(vkAllocateDescriptorSets)       \
  X(vkAllocateMemory)               \
  X(vkBeginCommandBuffer)           \
  X(vkBindBufferMemory)             \
  X(vkCmdBindDescriptorSets)        \
  X(vkCmdBindPipeline)              \
  X(vkCmdCopyBuffer)                \
  X(vkCmdCopyBufferToImage)         \
  X(vkCmdCopyImageToBuffer)         \
  X(vkCmdDispatch)                  \
  X(vkCmdDispatchIndirect)          \
  X(vkCmdFillBuffer)                \
  X(vkCmdPipelineBarrier)           \
  X(vkCmdPushConstants)             \
  X(vkCmdResetQueryPool)            \
  X(vkCmdWriteTimestamp)            \
  X(vkCreateBuffer)                 \
  X(vkCreateBufferView)             \
  X(vkCreateCommandPool)            \
  X(vkCreateComputePipelines)       \
  X(vkCreateDescriptorPool)         \
  X(vkCreateDescriptorSetLayout)    \
  X(vkCreateFence)                  \
  X(vkCreatePipelineCache)          \
  X(vkCreatePipelineLayout)         \
  X(vkCreateQueryPool)              \
  X(vkCreateShaderModule)           \
  X(vkDestroyBuffer)                \
  X(vkDestroyBufferView)            \
  X(vkDestroyCommandPool)           \
  X(vkDestroyDescriptorPool)        \
  X(vkDestroyDescriptorSetLayout)   \
  X(vkDestroyFence)                 \
  X(vkDestroyPipeline)              \
  X(vkDestroyPipelineCache)         \
  X(vkDestroyPipelineLayout)        \
  X(vkDestroyQueryPool)             \
  X(vkDestroyShaderModule)          \
  X(vkEndCommandBuffer)             \
  X(vkFlushMappedMemoryRanges)      \
  X(vkFreeMemory)                   \
  X(vkGetBufferMemoryRequirements)  \
  X(vkGetDeviceQueue)               \
  X(vkGetPipelineCacheData)         \
  X(vkGetQueryPoolResults)          \
  X(vkInvalidateMappedMemoryRanges) \
  X(vkMapMemory)                    \
  X(vkQueueSubmit)                  \
  X(vkQueueWaitIdle)                \
  X(vkResetFences)                  \
  X(vkUpdateDescriptorSets)         \
  X(vkWaitForFences)

#define MODELC_DEBUG_FUNCTIONS(X) \
  X(vkCmdBeginDebugUtilsLabelEXT) \
  X(vkCmdEndDebugUtilsLabelEXT)   \
  X(vkSetDebugUtilsObjectNameEXT)
// clang-format on

namespace modelc::runtime {

#define MODELC_DECLARE_FUNCTION(name) PFN_##name name = nullptr;

/// All null unless the app's instance has VK_EXT_debug_utils.
struct DebugFunctions {
  MODELC_DEBUG_FUNCTIONS(MODELC_DECLARE_FUNCTION)

  Status load(PFN_vkGetInstanceProcAddr find, VkInstance instance);
};

struct InstanceFunctions {
  MODELC_INSTANCE_FUNCTIONS(MODELC_DECLARE_FUNCTION)
  /// Null unless some device has cooperative matrices.
  MODELC_DECLARE_FUNCTION(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)

  Status load(PFN_vkGetInstanceProcAddr find, VkInstance instance);
};

struct DeviceFunctions {
  MODELC_DEVICE_FUNCTIONS(MODELC_DECLARE_FUNCTION)
  /// Null unless the device has buffer device addresses.
  MODELC_DECLARE_FUNCTION(vkGetBufferDeviceAddress)

  Status load(PFN_vkGetDeviceProcAddr find, VkDevice device);
};

#undef MODELC_DECLARE_FUNCTION

/// Turns a result into a status. `action` completes "cannot ...".
Status checkResult(VkResult result, const char *action);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_FUNCTIONS_H
