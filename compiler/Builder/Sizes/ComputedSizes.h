// Sizes from values that are not known at compile time.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

struct SizeLimits {
  int64_t least = 0;
  /// A bound that the graph gives, if it does. Otherwise --dim or a default gives one.
  std::optional<int64_t> most;
  /// How many elements the result can have for an unknown size of at most `bound`. The default
  /// keeps that moderate. Without this, the sizes are taken for a shape.
  std::function<double(double bound)> countElements;
};

/// The elements of a small integer tensor. One that is neither a number nor a formula of sizes
/// becomes a symbol, named after the node and `name`. The host computes it before the run if it
/// follows from sizes and small inputs, and otherwise it is read from the device. A value outside
/// the limits fails the run.
Shape computeSizes(const Tensor &values, const std::string &name, const SizeLimits &limits = {});

/// Those elements that are numbers or formulas of sizes. It adds no symbol.
std::vector<std::optional<Size>> findKnownSizes(const Tensor &values);

/// Whether the elements depend on no data, but only on the sizes of inputs.
bool followsFromSizes(const Tensor &values);

/// Whether every element is known to be 1, whatever the shape.
bool isAllOnes(const Tensor &values);

} // namespace modelc
