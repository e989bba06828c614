#ifndef MODELC_RUNTIME_PHYSICALDEVICE_H
#define MODELC_RUNTIME_PHYSICALDEVICE_H

#include "Memory.h"
#include "Vulkan.h"

#include <array>

namespace modelc::runtime {

/// The newest Vulkan version whose core functions the runtime uses.
inline constexpr uint32_t kApiVersion = VK_API_VERSION_1_2;

bool hasExtension(std::span<const VkExtensionProperties> extensions, const char *name);

/// What a device offers, known before it is opened. `info` points into it.
struct PhysicalDevice : Pinned {
  Status init(const InstanceFunctions &vk, VkPhysicalDevice device);

  VkPhysicalDevice handle = VK_NULL_HANDLE;
  /// It has Vulkan 1.1 and a compute queue. Otherwise nothing below is filled in.
  bool isUsable = false;
  modelc_device_info info{};
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  uint64_t maxAllocationBytes = 0;
  uint32_t queueFamily = 0;
  /// Zero when the queue has no timestamps.
  uint32_t timestampBits = 0;
  bool canPreserveSpecialFloats = false;
  /// The extensions to enable.
  std::array<const char *, 3> extensions{};
  uint32_t extensionCount = 0;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_PHYSICALDEVICE_H
