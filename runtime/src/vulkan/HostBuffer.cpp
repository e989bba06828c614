#include "vulkan/HostBuffer.h"

#include <mutex>

namespace modelc::runtime {

HostBuffer::~HostBuffer() {
  if (number == 0)
    return;
  std::scoped_lock lock(owner->hostBuffers.mutex);
  HostBuffer **link = &owner->hostBuffers.first;
  while (*link != this)
    link = &(*link)->next;
  *link = next;
}

Status HostBuffer::init(Device &device, size_t size) {
  if (device.isGuest())
    return fail(MODELC_INVALID_ARGUMENT, "the app's device takes no modelc_buffer\n  note: "
                                         "pass the app's own buffers as modelc_vulkan_buffer");
  MODELC_TRY(device.checkNotLost());
  owner.retain(device);
  MODELC_TRY(memory.init(device, std::max<size_t>(size, 1), Access::HostReads));
  summary = {.data = memory.mapped(),
             .size = size,
             .is_cached = memory.has(VK_MEMORY_PROPERTY_HOST_CACHED_BIT)};
  std::scoped_lock lock(device.hostBuffers.mutex);
  number = ++device.hostBuffers.created;
  next = std::exchange(device.hostBuffers.first, this);
  return MODELC_OK;
}

void HostBuffer::find(Device &device, const void *data, uint64_t bytes, Ref<HostBuffer> &found) {
  std::scoped_lock lock(device.hostBuffers.mutex);
  for (HostBuffer *each = device.hostBuffers.first; each; each = each->next) {
    // An address below the buffer wraps around to a large offset.
    uintptr_t offset =
        reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(each->summary.data);
    if (offset < each->summary.size && bytes <= each->summary.size - offset)
      return found.retain(*each);
  }
}

} // namespace modelc::runtime
