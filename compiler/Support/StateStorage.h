#pragma once

#include "llvm/ADT/StringRef.h"

namespace modelc {

/// In the dictionary of a `graph.state`, a unit attribute: the argument is a tensor of f32, but its
/// memory holds f16. The Builder sets it on a float16 state that grows, and ChooseTypes on a
/// float32 one that may be rounded.
constexpr llvm::StringLiteral kStoredAsHalves = "halves";

/// The same kind of key. Runs of this entry only read the state, or only write all of it.
constexpr llvm::StringLiteral kStateIsKept = "kept", kStateIsReplaced = "replaced";
/// Other entries use it too, so no pass may change how it is stored.
constexpr llvm::StringLiteral kStateIsShared = "shared";

} // namespace modelc
