// A symbol's room is the value that a session has laid its memory out for. It is a symbol too, of
// the same range, and never below the symbol's own value.
#pragma once

#include "dialects/Base/Shape.h"

namespace modelc {

/// The room of a room is itself.
Size getRoom(const Atom &symbol);
/// The symbol that this one is the room of.
std::optional<Size> getRoomOwner(const Atom &symbol);

using SymbolBound = std::function<Size(const Atom &)>;

/// A formula that is never below `size` while each symbol is at most what `bound` gives for it. It
/// rises with those bounds, and at their maxima it is the maximum of `size`.
Size boundFromAbove(const Size &size, const SymbolBound &bound);

/// The value with every symbol at its maximum.
int64_t evaluateAtMaxima(const Size &size);

} // namespace modelc
