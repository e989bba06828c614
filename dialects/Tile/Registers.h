// Which elements of a tile one thread holds. In the layout <[2, 4] -> [floordiv(d1, 2), 2*d0 +
// mod(d1, 2)]>, thread t has
//
//   register    0         1            2         3
//   place    (0, 2t)  (0, 2t + 1)   (1, 2t)  (1, 2t + 1)
//
// Places stay formulas of the thread, so equal formulas are the same element in every thread. That
// is all that a dot, a broadcast or a reduction needs to pair registers up.
#pragma once

#include "dialects/Tile/Tile.h"

namespace modelc::tile {

/// A row and a column.
using Place = std::array<Size, 2>;

/// The threads of a workgroup whose ids differ by less than `count` multiples of `stride`, from a
/// multiple of `count * stride` on.
struct ThreadGroup {
  int64_t stride = 1, count = 1;
};

class Registers {
public:
  /// `thread` is a place in the team.
  Registers(TileType type, const Size &thread);
  /// For any thread at all.
  explicit Registers(TileType type);

  size_t size() const { return places.size(); }
  const Place &operator[](size_t number) const { return places[number]; }
  /// The register that holds this place. An axis of one element matches any index.
  std::optional<size_t> find(Place place) const;
  /// The coordinates of the thread that are not zero where it holds only a copy.
  const Indices &getCopyCoordinates() const { return copyCoordinates; }

private:
  TileType type;
  std::vector<Place> places;
  Indices copyCoordinates;
};

int64_t countThreads(ThreadsAttr layout);

/// 1 if the layout's vectors of four run along the rows, and 0 if down the columns.
size_t getVectorAxis(SharedAttr layout);

/// How a `tile.reduce` comes by each register of its result.
struct Reduction {
  /// The input's registers that a thread combines by itself.
  std::vector<llvm::SmallVector<size_t>> members;
  /// The threads whose results are then combined.
  ThreadGroup threads;
};

/// Nothing if the layouts do not allow it.
std::optional<Reduction> planReduction(ReduceOp reduce);

} // namespace modelc::tile
