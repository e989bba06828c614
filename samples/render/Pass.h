// A model as one pass of the frame.
#pragma once

#include "Snapshot.h"

#include <modelc/vulkan.hpp>

#include <memory>

constexpr int kFramesInFlight = 3;

inline void require(const modelc::Status &status) {
  if (!status)
    fail(modelc_last_error());
}

template <typename T>
T take(modelc::Result<T> result) {
  require(result);
  return *std::move(result);
}

/// Each frame in flight has one of these to itself.
class Pass {
public:
  virtual ~Pass() = default;
  /// Gives the picture to show, ready to be copied from. `snapshot` may be null.
  virtual const Picture &record(VkCommandBuffer commands, int number, Snapshot *snapshot) = 0;
  /// After the frame's fence. It asks whether the model's checks held.
  virtual void finish(int number, Snapshot *snapshot) = 0;
};

struct Stage {
  Gpu &gpu;
  const modelc::Bundle &bundle;
  const modelc::Device &device;
  const modelc::Model &model;
  modelc::Session &session;
};

std::unique_ptr<Pass> createDetector(const Stage &stage);
std::unique_ptr<Pass> createDenoiser(const Stage &stage);

inline void recordWhole(modelc::vulkan::Frame &frame, VkCommandBuffer commands) {
  if (take(frame.record(commands)) != MODELC_VULKAN_DONE)
    fail("the model needs a read-back, which would stall the frame");
}
