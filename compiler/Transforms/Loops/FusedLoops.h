// How a fused loop's kernel is tiled, which the pass that forms one must know ahead.
#pragma once

#include <cstdint>

namespace modelc {

/// The workgroup, except in a SIMD family. Every Vulkan device has this many threads.
constexpr int64_t kFusedLoopThreads = 128;
constexpr int64_t kFusedLoopUnroll = 16;

} // namespace modelc
