#include "vulkan/MemoryTypes.h"

#include <algorithm>
#include <span>

namespace modelc::runtime {

namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kCached =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
constexpr VkMemoryPropertyFlags kCoherent =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
/// Other properties, such as protected or AMD's device-coherent memory, need features of their own.
constexpr VkMemoryPropertyFlags kOrdinary = kLocal | kCached | kCoherent;

/// Without a resizable BAR the host maps only 256 MiB of video memory, which all processes share.
constexpr VkDeviceSize kMaxBytesInSmallBar = 1 << 20;

/// Sets of properties that suit an access, best first.
std::array<VkMemoryPropertyFlags, 3> listChoices(Access access, Transfer transfer) {
  if (access == Access::DeviceOnly)
    return {kLocal, 0, 0};
  if (access == Access::HostReads)
    return {kCached | kCoherent, kCached, kCoherent};
  if (access == Access::Staging || transfer == Transfer::StagingOnly)
    return {kCached | kCoherent, kCoherent, kCoherent};
  // Kernels read the memory itself, and on an APU they are slower where it snoops the CPU's caches.
  if (transfer == Transfer::Unified)
    return {kLocal | kCoherent, kCoherent, kCoherent};
  return {kLocal | kCoherent, kCached | kCoherent, kCoherent};
}

bool isSmallBar(const VkPhysicalDeviceMemoryProperties &memory, const VkMemoryType &type) {
  return (type.propertyFlags & (kLocal | kCoherent)) == (kLocal | kCoherent) &&
         std::ranges::any_of(std::span(memory.memoryHeaps, memory.memoryHeapCount),
                             [&](const VkMemoryHeap &heap) {
                               return (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) &&
                                      heap.size > memory.memoryHeaps[type.heapIndex].size;
                             });
}

} // namespace

Transfer chooseTransfer(modelc_device_kind kind, const VkPhysicalDeviceMemoryProperties &memory) {
  if (kind != MODELC_DEVICE_KIND_INTEGRATED && kind != MODELC_DEVICE_KIND_SOFTWARE)
    return Transfer::Discrete;
  for (const VkMemoryType &type : std::span(memory.memoryTypes, memory.memoryTypeCount))
    if ((type.propertyFlags & (kLocal | kCoherent)) == (kLocal | kCoherent))
      return Transfer::Unified;
  return Transfer::Discrete;
}

MemoryTypeList rankMemoryTypes(const VkPhysicalDeviceMemoryProperties &memory, Transfer transfer,
                               const MemoryNeeds &needs) {
  bool isMapped = needs.access != Access::DeviceOnly;
  bool avoidsSmallBar =
      isMapped && transfer != Transfer::Unified && needs.size > kMaxBytesInSmallBar;
  MemoryTypeList ranked{};
  uint32_t untried = needs.allowedTypes;
  for (VkMemoryPropertyFlags wanted : listChoices(needs.access, transfer)) {
    if (isMapped && needs.mustBeCoherent)
      wanted |= kCoherent;
    for (uint32_t index = 0; index < memory.memoryTypeCount; ++index) {
      const VkMemoryType &type = memory.memoryTypes[index];
      if (!(untried & (1U << index)) || (type.propertyFlags & wanted) != wanted ||
          (type.propertyFlags & ~kOrdinary) ||
          needs.size > memory.memoryHeaps[type.heapIndex].size ||
          (avoidsSmallBar && isSmallBar(memory, type)))
        continue;
      untried &= ~(1U << index);
      ranked.types[ranked.count++] = index;
    }
  }
  return ranked;
}

bool canWriteNearKernels(const VkPhysicalDeviceMemoryProperties &memory, Transfer transfer,
                         VkDeviceSize size) {
  MemoryTypeList best = rankMemoryTypes(memory, transfer, {Access::HostWrites, size, UINT32_MAX});
  return transfer != Transfer::StagingOnly && best.count != 0 &&
         (memory.memoryTypes[best.types[0]].propertyFlags & kLocal);
}

} // namespace modelc::runtime
