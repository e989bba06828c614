#ifndef MODELC_RUNTIME_HOSTBUFFER_H
#define MODELC_RUNTIME_HOSTBUFFER_H

#include "vulkan/Buffer.h"

namespace modelc::runtime {

/// What `modelc_buffer` points to: mapped memory that the app owns. Its device lists it, so that a
/// run can tell from an input's address that the device reaches it already.
class HostBuffer : public ProcessBound {
public:
  ~HostBuffer();
  Status init(Device &owner, size_t size);

  /// Leaves `found` empty unless one of the device's buffers holds the whole range.
  static void find(Device &device, const void *data, uint64_t bytes, Ref<HostBuffer> &found);

  [[nodiscard]] const modelc_buffer_info &info() const { return summary; }
  [[nodiscard]] const Buffer &buffer() const { return memory; }
  [[nodiscard]] const Device &device() const { return *owner; }
  /// Counts the device's buffers from 1. A driver may use a handle again, but this never repeats.
  [[nodiscard]] uint64_t serial() const { return number; }

private:
  // First, because it keeps the device alive for `memory`.
  Ref<Device> owner;
  Buffer memory;
  modelc_buffer_info summary{};
  uint64_t number = 0;
  HostBuffer *next = nullptr;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_HOSTBUFFER_H
