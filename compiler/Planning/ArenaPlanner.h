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

/// The same, but each of the `groups` lies in one arena of at most `reach` bytes, as far as it can.
std::vector<int64_t> placeWithinReach(std::vector<Allocation> &allocations, int64_t alignment,
                                      int64_t maxArenaBytes,
                                      const std::vector<std::vector<size_t>> &groups,
                                      int64_t reach);

/// For each placed allocation, others that must stay below it. If all shrink, and each starts where
/// the highest of these ends, no two overlap that are in use together.
std::vector<std::vector<size_t>> findSupports(const std::vector<Allocation> &allocations);

} // namespace modelc
