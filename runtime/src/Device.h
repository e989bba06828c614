#ifndef MODELC_RUNTIME_DEVICE_H
#define MODELC_RUNTIME_DEVICE_H

#include "Instance.h"

#include <atomic>

namespace modelc::runtime {

/// An open Vulkan device and its one queue.
class Device : public RefCounted {
public:
  ~Device();
  Status init(const char *selector);

  [[nodiscard]] VkDevice handle() const { return device; }
  [[nodiscard]] const PhysicalDevice &physical() const { return *chosen; }
  [[nodiscard]] const VkPhysicalDeviceLimits &limits() const { return chosen->properties.limits; }
  [[nodiscard]] bool hasAddresses() const {
    return (chosen->info.features & MODELC_FEATURE_BUFFER_DEVICE_ADDRESS) != 0;
  }
  /// Whether data reaches kernels through a copy on the device, not through mapped memory.
  [[nodiscard]] bool usesStaging() const { return staging; }

  /// Like checkResult, but it remembers a lost device.
  Status check(VkResult result, const char *action);
  [[nodiscard]] Status checkNotLost() const;

  /// Calls a vkCreate function. A failed one leaves its result undefined, so `object` is set only
  /// on success.
  template <typename Function, typename Info, typename Handle>
  Status create(Function function, const Info &info, Handle &object, const char *action) {
    Handle created = VK_NULL_HANDLE;
    MODELC_TRY(check(function(device, &info, nullptr, &created), action));
    object = created;
    return MODELC_OK;
  }

  /// Any thread may call this, with a fence of its own.
  Status submitAndWait(std::span<const VkCommandBuffer> commands, VkFence fence);

  DeviceFunctions vk;

private:
  Instance instance;
  const PhysicalDevice *chosen = nullptr;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  Mutex queueMutex;
  std::atomic<bool> isLost = false;
  bool staging = false;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_DEVICE_H
