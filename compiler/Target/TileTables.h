// What is fast on each family of devices, as data. No pass tests a family's name.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace modelc {

/// A candidate tiling. `graph::Grid` and `graph::ContractionTilingAttr` explain the fields.
struct TileRow {
  /// Ignored in a SIMD family, where it is the subgroup's width.
  int64_t lanes = 1;
  int64_t rows = 1, columns = 1, vector = 1;
  /// The most reduction steps to unroll.
  int64_t unroll = 8;
  /// Relative speed when no thread is idle.
  double speed;
  /// Zero for the family's.
  int64_t workgroup = 0;
  int64_t slices = 1, stage = 0, buffers = 1;
  bool matrix = false;
  /// Whether a contraction's lanes share its reduction.
  bool splitRows = false;
};

struct Family {
  std::string_view name;
  /// Whether the device runs a subgroup as one vector of a CPU.
  bool simd = false;
  /// Whether its programs must allow for lavapipe, whatever profile they are compiled for.
  bool runsOnLavapipe = false;
  int64_t workgroup = 0;
  /// Those of a modest device of the family.
  int64_t cores;
  /// With fewer threads than this, a core is not busy.
  int64_t threadsPerCore;
  /// The bytes of an operand that stay in cache while the other streams by.
  int64_t cacheBytes;
  std::span<const TileRow> contraction, map, splitRow;
  /// The floats that a thread can hold. The default leaves a CPU to spill as it likes.
  int64_t registers = 512;
  /// The most slices of a workgroup that share the keys of attention.
  int64_t keySlices = 1;
};

std::span<const Family> getFamilies();

/// An unknown family gets `portable`'s tables.
const Family &getFamily(std::string_view name);

} // namespace modelc
