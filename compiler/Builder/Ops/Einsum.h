#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

/// NumPy's `einsum`. Operands are contracted from left to right.
Tensor einsum(std::string_view equation, const std::vector<Tensor> &operands);

} // namespace modelc
