#include "Profiler.h"

#include <algorithm>
#include <array>

namespace modelc::runtime {

Profiler::~Profiler() {
  model.device().vk.vkDestroyQueryPool(model.device().handle(), timestamps, nullptr);
}

Status Profiler::init() {
  Device &device = model.device();
  MODELC_TRY(submitter.init(device));
  VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                             .queryType = VK_QUERY_TYPE_TIMESTAMP,
                             .queryCount = 2};
  if (device.physical().timestampBits != 0)
    MODELC_TRY(device.create(device.vk.vkCreateQueryPool, info, timestamps, "create a query pool"));
  return measureOverhead();
}

Status Profiler::measureOverhead() {
  std::array<double, 9> samples{};
  for (double &sample : samples)
    MODELC_TRY(time([](const Commands &) {}, sample));
  overhead = std::ranges::min(samples);
  return MODELC_OK;
}

Status Profiler::run(const schema::Segment &segment, const Frame &frame, const Sizes &sizes) {
  for (const schema::Wave *wave : *segment.waves()) {
    for (uint32_t index : *wave->dispatches()) {
      if (frame.workgroups(index) == 0)
        continue;
      const schema::Dispatch &dispatch = *model.program().dispatches()->Get(index);
      modelc_dispatch_info info{.index = index,
                                .node = rootNodeOf(dispatch),
                                .tiling = dispatch.tiling()->c_str(),
                                .operations = sizes[dispatch.cost()]};
      auto record = [&](const Commands &commands) {
        frame.recordDispatch(commands, index, 0, frame.workgroups(index));
      };
      MODELC_TRY(time(record, info.seconds));
      info.seconds = std::max(info.seconds - overhead, 0.0);
      visit(&info, userData);
    }
  }
  return MODELC_OK;
}

template <typename Body>
Status Profiler::time(const Body &body, double &seconds) {
  Device &device = model.device();
  double start = monotonicSeconds();
  MODELC_TRY(submitter.runOnce([&](const Commands &commands) {
    if (timestamps) {
      device.vk.vkCmdResetQueryPool(commands.handle, timestamps, 0, 2);
      device.vk.vkCmdWriteTimestamp(commands.handle, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                    timestamps, 0);
    }
    // This must follow the first timestamp: lavapipe takes a timestamp only at the next barrier.
    commands.barrier();
    body(commands);
    if (timestamps)
      device.vk.vkCmdWriteTimestamp(commands.handle, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                    timestamps, 1);
  }));
  seconds = monotonicSeconds() - start;
  return timestamps ? readTimestamps(seconds) : MODELC_OK;
}

Status Profiler::readTimestamps(double &seconds) const {
  Device &device = model.device();
  std::array<uint64_t, 2> ticks{};
  MODELC_TRY(device.check(device.vk.vkGetQueryPoolResults(
                              device.handle(), timestamps, 0, 2, sizeof(ticks), ticks.data(),
                              sizeof(uint64_t), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
                          "read timestamps"));
  uint64_t elapsed = (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - device.physical().timestampBits));
  seconds = static_cast<double>(elapsed) * device.limits().timestampPeriod * 1e-9;
  return MODELC_OK;
}

} // namespace modelc::runtime
