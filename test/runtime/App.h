// A small Vulkan app, for the runtime to be a guest in. Failures throw.

#ifndef MODELC_TEST_APP_H
#define MODELC_TEST_APP_H

#include "Spy.h"
#include "host/Loading.h"

#include <cstring>
#include <functional>
#include <stdexcept>
#include <vector>

namespace modelc::test {

struct ReleaseFrame {
  void operator()(modelc_vulkan_frame *frame) const { modelc_vulkan_frame_release(frame); }
};
using OwnedFrame = std::unique_ptr<modelc_vulkan_frame, ReleaseFrame>;

inline constexpr VkBufferUsageFlags kCopyUsage =
    VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;

/// A range of mapped memory.
struct AppBuffer : modelc_vulkan_buffer {
  template <typename T>
  void write(const std::vector<T> &values) const {
    std::memcpy(mapping + offset, values.data(), values.size() * sizeof(T));
  }
  template <typename T>
  [[nodiscard]] std::vector<T> read(size_t count) const {
    std::vector<T> values(count);
    std::memcpy(values.data(), mapping + offset, count * sizeof(T));
    return values;
  }

  std::byte *mapping;
};

class App {
public:
  /// Enables what `bundle` needs, or nothing if it is null. Only the runtime's calls go through the
  /// Spy, which must outlive the app.
  explicit App(const modelc_bundle *bundle, uint32_t apiVersion = VK_API_VERSION_1_1);
  App(const App &) = delete;
  ~App();

  /// With STORAGE_BUFFER usage it gets an address too, where the device has those.
  AppBuffer buffer(VkBufferUsageFlags usage, VkDeviceSize size, VkDeviceSize offset = 0);
  /// In the GENERAL layout.
  modelc_vulkan_image image(VkFormat format, uint32_t width, uint32_t height, uint32_t levels = 1,
                            uint32_t layers = 1, VkImageUsageFlags furtherUsage = 0);
  VkImageView view(const modelc_vulkan_image &image, uint32_t level = 0, uint32_t layer = 0);
  /// Waits for all earlier work, and changes `image.layout` too.
  void changeLayout(VkCommandBuffer commands, modelc_vulkan_image &image, VkImageLayout layout);
  void copy(VkCommandBuffer commands, const modelc_vulkan_image &image, const AppBuffer &buffer,
            bool intoImage, uint32_t level = 0, uint32_t layer = 0);
  /// What modelc_vulkan_run.omits_outer_barriers asks for.
  void barrier(VkCommandBuffer commands);
  /// Makes `host` supply the runtime's memory, at an offset into each allocation.
  void supplyMemory();

  VkCommandBuffer begin();
  /// Ends with a barrier to the host, and does not wait.
  void submit(VkCommandBuffer commands);
  void wait();
  /// Records, submits and waits.
  void run(const std::function<void(VkCommandBuffer)> &record);

  modelc_vulkan_host host{};
  std::vector<modelc_vulkan_memory_request> requests;
  int suppliedCount = 0;
  int liveSuppliedCount = 0;

private:
  void createDevice(const modelc_bundle *bundle);
  VkDeviceMemory allocate(VkDeviceSize size, uint32_t type, VkMemoryAllocateFlags flags);
  [[nodiscard]] uint32_t findMappedType(uint32_t allowed) const;

  VkQueue queue = VK_NULL_HANDLE;
  VkCommandPool pool = VK_NULL_HANDLE;
  std::vector<std::function<void()>> cleanups;
};

/// A bundle on an app's device, loaded by recording, with one session.
class Guest {
public:
  Guest(App &app, modelc_bundle *bundle,
        const modelc_model_options &options = {sizeof(modelc_model_options)});

  OwnedFrame frame() const;
  /// Records a run that has begun, waiting after each piece. Gives what each call said.
  std::vector<modelc_vulkan_progress> record(modelc_vulkan_frame *frame, double budget = 0) const;
  /// Begins, records, waits and polls.
  const modelc_tensor *run(modelc_vulkan_frame *frame, const modelc_vulkan_run &request) const;

  App &app;
  host::Owned<modelc_device> device;
  host::Owned<modelc_model> model;
  host::Owned<modelc_session> session;
  /// How often loading said WAIT, and anything at all.
  int loadingRounds = 0, loadingCalls = 0;
};

/// It points into the vectors.
modelc_vulkan_run runOf(const std::vector<modelc_vulkan_tensor> &inputs,
                        const std::vector<modelc_vulkan_tensor> &outputs);
modelc_vulkan_tensor onHost(const host::Tensor &tensor);

/// An owned device whose calls go through the Spy.
modelc_status createSpiedDevice(host::Owned<modelc_device> &device);

/// Calls a function that creates a handle, which is its last argument.
template <typename Owner, typename Function, typename... Arguments>
modelc_status create(Owner &owner, Function function, Arguments... arguments) {
  typename Owner::pointer handle = nullptr;
  modelc_status status = function(arguments..., &handle);
  if ((handle != nullptr) != (status == MODELC_OK))
    throw std::logic_error("the handle does not go with the status");
  owner.reset(handle);
  return status;
}

} // namespace modelc::test

#endif // MODELC_TEST_APP_H
