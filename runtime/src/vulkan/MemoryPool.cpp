#include "vulkan/MemoryPool.h"

namespace modelc::runtime {

namespace {

/// Room for the small buffers that nobody has announced, such as those of further frames.
constexpr uint64_t kSpareBytes = 16 << 10;

} // namespace

MemoryBlock::~MemoryBlock() {
  if (!memory.memory)
    return;
  if (const modelc_vulkan_host &host = device->host(); host.free_memory)
    host.free_memory(&memory, host.user_data);
  else
    device->vk.vkFreeMemory(device->handle(), memory.memory, nullptr);
}

Status MemoryBlock::create(Device &owner, const modelc_vulkan_memory_request &request,
                           Ref<MemoryBlock> &block) {
  MODELC_TRY(block.create());
  block->device = &owner;
  Status status = block->init(request);
  if (status != MODELC_OK)
    block.reset();
  return status;
}

Status MemoryBlock::init(const modelc_vulkan_memory_request &request) {
  if (const modelc_vulkan_host &host = device->host(); host.allocate_memory) {
    modelc_vulkan_memory given{};
    MODELC_TRY(
        device->check(host.allocate_memory(&request, &given, host.user_data), "allocate memory"));
    memory = given;
    if (!memory.memory)
      return fail(MODELC_INVALID_ARGUMENT, "allocate_memory gave no memory");
    if (request.needs_mapping && !memory.mapping)
      return fail(MODELC_INVALID_ARGUMENT,
                  "allocate_memory gave no mapping, although one was needed");
    return MODELC_OK;
  }
  VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                  .flags = request.flags};
  VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                            .pNext = request.flags != 0 ? &flags : nullptr,
                            .allocationSize = request.size,
                            .memoryTypeIndex = request.memory_type_index};
  return device->create(device->vk.vkAllocateMemory, info, memory.memory, "allocate memory");
}

Status MemoryPool::take(Device &device, const modelc_vulkan_memory_request &request,
                        MemoryNeeds needs, Ref<MemoryBlock> &block, uint64_t &offset) {
  offset = 0;
  if (isOff)
    return MemoryBlock::create(device, request, block);
  Shelf &shelf = shelves[request.memory_type_index][request.needs_mapping];
  uint64_t alignment = std::max(request.alignment, kBindingAlignment);
  if (uint64_t next = (shelf.used + alignment - 1) / alignment * alignment;
      shelf.block && next + request.size <= shelf.size) {
    offset = next;
    shelf.used = offset + request.size;
    block.retain(*shelf.block);
    return MODELC_OK;
  }

  uint64_t announced = 0;
  for (size_t index = 0; index < expected.size(); ++index) {
    needs.access = static_cast<Access>(index);
    needs.size = expected[index];
    MemoryTypeList best = rankMemoryTypes(device.physical().memory, device.transfer(), needs);
    if (best.count != 0 && best.types[0] == request.memory_type_index &&
        (needs.access != Access::DeviceOnly) == (request.needs_mapping != 0))
      announced += std::exchange(expected[index], 0);
  }
  modelc_vulkan_memory_request whole = request;
  whole.size = std::max(announced, request.size) + kSpareBytes;
  // A large buffer that comes unannounced must not take the shelf from the small ones.
  Status status = MODELC_OUT_OF_MEMORY;
  if ((announced != 0 || request.size < kSpareBytes) &&
      whole.size <= device.physical().maxAllocationBytes)
    status = MemoryBlock::create(device, whole, block);
  if (status != MODELC_OK)
    return status == MODELC_OUT_OF_MEMORY ? MemoryBlock::create(device, request, block) : status;
  shelf.block.reset();
  shelf.block.retain(*block);
  shelf.used = request.size;
  shelf.size = whole.size;
  return MODELC_OK;
}

} // namespace modelc::runtime
