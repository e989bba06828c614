// On a kernel that accesses texels, and on its `spirv.module`: the schema's fields of those names.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace modelc {

constexpr llvm::StringLiteral kImagesAttribute = "kernel.images";
/// A string: the other kernel's name.
constexpr llvm::StringLiteral kReplacesAttribute = "kernel.replaces";

} // namespace modelc
