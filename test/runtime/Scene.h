// What the tests of guest mode share.

#ifndef MODELC_TEST_SCENE_H
#define MODELC_TEST_SCENE_H

#include "App.h"
#include "Harness.h"

namespace modelc::test {

using Tensors = std::vector<modelc_vulkan_tensor>;
inline constexpr VkBufferUsageFlags kStorage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;

/// Checks at its end that the runtime never submitted or waited, and left nothing behind.
struct StrictSpy : Spy {
  ~StrictSpy() {
    for (const auto &[name, count] : takeCalls())
      EXPECT_FALSE(name.starts_with("vkQueue") || name.starts_with("vkWait")) << name;
    EXPECT_EQ(liveObjects(), (std::map<std::string, int64_t>{}));
  }
};

struct Scene {
  explicit Scene(const BundleBuilder &builder)
      : bundle(builder), app(bundle.get()), guest(app, bundle.get()), frame(guest.frame()) {}

  modelc_status begin(const Tensors &inputs, const Tensors &outputs = {}) const {
    modelc_vulkan_run request = runOf(inputs, outputs);
    return modelc_vulkan_frame_begin(frame.get(), &request);
  }
  modelc_status record(VkCommandBuffer commands, double budget = 0) {
    return modelc_vulkan_frame_record(frame.get(), commands, budget, &progress);
  }
  modelc_status poll() { return modelc_vulkan_frame_poll(frame.get(), &results); }

  StrictSpy spy;
  TestBundle bundle;
  App app;
  Guest guest;
  OwnedFrame frame;
  modelc_vulkan_progress progress{};
  const modelc_tensor *results = nullptr;
};

/// Has one axis.
inline modelc_vulkan_tensor inBuffer(const char *name, const int64_t &length,
                                     const AppBuffer &buffer,
                                     modelc_type type = MODELC_TYPE_FLOAT32) {
  return {.name = name, .type = type, .rank = 1, .shape = &length, .buffer = buffer};
}

} // namespace modelc::test

#endif // MODELC_TEST_SCENE_H
