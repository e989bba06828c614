#ifndef MODELC_RUNTIME_DEVICE_H
#define MODELC_RUNTIME_DEVICE_H

#include "vulkan/Instance.h"
#include "vulkan/MemoryTypes.h"

#include <atomic>

namespace modelc::runtime {

class HostBuffer;

/// Describes the physical device that an app has chosen, with every feature that it offers.
Status describeHost(const modelc_vulkan_host &host, InstanceFunctions &functions,
                    PhysicalDevice &device);

/// A Vulkan device: the runtime's own with its one queue, or the app's.
class Device : public ProcessBound {
public:
  ~Device();
  Status init(const modelc_device_options &options);
  Status initAsGuest(const modelc_vulkan_host &app);

  [[nodiscard]] bool isGuest() const { return given.device != VK_NULL_HANDLE; }
  /// All zero in owned mode.
  [[nodiscard]] const modelc_vulkan_host &host() const { return given; }

  [[nodiscard]] VkDevice handle() const { return device; }
  [[nodiscard]] const PhysicalDevice &physical() const { return *chosen; }
  [[nodiscard]] const VkPhysicalDeviceLimits &limits() const { return chosen->properties.limits; }
  [[nodiscard]] bool hasAddresses() const {
    return (chosen->info.features & MODELC_FEATURE_BUFFER_DEVICE_ADDRESS) != 0;
  }
  [[nodiscard]] Transfer transfer() const { return transferKind; }
  /// Whether weights and outputs pass through a copy on the device.
  [[nodiscard]] bool usesStaging() const { return transferKind != Transfer::Unified; }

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

  [[nodiscard]] VkDeviceAddress addressOf(VkBuffer buffer) const;

  /// Any thread may call these two, in owned mode. The fence may be null.
  Status submit(VkCommandBuffer commands, VkFence fence);
  /// Leaves the last error alone.
  void waitIdle();

  [[nodiscard]] bool hasLabels() const { return given.has_debug_utils != 0; }
  /// For graphics debuggers. These do nothing on a device without labels.
  void setName(VkObjectType type, uint64_t object, const char *name) const;
  void beginLabel(VkCommandBuffer commands, const char *label) const;
  void endLabel(VkCommandBuffer commands) const;

  DeviceFunctions vk;
  /// HostBuffer keeps this list.
  struct {
    Mutex mutex;
    HostBuffer *first = nullptr;
    uint64_t created = 0;
  } hostBuffers;

private:
  Status loadFunctions(PFN_vkGetDeviceProcAddr find);
  void noteLost();

  /// Empty in guest mode.
  Ref<Instance> instance;
  modelc_vulkan_host given{};
  DebugFunctions debug;
  PhysicalDevice hostDevice;
  const PhysicalDevice *chosen = nullptr;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  Mutex queueMutex;
  std::atomic<bool> isLost = false;
  Transfer transferKind = Transfer::Unified;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_DEVICE_H
