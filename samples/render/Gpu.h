// The Vulkan that any app has already. Nothing here knows of modelc.
#pragma once

#include <vulkan/vulkan_core.h>

#include <functional>
#include <vector>

/// Prints an error and ends the program.
[[noreturn]] void fail(const char *message);
void check(VkResult result);

struct Buffer {
  VkBuffer handle = VK_NULL_HANDLE;
  VkDeviceSize size = 0;
  VkBufferUsageFlags usage = 0;
  /// Null unless the host can see it.
  void *mapping = nullptr;
};

/// An instance, a device and one queue. It destroys all that it made when it goes.
class Gpu {
public:
  explicit Gpu(const std::vector<const char *> &instanceExtensions);
  Gpu(const Gpu &) = delete;
  ~Gpu();

  void createDevice(const std::vector<const char *> &extensions, const void *features);

  Buffer createBuffer(VkDeviceSize size, VkBufferUsageFlags usage, bool onHost = false);
  VkImage createImage(VkFormat format, VkExtent2D extent, VkImageUsageFlags usage);
  VkCommandBuffer createCommands();
  /// Signalled.
  VkFence createFence();
  VkSemaphore createSemaphore();

  /// Makes an object with a vkCreate function, and keeps the matching vkDestroy for the end.
  template <typename Info, typename Handle>
  Handle create(VkResult(VKAPI_PTR *make)(VkDevice, const Info *, const VkAllocationCallbacks *,
                                          Handle *),
                void(VKAPI_PTR *destroy)(VkDevice, Handle, const VkAllocationCallbacks *),
                const Info &info) {
    Handle handle = VK_NULL_HANDLE;
    check(make(device, &info, nullptr, &handle));
    atEnd([=, this] { destroy(device, handle, nullptr); });
    return handle;
  }
  void atEnd(std::function<void()> cleanup) { cleanups.push_back(std::move(cleanup)); }

  /// Ends the commands and submits them. With `after`, they copy nothing until it is signalled.
  void submit(VkCommandBuffer commands, VkFence fence, VkSemaphore after = VK_NULL_HANDLE,
              VkSemaphore signal = VK_NULL_HANDLE);
  void wait(VkFence fence);

  static constexpr uint32_t kApiVersion = VK_API_VERSION_1_1;
  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice physicalDevice = VK_NULL_HANDLE;
  uint32_t queueFamily = 0;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;

private:
  void choosePhysicalDevice();
  VkDeviceMemory allocate(const VkMemoryRequirements &requirements, bool onHost, bool addressable);

  VkCommandPool pool = VK_NULL_HANDLE;
  std::vector<std::function<void()>> cleanups;
};

void beginCommands(VkCommandBuffer commands);

/// One side of a barrier.
struct Use {
  VkPipelineStageFlags stages;
  VkAccessFlags access;
  VkImageLayout layout = VK_IMAGE_LAYOUT_UNDEFINED;
};
constexpr Use kCopiedFrom = {VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT,
                             VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL};
constexpr Use kCopiedTo = {VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_WRITE_BIT,
                           VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL};

void barrier(VkCommandBuffer commands, Use before, Use after);
void barrier(VkCommandBuffer commands, VkImage image, Use before, Use after);
