// A tile that hangs over an edge repeats the last row or vector instead, so loads need no guard,
// every thread reaches every barrier, and only stores are conditional.
#pragma once

#include "compiler/Codegen/Emit/KernelBuilder.h"

namespace modelc {

/// A place along an axis. `index` is safe to load at, except beyond an edge of zeros. `inside` says
/// whether it is the place that was asked for.
struct Slot {
  Size index;
  Condition inside;
};

/// Each aligned `vector` indices stay neighbours.
Slot keepInside(KernelBuilder &kernel, const Size &index, const Size &extent, int64_t vector = 1,
                tile::Edge edge = tile::Edge::Clamp);

/// The `step`th element that this lane takes from `extent` elements.
Slot spreadOverLanes(KernelBuilder &kernel, const Size &step, const Size &extent);

} // namespace modelc
