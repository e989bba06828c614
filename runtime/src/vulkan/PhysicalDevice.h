#ifndef MODELC_RUNTIME_PHYSICALDEVICE_H
#define MODELC_RUNTIME_PHYSICALDEVICE_H

#include "bundle/FloatControls.h"
#include "support/Memory.h"
#include "vulkan/Functions.h"

#include <array>

namespace modelc::runtime {

/// What an instance of the runtime's own asks for.
inline constexpr uint32_t kApiVersion = VK_API_VERSION_1_2;

bool hasExtension(std::span<const VkExtensionProperties> extensions, const char *name);

/// What a device offers, known before it is opened. `info` points into it.
struct PhysicalDevice : Pinned {
  /// By default it takes the first family of compute queues.
  Status init(const InstanceFunctions &vk, VkPhysicalDevice device, uint32_t instanceVersion,
              uint32_t family = VK_QUEUE_FAMILY_IGNORED);
  /// Forgets the features that are not in `enabled`, and what depends on them.
  void restrictTo(uint64_t enabled);
  [[nodiscard]] bool has(uint64_t feature) const { return (info.features & feature) != 0; }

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
  FloatControls floatControls;
  /// The version whose core features may be used.
  uint32_t apiVersion = 0;
  /// A device that offers VK_KHR_portability_subset, such as MoltenVK's, must have it enabled.
  bool isPortabilitySubset = false;
  /// A device with one subgroup size may offer full subgroups, and yet let no kernel name a size.
  bool takesSubgroupSize = false;
  /// The most subgroups in a workgroup whose subgroup size is chosen.
  uint32_t maxSubgroups = 0;
  Array<modelc_matrix_shape> matrixShapes;

  /// Zero if the driver does not say.
  VkDriverId driver{};
  std::array<char, 256> driverText{};
  /// Whether a child of fork() can make an instance of this driver.
  bool restartsAfterFork = false;
  /// Whether it accelerates packed 8-bit dot products that are signed, and those of mixed signs.
  bool hasFastDots = false;
  bool hasFastMixedDots = false;
  /// Those that the driver offers, and that a quirk has taken from `info.features`.
  uint64_t faultyFeatures = 0;
  std::array<char, 512> quirks{};
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_PHYSICALDEVICE_H
