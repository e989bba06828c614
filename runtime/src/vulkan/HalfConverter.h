#ifndef MODELC_RUNTIME_HALFCONVERTER_H
#define MODELC_RUNTIME_HALFCONVERTER_H

#include "vulkan/Buffer.h"
#include "vulkan/CommandList.h"
#include "vulkan/Descriptors.h"

namespace modelc::runtime {

/// Converts between float16 and float32 on the device, since in guest mode the elements never reach
/// the host. They pass through two buffers of its own, a chunk at a time. It needs no feature.
class HalfConverter : Pinned {
public:
  static constexpr uint64_t kChunkElements = 1 << 18;

  Status init(Device &owner);

  [[nodiscard]] VkBuffer halves() const { return halfBuffer.handle(); }
  [[nodiscard]] VkBuffer floats() const { return floatBuffer.handle(); }
  /// Converts the first `count` elements of one buffer into the other, between two barriers.
  void record(CommandList &commands, uint64_t count, bool toHalves) const;

private:
  Buffer halfBuffer, floatBuffer;
  Pipeline widening, narrowing;
  Descriptors pool;
  VkDescriptorSet descriptors = VK_NULL_HANDLE;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_HALFCONVERTER_H
