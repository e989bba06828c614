// What each MODELC_FEATURE_* bit is in Vulkan: its extensions, and its members of feature structs.

#ifndef MODELC_RUNTIME_FEATURECHAIN_H
#define MODELC_RUNTIME_FEATURECHAIN_H

#include "vulkan/PhysicalDevice.h"

#include <array>

namespace modelc::runtime {

inline constexpr const char *kPortabilitySubset = "VK_KHR_portability_subset";

/// The features that a device has without being asked.
inline constexpr uint64_t kFreeFeatures =
    MODELC_FEATURE_SUBGROUP_BASIC | MODELC_FEATURE_SUBGROUP_ARITHMETIC |
    MODELC_FEATURE_SUBGROUP_BALLOT | MODELC_FEATURE_SUBGROUP_SHUFFLE;

/// A chain of feature structs, for one query or one VkDeviceCreateInfo.
class FeatureChain : Pinned {
public:
  /// The features whose structs a device understands.
  static uint64_t findCandidates(uint32_t apiVersion,
                                 std::span<const VkExtensionProperties> offered);

  /// Links the structs of `features`, with everything off.
  void link(uint64_t features);
  /// Those of the linked `features` that a query has switched on.
  [[nodiscard]] uint64_t findSupported(uint64_t features);

  /// Links `features`, switches them on, and lists their extensions.
  void enable(const PhysicalDevice &device, uint64_t features);

  /// Switches `features` on in another chain, and lends it the structs that it lacks.
  void mergeInto(VkDeviceCreateInfo &info, uint64_t features);

  VkPhysicalDeviceFeatures2 &head() { return structs.core; }
  [[nodiscard]] std::span<const char *const> extensions() const {
    return {extensionNames.data(), extensionCount};
  }

  struct Structs {
    VkPhysicalDeviceFeatures2 core;
    VkPhysicalDeviceBufferDeviceAddressFeatures addresses;
    VkPhysicalDeviceShaderFloat16Int8Features float16;
    VkPhysicalDevice16BitStorageFeatures storage16;
    VkPhysicalDeviceShaderIntegerDotProductFeatures dotProducts;
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices;
    VkPhysicalDeviceVulkanMemoryModelFeatures memoryModel;
    VkPhysicalDeviceSubgroupSizeControlFeatures subgroupSizes;
  };

private:
  template <typename T>
  T &at(size_t offset) {
    return *reinterpret_cast<T *>(reinterpret_cast<std::byte *>(&structs) + offset);
  }

  Structs structs{};
  std::array<const char *, 8> extensionNames{};
  size_t extensionCount = 0;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_FEATURECHAIN_H
