// The choice of memory types, on the heaps and types that each kind of driver reports.

#include "vulkan/MemoryTypes.h"

#include <gtest/gtest.h>

namespace modelc::runtime {

namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kCoherent =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
constexpr VkMemoryPropertyFlags kAmdUncached =
    VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD | VK_MEMORY_PROPERTY_DEVICE_UNCACHED_BIT_AMD;
constexpr VkDeviceSize kMiB = 1 << 20, kSmall = 4096, kLarge = 4 * kMiB;

using Types = std::vector<uint32_t>;

VkMemoryHeap local(VkDeviceSize mebibytes) {
  return {mebibytes * kMiB, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
}
VkMemoryHeap remote(VkDeviceSize mebibytes) { return {mebibytes * kMiB, 0}; }

class Gpu {
public:
  Gpu(modelc_device_kind kind, const std::vector<VkMemoryHeap> &heaps,
      const std::vector<VkMemoryType> &types) {
    for (const VkMemoryHeap &heap : heaps)
      memory.memoryHeaps[memory.memoryHeapCount++] = heap;
    for (const VkMemoryType &type : types)
      memory.memoryTypes[memory.memoryTypeCount++] = type;
    transfer = chooseTransfer(kind, memory);
  }

  [[nodiscard]] Types rank(Access access, VkDeviceSize size = kLarge, uint32_t allowed = UINT32_MAX,
                           bool mustBeCoherent = false) const {
    MemoryTypeList list =
        rankMemoryTypes(memory, transfer, {access, size, allowed, mustBeCoherent});
    return {list.begin(), list.end()};
  }

  /// For an arena, a large input, the uniform blocks, a staging buffer and an output.
  [[nodiscard]] Types firstChoices() const {
    return {rank(Access::DeviceOnly).at(0), rank(Access::HostWrites).at(0),
            rank(Access::HostWrites, kSmall).at(0), rank(Access::Staging).at(0),
            rank(Access::HostReads).at(0)};
  }

  VkPhysicalDeviceMemoryProperties memory{};
  Transfer transfer;
};

/// `bar` is the heap of the video memory that the host can map.
Gpu nvidia(const std::vector<VkMemoryHeap> &heaps, uint32_t bar) {
  return {
      MODELC_DEVICE_KIND_DISCRETE,
      heaps,
      {{0, 1}, {kLocal, 0}, {kCoherent, 1}, {kCoherent | kCached, 1}, {kLocal | kCoherent, bar}}};
}

TEST(MemoryTypes, AResizableBarTakesInputsOfAnySize) {
  Gpu gpu = nvidia({local(24564), remote(48000)}, 0);
  EXPECT_EQ(gpu.transfer, Transfer::Discrete);
  EXPECT_EQ(gpu.firstChoices(), (Types{1, 4, 4, 3, 3}));
  // When video memory is full.
  EXPECT_EQ(gpu.rank(Access::HostWrites), (Types{4, 3, 2}));
  EXPECT_EQ(gpu.rank(Access::DeviceOnly), (Types{1, 4, 0, 2, 3}));
}

TEST(MemoryTypes, ASmallBarTakesOnlySmallBuffers) {
  Gpu gpu = nvidia({local(8043), remote(16347), local(214)}, 2);
  EXPECT_EQ(gpu.firstChoices(), (Types{1, 3, 4, 3, 3}));
  EXPECT_EQ(gpu.rank(Access::HostWrites), (Types{3, 2}));
  EXPECT_EQ(gpu.rank(Access::HostWrites, kSmall), (Types{4, 3, 2}));
}

TEST(MemoryTypes, ForcedStagingMapsSystemMemory) {
  Gpu gpu = nvidia({local(24564), remote(48000)}, 0);
  gpu.transfer = Transfer::StagingOnly;
  EXPECT_EQ(gpu.firstChoices(), (Types{1, 3, 3, 3, 3}));
}

TEST(MemoryTypes, AmdsUncachedTypesAreNeverUsed) {
  Gpu gpu(MODELC_DEVICE_KIND_DISCRETE, {local(7936), remote(16000), local(256)},
          {{kLocal, 0},
           {kCoherent, 1},
           {kLocal | kCoherent, 2},
           {kCoherent | kCached, 1},
           {kLocal | kAmdUncached, 0},
           {kCoherent | kAmdUncached, 1},
           {kLocal | kCoherent | kAmdUncached, 2},
           {kCoherent | kCached | kAmdUncached, 1}});
  EXPECT_EQ(gpu.firstChoices(), (Types{0, 3, 2, 3, 3}));
  EXPECT_EQ(gpu.rank(Access::DeviceOnly), (Types{0, 2, 1, 3}));
  EXPECT_EQ(gpu.rank(Access::DeviceOnly, 300 * kMiB), (Types{0, 1, 3}));
}

TEST(MemoryTypes, AnApuIsUnifiedAndFallsBackFromItsCarveOut) {
  Gpu gpu(MODELC_DEVICE_KIND_INTEGRATED, {local(1792), remote(7000), local(256)},
          {{kLocal, 0}, {kCoherent, 1}, {kLocal | kCoherent, 2}, {kCoherent | kCached, 1}});
  EXPECT_EQ(gpu.transfer, Transfer::Unified);
  // Kernels read the weights here, which is slower in memory that snoops the CPU's caches.
  EXPECT_EQ(gpu.rank(Access::HostWrites), (Types{2, 1, 3}));
  EXPECT_EQ(gpu.rank(Access::HostReads).at(0), 3U);
}

TEST(MemoryTypes, AdrenoHasCachedCoherentMemory) {
  Gpu gpu(MODELC_DEVICE_KIND_INTEGRATED, {local(3649), local(256)},
          {{kLocal, 0},
           {kLocal | kCached, 0},
           {kLocal | kCached | kCoherent, 0},
           {kLocal, 0},
           {kLocal | kCoherent, 0},
           {kLocal | VK_MEMORY_PROPERTY_PROTECTED_BIT, 1}});
  EXPECT_EQ(gpu.transfer, Transfer::Unified);
  EXPECT_EQ(gpu.firstChoices(), (Types{0, 2, 2, 2, 2}));
  EXPECT_EQ(gpu.rank(Access::HostWrites, kLarge, /*allowed=*/0b10001), Types{4});
}

TEST(MemoryTypes, MaliReadsFromMemoryThatIsNotCoherent) {
  Gpu gpu(MODELC_DEVICE_KIND_INTEGRATED, {local(7600)},
          {{kLocal | kCoherent, 0},
           {kLocal | kCached, 0},
           {kLocal | VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT, 0}});
  EXPECT_EQ(gpu.firstChoices(), (Types{0, 0, 0, 0, 1}));
  EXPECT_EQ(gpu.rank(Access::HostReads, kLarge, UINT32_MAX, /*mustBeCoherent=*/true), Types{0});
}

TEST(MemoryTypes, ARaspberryPiHasOneUncachedType) {
  Gpu gpu(MODELC_DEVICE_KIND_INTEGRATED, {local(4096)}, {{kLocal | kCoherent, 0}});
  EXPECT_EQ(gpu.firstChoices(), Types(5, 0));
  EXPECT_EQ(gpu.rank(Access::HostReads, 5000 * kMiB), Types{});
}

} // namespace

} // namespace modelc::runtime
