#ifndef MODELC_RUNTIME_MEMORYPOOL_H
#define MODELC_RUNTIME_MEMORYPOOL_H

#include "vulkan/Device.h"

#include <array>

namespace modelc::runtime {

/// What every device accepts for a binding, and what the compiler plans for.
inline constexpr uint64_t kBindingAlignment = 256;

constexpr uint64_t alignForBinding(uint64_t bytes) {
  return (bytes + kBindingAlignment - 1) / kBindingAlignment * kBindingAlignment;
}

/// One allocation, from the driver or from the app. It ends with the last buffer in it.
class MemoryBlock : public RefCounted {
public:
  ~MemoryBlock();
  /// Fills an empty `block`. After a failure it is still empty.
  static Status create(Device &owner, const modelc_vulkan_memory_request &request,
                       Ref<MemoryBlock> &block);

  modelc_vulkan_memory memory{};

private:
  Status init(const modelc_vulkan_memory_request &request);

  Device *device = nullptr;
};

/// Puts a session's buffers into a few blocks, since many drivers allow a process only 4,096.
///
/// The session says what it expects. The first buffer of each type of memory then gets a block with
/// room for all that will have that type. Room is never reused, so a buffer that may be replaced by
/// a larger one should stay out.
class MemoryPool : Pinned {
public:
  void expect(Access access, uint64_t bytes) {
    expected[static_cast<size_t>(access)] += alignForBinding(bytes);
  }

  /// Gives an empty `block` a place for the request. `needs` are what its type was chosen by.
  Status take(Device &device, const modelc_vulkan_memory_request &request, MemoryNeeds needs,
              Ref<MemoryBlock> &block, uint64_t &offset);

private:
  struct Shelf {
    Ref<MemoryBlock> block;
    uint64_t used = 0, size = 0;
  };

  /// For tests that look for stray accesses at the ends of allocations.
  bool isOff = isSwitchedOn("MODELC_SEPARATE_BUFFERS");
  /// For each Access, what no block has room for yet.
  std::array<uint64_t, 4> expected{};
  /// For each type of memory, without a mapping and with one.
  std::array<std::array<Shelf, 2>, VK_MAX_MEMORY_TYPES> shelves;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_MEMORYPOOL_H
