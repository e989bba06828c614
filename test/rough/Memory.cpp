// A discrete GPU's memory, on top of lavapipe's single type. The host maps no video memory unless a
// test gives the device a BAR. What it maps of non-coherent memory is a copy, which only flushing
// and invalidating bring up to date. New memory holds NaNs.

#include "Hooks.h"
#include "Modes.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <span>

namespace modelc::rough {

namespace {

enum Heap : uint8_t { Video, System, Bar };

constexpr VkMemoryPropertyFlags kVisible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
constexpr VkMemoryPropertyFlags kCoherent = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr std::array<VkMemoryType, 5> kTypes = {
    {{0, System},
     {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, Video},
     {kVisible | kCoherent, System},
     {kVisible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, System},
     {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | kVisible | kCoherent, Video}}};
constexpr size_t kPageBytes = 4096;

/// Tests reserve gigabytes that they never touch, so only the start of an allocation is poisoned.
constexpr VkDeviceSize kPoisonedBytes = 16 << 20;

struct Allocation {
  VkMemoryType type;
  VkDeviceSize size;
  /// lavapipe's memory stays mapped.
  char *onDevice;
  char *onHost;
};

std::mutex mutex;
/// Never destroyed, because a program's own destructors may still free memory.
auto &allocations = *new std::map<VkDeviceMemory, Allocation>;
VkDeviceSize usedVideoBytes = 0;

VkDeviceSize getVideoBytes() {
  const char *given = std::getenv("MODELC_ROUGH_VIDEO_BYTES");
  return given ? std::strtoull(given, nullptr, 0) : VkDeviceSize{8} << 30;
}

VkDeviceSize getBarBytes() {
  const char *given = std::getenv("MODELC_ROUGH_BAR_BYTES");
  return given ? std::strtoull(given, nullptr, 0) : 0;
}

uint32_t countTypes() { return kTypes.size() - (getBarBytes() == 0 ? 1 : 0); }

void describe(VkPhysicalDeviceMemoryProperties &memory) {
  memory.memoryHeapCount = 2;
  memory.memoryHeaps[System] = {memory.memoryHeaps[0].size};
  memory.memoryHeaps[Video] = {getVideoBytes(), VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
  memory.memoryTypeCount = countTypes();
  std::ranges::copy(kTypes, memory.memoryTypes);
  if (getBarBytes() != 0 && getBarBytes() < getVideoBytes()) {
    memory.memoryHeaps[memory.memoryHeapCount++] = {getBarBytes(), VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
    memory.memoryTypes[kTypes.size() - 1].heapIndex = Bar;
  }
}
void describe(VkPhysicalDeviceMemoryProperties2 &all) { describe(all.memoryProperties); }
void describe(VkMemoryRequirements &needs) { needs.memoryTypeBits = (1U << countTypes()) - 1; }
void describe(VkMemoryRequirements2 &all) { describe(all.memoryRequirements); }

/// A query, whose last argument gets the answer.
template <typename Function>
struct Query;
template <typename... Arguments>
struct Query<void(VKAPI_PTR *)(Arguments...)> {
  static void VKAPI_CALL call(Arguments... arguments) {
    real<call>(arguments...);
    describe(*std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...)));
  }
};

VkResult VKAPI_CALL mapMemory(VkDevice, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize,
                              VkMemoryMapFlags, void **mapping) {
  std::scoped_lock lock(mutex);
  const Allocation &allocation = allocations.at(memory);
  if (!(allocation.type.propertyFlags & kVisible))
    return VK_ERROR_MEMORY_MAP_FAILED;
  *mapping = allocation.onHost + offset;
  return VK_SUCCESS;
}

void VKAPI_CALL unmapMemory(VkDevice, VkDeviceMemory) {}

VkResult VKAPI_CALL allocateMemory(VkDevice device, const VkMemoryAllocateInfo *given,
                                   const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
  std::scoped_lock lock(mutex);
  VkMemoryType type = kTypes.at(given->memoryTypeIndex);
  VkDeviceSize size = given->allocationSize, videoBytes = type.heapIndex == Video ? size : 0;
  if (usedVideoBytes + videoBytes > getVideoBytes())
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkMemoryAllocateInfo info = *given;
  info.memoryTypeIndex = 0;
  if (VkResult result = real<allocateMemory>(device, &info, allocator, memory); result < 0)
    return result;
  usedVideoBytes += videoBytes;

  void *onDevice = nullptr;
  real<mapMemory>(device, *memory, 0, VK_WHOLE_SIZE, 0, &onDevice);
  bool isShadowed = (type.propertyFlags & (kVisible | kCoherent)) == kVisible;
  void *onHost =
      isShadowed ? std::aligned_alloc(kPageBytes, (size + kPageBytes - 1) / kPageBytes * kPageBytes)
                 : onDevice;
  for (void *bytes : {onDevice, onHost})
    std::memset(bytes, 0xFF, std::min(size, kPoisonedBytes));
  allocations[*memory] = {type, size, static_cast<char *>(onDevice), static_cast<char *>(onHost)};
  return VK_SUCCESS;
}

void VKAPI_CALL freeMemory(VkDevice device, VkDeviceMemory memory,
                           const VkAllocationCallbacks *allocator) {
  std::scoped_lock lock(mutex);
  if (auto entry = allocations.extract(memory)) {
    const Allocation &allocation = entry.mapped();
    usedVideoBytes -= allocation.type.heapIndex == Video ? allocation.size : 0;
    if (allocation.onHost != allocation.onDevice)
      std::free(allocation.onHost);
  }
  real<freeMemory>(device, memory, allocator);
}

template <char *Allocation::*kFrom, char *Allocation::*kTo>
VkResult VKAPI_CALL copyRanges(VkDevice, uint32_t count, const VkMappedMemoryRange *ranges) {
  std::scoped_lock lock(mutex);
  for (const VkMappedMemoryRange &range : std::span(ranges, count)) {
    const Allocation &allocation = allocations.at(range.memory);
    std::memmove(allocation.*kTo + range.offset, allocation.*kFrom + range.offset,
                 std::min(range.size, allocation.size - range.offset));
  }
  return VK_SUCCESS;
}

} // namespace

std::vector<Hook> listMemoryHooks() {
  if (!isOn("memory"))
    return {};
#define MODELC_QUERY(name) hook<Query<PFN_##name>::call>(#name)
  return {MODELC_QUERY(vkGetPhysicalDeviceMemoryProperties),
          MODELC_QUERY(vkGetPhysicalDeviceMemoryProperties2),
          MODELC_QUERY(vkGetBufferMemoryRequirements),
          MODELC_QUERY(vkGetBufferMemoryRequirements2),
          MODELC_QUERY(vkGetDeviceBufferMemoryRequirements),
          MODELC_QUERY(vkGetImageMemoryRequirements),
          MODELC_QUERY(vkGetImageMemoryRequirements2),
          MODELC_QUERY(vkGetDeviceImageMemoryRequirements),
          hook<allocateMemory>("vkAllocateMemory"),
          hook<freeMemory>("vkFreeMemory"),
          hook<mapMemory>("vkMapMemory"),
          hook<unmapMemory>("vkUnmapMemory"),
          hook<copyRanges<&Allocation::onHost, &Allocation::onDevice>>("vkFlushMappedMemoryRanges"),
          hook<copyRanges<&Allocation::onDevice, &Allocation::onHost>>(
              "vkInvalidateMappedMemoryRanges")};
#undef MODELC_QUERY
}

} // namespace modelc::rough
