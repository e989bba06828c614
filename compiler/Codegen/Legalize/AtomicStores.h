#pragma once

#include "llvm/ADT/StringRef.h"

namespace modelc {

/// On a `kernel.store` of a word, unit attributes: it clears or sets bits there, atomically.
constexpr llvm::StringLiteral kAtomicAndAttribute = "atomic_and", kAtomicOrAttribute = "atomic_or";

} // namespace modelc
