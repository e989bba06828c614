#pragma once

#include "llvm/ADT/StringRef.h"

namespace modelc {

/// On a `kernel.shared` that matrices of i8 are loaded from. Their lines may be shorter than a
/// vector of four words, so it becomes an array of words. Drivers join its aligned stores again.
constexpr llvm::StringLiteral kWordArrayAttribute = "word_array";

} // namespace modelc
