#include "vulkan/Buffer.h"

namespace modelc::runtime {

void Buffer::release() {
  if (!device)
    return;
  device->vk.vkDestroyBuffer(device->handle(), buffer, nullptr);
  const modelc_vulkan_host &host = device->host();
  if (memory.memory && host.free_memory)
    host.free_memory(&memory, host.user_data);
  else
    device->vk.vkFreeMemory(device->handle(), memory.memory, nullptr);
  device = nullptr;
  buffer = VK_NULL_HANDLE;
  memory = {};
  bytes = address = 0;
}

void Buffer::swap(Buffer &other) {
  std::swap(device, other.device);
  std::swap(buffer, other.buffer);
  std::swap(memory, other.memory);
  std::swap(bytes, other.bytes);
  std::swap(address, other.address);
  std::swap(properties, other.properties);
  std::swap(isSpilled, other.isSpilled);
}

Status Buffer::init(Device &owner, uint64_t size, Access access) {
  release();
  device = &owner;
  bytes = size;
  Status status = create(access);
  if (status != MODELC_OK)
    release();
  return status;
}

Status Buffer::create(Access access) {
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
               VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT};
  if (owner.hasAddresses())
    info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  MODELC_TRY(owner.create(vk.vkCreateBuffer, info, buffer, "create a buffer"));
  MODELC_TRY(allocateMemory(access));
  MODELC_TRY(owner.check(
      vk.vkBindBufferMemory(owner.handle(), buffer, memory.memory, memory.offset), "bind memory"));
  if (owner.hasAddresses())
    address = owner.addressOf(buffer);
  if (access == Access::DeviceOnly || memory.mapping)
    return MODELC_OK;
  if (owner.host().allocate_memory)
    return fail(MODELC_INVALID_ARGUMENT,
                "allocate_memory gave no mapping, although one was needed");
  return owner.check(
      vk.vkMapMemory(owner.handle(), memory.memory, 0, VK_WHOLE_SIZE, 0, &memory.mapping),
      "map memory");
}

Status Buffer::allocateOfType(const modelc_vulkan_memory_request &request) {
  if (const modelc_vulkan_host &host = device->host(); host.allocate_memory) {
    modelc_vulkan_memory given{};
    MODELC_TRY(
        device->check(host.allocate_memory(&request, &given, host.user_data), "allocate memory"));
    memory = given;
    return memory.memory ? MODELC_OK
                         : fail(MODELC_INVALID_ARGUMENT, "allocate_memory gave no memory");
  }
  VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                  .flags = request.flags};
  VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                            .pNext = request.flags != 0 ? &flags : nullptr,
                            .allocationSize = request.size,
                            .memoryTypeIndex = request.memory_type_index};
  return device->create(device->vk.vkAllocateMemory, info, memory.memory, "allocate memory");
}

Status Buffer::allocateMemory(Access access) {
  VkMemoryRequirements needs{};
  device->vk.vkGetBufferMemoryRequirements(device->handle(), buffer, &needs);
  modelc_vulkan_memory_request request{.size = needs.size,
                                       .alignment = needs.alignment,
                                       .needs_mapping = access != Access::DeviceOnly};
  if (device->hasAddresses())
    request.flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT;

  // Invalidating a part of the app's memory could lose the app's writes next to it.
  bool mustBeCoherent = device->host().allocate_memory != nullptr;
  const VkPhysicalDeviceMemoryProperties &offered = device->physical().memory;
  for (uint32_t type :
       rankMemoryTypes(offered, device->transfer(),
                       {access, needs.size, needs.memoryTypeBits, mustBeCoherent})) {
    request.memory_type_index = type;
    properties = offered.memoryTypes[type].propertyFlags;
    isSpilled = access == Access::DeviceOnly && device->usesStaging() &&
                !has(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    if (Status status = allocateOfType(request); status != MODELC_OUT_OF_MEMORY)
      return status;
  }
  return fail(MODELC_OUT_OF_MEMORY, "cannot allocate %" PRIu64 " bytes: %s is out of memory", bytes,
              device->physical().info.name);
}

Status Buffer::synchronize(PFN_vkFlushMappedMemoryRanges function, const char *action) const {
  if (has(VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
    return MODELC_OK;
  VkMappedMemoryRange range{.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                            .memory = memory.memory,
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
