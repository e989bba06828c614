#include "vulkan/Buffer.h"

namespace modelc::runtime {

namespace {

/// For each purpose.
constexpr std::array kBufferNames = {"modelc weights", "modelc loading", "modelc session",
                                     "modelc transfer"};

} // namespace

void Buffer::release() {
  if (!device)
    return;
  device->vk.vkDestroyBuffer(device->handle(), buffer, nullptr);
  block.reset();
  device = nullptr;
  buffer = VK_NULL_HANDLE;
  mapping = nullptr;
  bytes = address = 0;
}

void Buffer::swap(Buffer &other) {
  std::swap(device, other.device);
  std::swap(buffer, other.buffer);
  block.swap(other.block);
  std::swap(mapping, other.mapping);
  std::swap(bytes, other.bytes);
  std::swap(address, other.address);
  std::swap(properties, other.properties);
  std::swap(isSpilled, other.isSpilled);
}

Status Buffer::init(Device &owner, uint64_t size, Access access, MemoryPool *pool) {
  return init(owner, size, access,
              access == Access::DeviceOnly ? MODELC_VULKAN_PURPOSE_SESSION
                                           : MODELC_VULKAN_PURPOSE_TRANSFER,
              pool);
}

Status Buffer::init(Device &owner, uint64_t size, Access access, modelc_vulkan_purpose purpose,
                    MemoryPool *pool) {
  release();
  device = &owner;
  bytes = size;
  Status status = create(access, purpose, pool);
  if (status != MODELC_OK)
    release();
  return status;
}

Status Buffer::create(Access access, modelc_vulkan_purpose purpose, MemoryPool *pool) {
  Device &owner = *device;
  if (bytes > owner.physical().maxAllocationBytes)
    return fail(
        MODELC_OUT_OF_MEMORY,
        "cannot allocate a buffer of %" PRIu64 " bytes: the limit of %s is %" PRIu64
        "\n  note: unless a session grows on demand, memory is reserved for the largest sizes, "
        "which --dim sets when compiling",
        bytes, owner.physical().info.name, owner.physical().maxAllocationBytes);

  const DeviceFunctions &vk = owner.vk;
  VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = bytes,
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
               VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT};
  if (owner.hasAddresses())
    info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  MODELC_TRY(owner.create(vk.vkCreateBuffer, info, buffer, "create a buffer"));
  owner.setName(VK_OBJECT_TYPE_BUFFER, reinterpret_cast<uint64_t>(buffer), kBufferNames[purpose]);
  uint64_t offset = 0;
  MODELC_TRY(allocateMemory(access, purpose, pool, offset));
  modelc_vulkan_memory &memory = block->memory;
  MODELC_TRY(owner.check(
      vk.vkBindBufferMemory(owner.handle(), buffer, memory.memory, memory.offset + offset),
      "bind memory"));
  if (owner.hasAddresses())
    address = owner.addressOf(buffer);
  if (access == Access::DeviceOnly)
    return MODELC_OK;
  void *start = memory.mapping;
  if (!start)
    MODELC_TRY(owner.check(
        vk.vkMapMemory(owner.handle(), memory.memory, 0, VK_WHOLE_SIZE, 0, &start), "map memory"));
  memory.mapping = start;
  mapping = static_cast<std::byte *>(start) + offset;
  return MODELC_OK;
}

Status Buffer::allocateMemory(Access access, modelc_vulkan_purpose purpose, MemoryPool *pool,
                              uint64_t &offset) {
  VkMemoryRequirements needs{};
  device->vk.vkGetBufferMemoryRequirements(device->handle(), buffer, &needs);
  modelc_vulkan_memory_request request{.size = needs.size,
                                       .alignment = needs.alignment,
                                       .needs_mapping = access != Access::DeviceOnly,
                                       .purpose = purpose};
  if (device->hasAddresses())
    request.flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT;

  // Invalidating a part of the app's memory could lose the app's writes next to it.
  bool mustBeCoherent = device->host().allocate_memory != nullptr;
  const VkPhysicalDeviceMemoryProperties &offered = device->physical().memory;
  MemoryNeeds wanted{access, needs.size, needs.memoryTypeBits, mustBeCoherent};
  for (uint32_t type : rankMemoryTypes(offered, device->transfer(), wanted)) {
    request.memory_type_index = type;
    properties = offered.memoryTypes[type].propertyFlags;
    isSpilled = access == Access::DeviceOnly && device->usesStaging() &&
                !has(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    Status status = pool ? pool->take(*device, request, wanted, block, offset)
                         : MemoryBlock::create(*device, request, block);
    if (status != MODELC_OUT_OF_MEMORY)
      return status;
  }
  return fail(MODELC_OUT_OF_MEMORY, "cannot allocate %" PRIu64 " bytes: %s is out of memory", bytes,
              device->physical().info.name);
}

Status Buffer::synchronize(PFN_vkFlushMappedMemoryRanges function, const char *action) const {
  if (has(VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
    return MODELC_OK;
  VkMappedMemoryRange range{.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                            .memory = block->memory.memory,
                            .size = VK_WHOLE_SIZE};
  return device->check(function(device->handle(), 1, &range), action);
}

Status Buffer::invalidate() const {
  return synchronize(device->vk.vkInvalidateMappedMemoryRanges, "read device memory");
}

Status Buffer::flush() const {
  return synchronize(device->vk.vkFlushMappedMemoryRanges, "write device memory");
}

} // namespace modelc::runtime
