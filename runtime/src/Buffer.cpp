#include "Buffer.h"

#include <array>

namespace modelc::runtime {

namespace {

/// Sets of properties that suit an access, best first.
std::array<VkMemoryPropertyFlags, 3> memoryChoices(Access access, bool usesStaging) {
  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkMemoryPropertyFlags kCached =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  constexpr VkMemoryPropertyFlags kCoherent =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  if (access == Access::DeviceOnly)
    return {kLocal, 0, 0};
  if (access == Access::HostWrites)
    return {usesStaging ? kCoherent : kCoherent | kLocal, kCoherent, kCoherent};
  return {kCached | kCoherent, kCached, kCoherent};
}

} // namespace

Buffer::~Buffer() {
  if (!device)
    return;
  device->vk.vkDestroyBuffer(device->handle(), buffer, nullptr);
  device->vk.vkFreeMemory(device->handle(), memory, nullptr);
}

Status Buffer::init(Device &owner, uint64_t size, Access access) {
  device = &owner;
  bytes = size;
  if (size > owner.physical().maxAllocationBytes)
    return fail(
        MODELC_OUT_OF_MEMORY,
        "cannot allocate a buffer of %" PRIu64 " bytes: the limit of %s is %" PRIu64
        "\n  note: memory is reserved for the largest sizes, which --dim sets when compiling",
        size, owner.physical().info.name, owner.physical().maxAllocationBytes);

  const DeviceFunctions &vk = owner.vk;
  VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = size,
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (owner.hasAddresses())
    info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  MODELC_TRY(owner.create(vk.vkCreateBuffer, info, buffer, "create a buffer"));
  MODELC_TRY(allocateMemory(access));
  MODELC_TRY(owner.check(vk.vkBindBufferMemory(owner.handle(), buffer, memory, 0), "bind memory"));
  if (access != Access::DeviceOnly)
    MODELC_TRY(owner.check(vk.vkMapMemory(owner.handle(), memory, 0, VK_WHOLE_SIZE, 0, &mapping),
                           "map memory"));
  if (owner.hasAddresses()) {
    VkBufferDeviceAddressInfo query{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                    .buffer = buffer};
    address = vk.vkGetBufferDeviceAddress(owner.handle(), &query);
  }
  return MODELC_OK;
}

Status Buffer::allocateMemory(Access access) {
  VkMemoryRequirements needs{};
  device->vk.vkGetBufferMemoryRequirements(device->handle(), buffer, &needs);
  VkMemoryAllocateFlagsInfo addressable{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                            .pNext = device->hasAddresses() ? &addressable : nullptr,
                            .allocationSize = needs.size};

  // Other properties, such as protected or AMD's device-coherent memory, need features of their
  // own.
  constexpr VkMemoryPropertyFlags kOrdinary =
      VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
      VK_MEMORY_PROPERTY_HOST_COHERENT_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  const VkPhysicalDeviceMemoryProperties &offered = device->physical().memory;
  uint32_t untried = needs.memoryTypeBits;
  for (VkMemoryPropertyFlags wanted : memoryChoices(access, device->usesStaging())) {
    for (uint32_t type = 0; type < offered.memoryTypeCount; ++type) {
      VkMemoryPropertyFlags flags = offered.memoryTypes[type].propertyFlags;
      if (!(untried & (1U << type)) || (flags & wanted) != wanted || (flags & ~kOrdinary) ||
          needs.size > offered.memoryHeaps[offered.memoryTypes[type].heapIndex].size)
        continue;
      untried &= ~(1U << type);
      info.memoryTypeIndex = type;
      isCoherent = (flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) != 0;
      Status status = device->create(device->vk.vkAllocateMemory, info, memory, "allocate memory");
      // When one heap is full, the next choice may be in another.
      if (status != MODELC_OUT_OF_MEMORY)
        return status;
    }
  }
  return fail(MODELC_OUT_OF_MEMORY, "cannot allocate %" PRIu64 " bytes: %s is out of memory", bytes,
              device->physical().info.name);
}

Status Buffer::invalidate() const {
  if (isCoherent)
    return MODELC_OK;
  VkMappedMemoryRange range{
      .sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, .memory = memory, .size = VK_WHOLE_SIZE};
  return device->check(device->vk.vkInvalidateMappedMemoryRanges(device->handle(), 1, &range),
                       "read device memory");
}

} // namespace modelc::runtime
