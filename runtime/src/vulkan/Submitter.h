#ifndef MODELC_RUNTIME_SUBMITTER_H
#define MODELC_RUNTIME_SUBMITTER_H

#include "vulkan/CommandList.h"

#include <array>

namespace modelc::runtime {

/// Submits command lists to the runtime's own queue, for one thread at a time. It keeps the latest
/// recordings, and replays one when an equal list comes again. Nothing else submits or waits.
class Submitter : Pinned {
public:
  ~Submitter();
  Status init(Device &owner);

  /// Recordings are replayed only within one `generation`, which the caller changes when a handle
  /// or a descriptor changes its meaning. Zero never replays. With `isLast`, or when no recording
  /// is free afterwards, the caller has to `wait` next.
  Status submit(const CommandList &commands, uint64_t generation, bool isLast);
  [[nodiscard]] bool needsWait() const { return isFenced; }
  /// Gives MODELC_NOT_READY after the timeout.
  Status wait(uint64_t nanoseconds);
  /// Waits for whatever is in flight, after a failure.
  void drain();

  /// Submits work that will not come again, and waits.
  Status runOnce(const CommandList &commands);

private:
  struct Recording {
    VkCommandBuffer buffer;
    CommandList commands;
    uint64_t generation;
    /// The number of its last submission.
    uint64_t lastUse;
  };

  Status record(Recording &recording, const CommandList &commands);

  Device *device = nullptr;
  VkCommandPool pool = VK_NULL_HANDLE;
  VkFence fence = VK_NULL_HANDLE;
  std::array<Recording, 32> recordings{};
  uint64_t submitted = 0;
  uint64_t finished = 0;
  bool isFenced = false;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_SUBMITTER_H
