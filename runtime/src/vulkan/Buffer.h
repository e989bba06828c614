#ifndef MODELC_RUNTIME_BUFFER_H
#define MODELC_RUNTIME_BUFFER_H

#include "vulkan/MemoryPool.h"

#include <cstddef>

namespace modelc::runtime {

/// Where one of a program's buffers lives. It owns nothing.
struct BufferView {
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceSize offset = 0;
  /// Of the byte at `offset`. Zero on a device without addresses.
  VkDeviceAddress address = 0;
  /// The bytes from `offset` on.
  VkDeviceSize size = 0;

  bool operator==(const BufferView &) const = default;
};

/// A Vulkan buffer with its memory. The compiler has already packed tensors into a few.
class Buffer : Pinned {
public:
  ~Buffer() { release(); }
  /// Replaces what the buffer held. After a failure it holds nothing. Without a pool it gets a
  /// block of its own.
  Status init(Device &owner, uint64_t size, Access access, modelc_vulkan_purpose purpose,
              MemoryPool *pool = nullptr);
  /// For a buffer of a session, whose access tells its purpose.
  Status init(Device &owner, uint64_t size, Access access, MemoryPool *pool = nullptr);
  void release();
  void swap(Buffer &other);

  [[nodiscard]] VkBuffer handle() const { return buffer; }
  [[nodiscard]] uint64_t size() const { return bytes; }
  [[nodiscard]] BufferView view(VkDeviceSize offset = 0) const {
    return {buffer, offset, address != 0 ? address + offset : 0, bytes - offset};
  }
  /// Null for Access::DeviceOnly.
  [[nodiscard]] std::byte *mapped() const { return mapping; }

  [[nodiscard]] bool has(VkMemoryPropertyFlagBits property) const {
    return (properties & property) != 0;
  }
  /// Its size if it is meant for a GPU's own memory and had to go elsewhere, and otherwise zero.
  [[nodiscard]] uint64_t spilledBytes() const { return isSpilled ? bytes : 0; }

  /// Makes the device's finished writes visible through `mapped`.
  [[nodiscard]] Status invalidate() const;
  /// Makes the host's writes visible to the device. Only Access::HostReads needs it.
  [[nodiscard]] Status flush() const;

private:
  Status create(Access access, modelc_vulkan_purpose purpose, MemoryPool *pool);
  Status allocateMemory(Access access, modelc_vulkan_purpose purpose, MemoryPool *pool,
                        uint64_t &offset);
  Status synchronize(PFN_vkFlushMappedMemoryRanges function, const char *action) const;

  Device *device = nullptr;
  VkBuffer buffer = VK_NULL_HANDLE;
  Ref<MemoryBlock> block;
  std::byte *mapping = nullptr;
  uint64_t bytes = 0;
  VkDeviceAddress address = 0;
  VkMemoryPropertyFlags properties = 0;
  bool isSpilled = false;
};

inline uint64_t sumBytes(const Array<Buffer> &buffers) {
  uint64_t sum = 0;
  for (const Buffer &buffer : buffers)
    sum += buffer.size();
  return sum;
}

inline uint64_t sumSpilledBytes(const Array<Buffer> &buffers) {
  uint64_t sum = 0;
  for (const Buffer &buffer : buffers)
    sum += buffer.spilledBytes();
  return sum;
}

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_BUFFER_H
