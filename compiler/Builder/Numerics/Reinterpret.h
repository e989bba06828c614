#pragma once

#include "compiler/Builder/Core/Builder.h"

namespace modelc {

/// The elements of `type` that have the same bits in a file as those of `x`.
Tensor reinterpret(const Tensor &x, ElementType type);

} // namespace modelc
