#ifndef MODELC_RUNTIME_MARKER_H
#define MODELC_RUNTIME_MARKER_H

#include "vulkan/Buffer.h"
#include "vulkan/CommandList.h"

#include <atomic>

namespace modelc::runtime {

/// A word that the device sets, which tells a guest that its commands have finished although it
/// cannot see the app's fence.
class Marker {
public:
  Status init(Device &device, MemoryPool &pool) {
    return buffer.init(device, sizeof(uint32_t), Access::Staging, &pool);
  }
  Status initForLoading(Device &device) {
    return buffer.init(device, sizeof(uint32_t), Access::Staging, MODELC_VULKAN_PURPOSE_LOADING);
  }
  void release() {
    buffer.release();
    forget();
  }

  /// Ends `commands`. No earlier marker may be in flight.
  void record(CommandList &commands) {
    word().store(0);
    isAwaited = true;
    commands.hostBarrier();
    commands.fill(buffer.handle(), 1);
    commands.hostBarrier();
  }
  void forget() { isAwaited = false; }

  [[nodiscard]] Status checkReached() const {
    if (!isAwaited || word().load() != 0)
      return MODELC_OK;
    return fail(
        MODELC_NOT_READY,
        "the recorded commands have not finished\n  note: submit them, and wait for their fence");
  }

private:
  [[nodiscard]] std::atomic<uint32_t> &word() const {
    return *reinterpret_cast<std::atomic<uint32_t> *>(buffer.mapped());
  }

  Buffer buffer;
  bool isAwaited = false;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_MARKER_H
