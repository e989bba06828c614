// What is fast on each family of devices, as data. No pass tests a family's name.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace modelc {

/// A candidate tiling. `graph::Grid` and the tiling attributes explain the fields. A tuning file
/// may name any row that was ever released, so a bad row gets a low speed, and is not removed.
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
  bool half = false, texelBuffers = false;
  int64_t patch = 1, splits = 1;
  /// Whether it leaves no registers for a convolution's index arithmetic, or for a short or uneven
  /// sum.
  bool tight = false;
};

/// The least layer for which Winograd's transforms pay. With fewer channels they cost what the
/// matmuls save, and with fewer tiles reading the weights does. The multiplications of one image
/// must also keep the device busy for three dispatches.
struct WinogradLimits {
  int64_t channels = 128, tiles = 48, multiplications = 1 << 28;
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
  /// Here `columns` is the most that a thread takes, `unroll` counts its keys, and `splitRows`
  /// splits the depth.
  std::span<const TileRow> attention;
  /// The floats that a thread can hold.
  int64_t registers;
  WinogradLimits winograd;
  /// The most workgroups that share one sum.
  int64_t splits = 1;
  /// Whether kernels should require the profile's subgroup width, in order to shuffle.
  bool shuffles = false;
  /// No device of the family has cooperative matrices with more rows.
  int64_t matrixRows = 16;
  /// The speed of attention as two matmuls and a softmax, on the scale of its table.
  double unfusedAttention = 0;
};

std::span<const Family> getFamilies();

/// An unknown family gets `portable`'s tables.
const Family &getFamily(std::string_view name);

} // namespace modelc
