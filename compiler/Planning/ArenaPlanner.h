#pragma once

#include <cstdint>
#include <vector>

namespace modelc {

/// Bytes that are in use from one wave to another, both included.
struct Allocation {
  int64_t size = 0;
  int64_t firstWave = 0, lastWave = 0;
  /// Set by `placeInArenas`.
  int64_t arena = 0, offset = 0;
};

/// Gives allocations whose lifetimes overlap bytes that do not, and returns each arena's size.
std::vector<int64_t> placeInArenas(std::vector<Allocation> &allocations, int64_t alignment,
                                   int64_t maxArenaBytes);

} // namespace modelc
