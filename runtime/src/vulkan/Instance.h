#ifndef MODELC_RUNTIME_INSTANCE_H
#define MODELC_RUNTIME_INSTANCE_H

#include "support/Fork.h"
#include "support/Platform.h"
#include "vulkan/Functions.h"
#include "vulkan/PhysicalDevice.h"

namespace modelc::runtime {

/// A Vulkan instance of the runtime's own, with the devices that it found.
///
/// Some drivers crash when two threads make instances or devices, and others fail after a dozen. So
/// the system's loader gets one instance, which the whole process shares and which stays to its
/// end.
class Instance : public ProcessBound {
public:
  ~Instance();
  /// Fills an empty Ref. Fails unless there is a usable device. A null `find` gives the shared
  /// instance, and the app's own loader a new one.
  static Status open(PFN_vkGetInstanceProcAddr find, Ref<Instance> &instance);
  /// To be held while an instance or a device is created or destroyed.
  static Mutex &lifetimeMutex();

  /// A physical device can be lost with its logical one, so `open` then makes a new instance.
  void noteLostDevice() { hasLostDevice = true; }

  [[nodiscard]] const InstanceFunctions &functions() const { return vk; }
  /// The usable devices, in the loader's order.
  [[nodiscard]] std::span<const PhysicalDevice> devices() const {
    return {found.data(), usableCount};
  }

  /// Finds a device by index or by part of its name. Null or empty takes the default.
  Status select(const char *selector, const PhysicalDevice *&device) const;

private:
  Status init(PFN_vkGetInstanceProcAddr find);
  Status create(PFN_vkGetInstanceProcAddr find);
  Status findDevices();

  VkInstance handle = VK_NULL_HANDLE;
  InstanceFunctions vk;
  Array<PhysicalDevice> found;
  size_t usableCount = 0;
  std::atomic<bool> hasLostDevice = false;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_INSTANCE_H
