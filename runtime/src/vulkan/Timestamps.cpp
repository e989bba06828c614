#include "vulkan/Timestamps.h"

#include <array>

namespace modelc::runtime {

Timestamps::~Timestamps() {
  if (pool)
    device->vk.vkDestroyQueryPool(device->handle(), pool, nullptr);
}

Status Timestamps::init(Device &owner, uint32_t intervals) {
  device = &owner;
  VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                             .queryType = VK_QUERY_TYPE_TIMESTAMP,
                             .queryCount = 2 * intervals};
  return owner.create(owner.vk.vkCreateQueryPool, info, pool, "create a query pool");
}

// A barrier follows each timestamp: lavapipe takes one only at the next barrier.

void Timestamps::start(CommandList &commands, uint32_t interval) const {
  commands.timestamp(pool, 2 * interval);
  commands.barrier();
}

void Timestamps::stop(CommandList &commands, uint32_t interval) const {
  commands.timestamp(pool, 2 * interval + 1);
  commands.barrier();
}

Status Timestamps::read(uint32_t interval, double &seconds) const {
  std::array<uint64_t, 2> ticks{};
  VkResult result =
      device->vk.vkGetQueryPoolResults(device->handle(), pool, 2 * interval, 2, sizeof(ticks),
                                       ticks.data(), sizeof(uint64_t), VK_QUERY_RESULT_64_BIT);
  MODELC_TRY(device->check(result, "read timestamps"));
  uint64_t elapsed =
      (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - device->physical().timestampBits));
  seconds = result == VK_SUCCESS
                ? static_cast<double>(elapsed) * device->limits().timestampPeriod * 1e-9
                : -1;
  return MODELC_OK;
}

} // namespace modelc::runtime
