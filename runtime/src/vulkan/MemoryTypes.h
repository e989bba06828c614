// Which of a device's memory types suits a buffer. See docs/reference/runtime.md, "Transfers".

#ifndef MODELC_RUNTIME_MEMORYTYPES_H
#define MODELC_RUNTIME_MEMORYTYPES_H

#include "vulkan/Functions.h"

#include <array>

namespace modelc::runtime {

/// Who touches a buffer, which decides its kind of memory.
enum class Access : uint8_t {
  DeviceOnly,
  /// The host only writes it, and kernels read it. Coherent, and device-local where possible.
  HostWrites,
  /// The device only copies from it, or writes a few words. Coherent, and cached where possible.
  Staging,
  /// Cached where possible, even if that is not coherent. See `Buffer::invalidate` and `flush`.
  HostReads,
};

/// How data gets from the host to kernels.
enum class Transfer : uint8_t {
  /// Kernels use mapped memory at full speed.
  Unified,
  /// The device has memory of its own, which the host may write across a bus, but should not read.
  Discrete,
  /// Like Discrete, but the host maps none of that memory.
  StagingOnly,
};

Transfer chooseTransfer(modelc_device_kind kind, const VkPhysicalDeviceMemoryProperties &memory);

struct MemoryNeeds {
  Access access;
  VkDeviceSize size;
  /// A bit for each type that the buffer can have.
  uint32_t allowedTypes;
  bool mustBeCoherent;
};

/// Indices of memory types.
struct MemoryTypeList {
  std::array<uint32_t, VK_MAX_MEMORY_TYPES> types;
  size_t count;

  [[nodiscard]] const uint32_t *begin() const { return types.data(); }
  [[nodiscard]] const uint32_t *end() const { return types.data() + count; }
};

/// The types that suit, best first. When one's heap is full, the next may be in another.
MemoryTypeList rankMemoryTypes(const VkPhysicalDeviceMemoryProperties &memory, Transfer transfer,
                               const MemoryNeeds &needs);

/// Whether the best memory for an input of this size is one that kernels read at full speed.
bool canWriteNearKernels(const VkPhysicalDeviceMemoryProperties &memory, Transfer transfer,
                         VkDeviceSize size);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_MEMORYTYPES_H
