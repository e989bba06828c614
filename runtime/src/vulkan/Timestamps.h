#ifndef MODELC_RUNTIME_TIMESTAMPS_H
#define MODELC_RUNTIME_TIMESTAMPS_H

#include "vulkan/CommandList.h"

namespace modelc::runtime {

/// Intervals on the device's clock. Only for a queue that has timestamps.
class Timestamps : Pinned {
public:
  ~Timestamps();
  Status init(Device &owner, uint32_t intervals);
  explicit operator bool() const { return pool != VK_NULL_HANDLE; }

  void start(CommandList &commands, uint32_t interval) const;
  void stop(CommandList &commands, uint32_t interval) const;
  /// Call when the commands have finished. It never waits, and gives a negative time if the driver
  /// has none yet.
  Status read(uint32_t interval, double &seconds) const;

private:
  Device *device = nullptr;
  VkQueryPool pool = VK_NULL_HANDLE;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_TIMESTAMPS_H
