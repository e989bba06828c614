// How a fused loop's kernel is tiled, which the pass that forms one must know ahead.
#pragma once

#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <cstdint>

namespace modelc {

/// The workgroup, except in a SIMD family. Every Vulkan device has this many threads.
constexpr int64_t kFusedLoopThreads = 128;
constexpr int64_t kFusedLoopUnroll = 16;

/// The width of a `graph.update`'s blocks. A GPU's thread takes one vector of up to four columns,
/// and a SIMD thread as many as share the test of a row.
inline int64_t chooseBlockWidth(int64_t columns, int64_t threads, int64_t simdWidth) {
  constexpr int64_t kSimdVectors = 16;
  if (simdWidth == 0)
    return std::min<int64_t>(llvm::bit_ceil<uint64_t>(columns),
                             columns % 4 == 0 ? 4 * threads : threads);
  int64_t vectors = llvm::divideCeilSigned(columns, simdWidth);
  return llvm::divideCeilSigned(vectors, llvm::divideCeilSigned(vectors, kSimdVectors)) * simdWidth;
}

} // namespace modelc
