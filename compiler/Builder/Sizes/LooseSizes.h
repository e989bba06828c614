// Exporters give one name to axes that differ, so equal names are only a hint. Each such axis
// starts as a symbol of its own. Where the graph needs two of them equal, they are tied, and the
// model is imported again with one symbol for both.
#pragma once

#include "compiler/Builder/Core/Builder.h"

namespace modelc {

/// Ends an import that has nothing left to find out.
struct AllSizesTied {};

/// Ties the loose symbols in `slack` if that makes it hold, and tells whether it did.
bool tieSizes(Builder &builder, const Size &slack);

/// Notes that a rank depends on whether `size` is 1, if that is an axis of an input. True if the
/// graph may then take it that the size is not.
bool noteRankDecider(Builder &builder, const Size &size);

} // namespace modelc
