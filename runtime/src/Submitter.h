#ifndef MODELC_RUNTIME_SUBMITTER_H
#define MODELC_RUNTIME_SUBMITTER_H

#include "Commands.h"

namespace modelc::runtime {

/// Command buffers and a fence, for one thread at a time. Only the classes that hold one ever
/// submit or wait; the others just record.
class Submitter : Pinned {
public:
  ~Submitter();
  Status init(Device &owner);

  /// Replaces the contents of `buffer` with what `body(Commands)` records. A null buffer is
  /// allocated first, and lives as long as the submitter.
  template <typename Body>
  Status record(VkCommandBuffer &buffer, const Body &body) {
    MODELC_TRY(begin(buffer));
    body(Commands(device->vk, buffer));
    return device->check(device->vk.vkEndCommandBuffer(buffer), "record commands");
  }

  Status submitAndWait(std::span<const VkCommandBuffer> buffers) {
    return device->submitAndWait(buffers, fence);
  }

  /// Records, submits and waits, for work that is not replayed.
  template <typename Body>
  Status runOnce(const Body &body) {
    MODELC_TRY(record(scratch, body));
    return submitAndWait({&scratch, 1});
  }

private:
  Status begin(VkCommandBuffer &buffer);

  Device *device = nullptr;
  VkCommandPool pool = VK_NULL_HANDLE;
  VkFence fence = VK_NULL_HANDLE;
  VkCommandBuffer scratch = VK_NULL_HANDLE;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_SUBMITTER_H
