#ifndef MODELC_RUNTIME_INSTANCE_H
#define MODELC_RUNTIME_INSTANCE_H

#include "PhysicalDevice.h"
#include "Platform.h"
#include "Vulkan.h"

namespace modelc::runtime {

/// A Vulkan instance of the runtime's own, with the devices that it found.
class Instance : Pinned {
public:
  ~Instance();
  /// Fails unless there is a usable device. A null `find` takes the system's loader.
  Status init(PFN_vkGetInstanceProcAddr find = nullptr);

  [[nodiscard]] const InstanceFunctions &functions() const { return vk; }
  /// The usable devices, in the loader's order.
  [[nodiscard]] std::span<const PhysicalDevice> devices() const {
    return {found.data(), usableCount};
  }

  /// Finds a device by index or by part of its name. Null or empty takes the default.
  Status select(const char *selector, const PhysicalDevice *&device) const;

private:
  Status create(PFN_vkGetInstanceProcAddr find);
  Status findDevices();

  VulkanLibrary library;
  VkInstance handle = VK_NULL_HANDLE;
  InstanceFunctions vk;
  Array<PhysicalDevice> found;
  size_t usableCount = 0;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_INSTANCE_H
