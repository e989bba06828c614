// Inverse trigonometric and hyperbolic functions. Vulkan lets a driver's own be far off, so these
// are built from primitives that keep their relative accuracy near zero.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

Tensor asin(const Tensor &x);
Tensor acos(const Tensor &x);
Tensor atan(const Tensor &x);
Tensor sinh(const Tensor &x);
Tensor cosh(const Tensor &x);
Tensor asinh(const Tensor &x);
Tensor acosh(const Tensor &x);
Tensor atanh(const Tensor &x);

} // namespace modelc
