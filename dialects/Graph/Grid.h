// What the tilings of all generators have in common: how a batch of matrices is cut into tiles, and
// which threads compute each. With lanes = 2, rows = 2, columns = 2 and vector = 4, a tile is
//
//   0000 1111 0000 1111      the lane that holds each element
//   0000 1111 0000 1111
//
// and a workgroup of 64 threads holds 32 such tiles.
#pragma once

#include <cstdint>

namespace modelc::graph {

struct Grid {
  int64_t workgroup = 1;
  /// The threads that lie side by side along a tile's columns.
  int64_t lanes = 1;
  /// Each thread computes `rows` by `columns` vectors of `vector` elements.
  int64_t rows = 1, columns = 1, vector = 1;
  /// The steps of a reduction that one iteration takes.
  int64_t unroll = 1;
  /// Tiles run down this many row tiles before they move one column tile on, which keeps operands
  /// in cache.
  int64_t band = 1;
  /// The workgroup is one subgroup, which the device runs as one vector.
  bool simd = false;
  /// The lanes lie along the reduction instead of along the columns.
  bool splitRows = false;
  /// This many groups of lanes each take a part of one tile's reduction.
  int64_t slices = 1;
  /// This many groups of lanes lie one above the other in one tile.
  int64_t stacked = 1;
  /// Whether the lanes count towards the width.
  bool isWide = true;
  /// Up to this many workgroups share one tile's reduction. A second kernel adds up their parts.
  int64_t splits = 1;
  /// The rows of this many neighbouring matrices are interleaved, as are heads with the same keys.
  int64_t group = 1;
  /// A thread's rows come from this many lines of an image, so that their windows overlap more.
  int64_t patch = 1;

  int64_t getHeight() const { return rows * stacked; }
  int64_t getWidth() const { return (isWide ? lanes : 1) * columns * vector; }
  /// The threads that compute one tile together.
  int64_t getTeam() const { return (isWide ? lanes : 1) * stacked; }
  /// The teams that share one tile's reduction.
  int64_t getParts() const { return (isWide ? 1 : lanes) * slices; }
};

} // namespace modelc::graph
