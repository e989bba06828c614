// Sorting in linear time, and the searches that sorted keys allow.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

/// The int32 positions that put the last axis of int32 or int64 `keys` in rising order. Equal keys
/// keep their order.
Tensor findOrder(const Tensor &keys);
/// The same, but quicker, for int32 keys from 0 to `most`.
Tensor findOrderUpTo(const Tensor &keys, int64_t most);

/// All are int32 vectors.
struct DistinctRows {
  /// For each distinct row: where it first occurs, and how often. How many there are is a new size.
  Tensor firsts, counts;
  /// For each row, which of the distinct rows it is.
  Tensor inverse;
};
/// The distinct rows of a matrix, in rising order or else in the order of their first occurrence.
DistinctRows findDistinctRows(const Tensor &rows, bool sorted);

/// For each element of `x`: the last int32 position in the vector `rising` that is not above it, or
/// 0.
Tensor bisect(const Tensor &rising, const Tensor &x);

/// For each element of `x`: 1 + the last position in the constant vector `keys` that equals it, or
/// 0, as int32. NaN equals NaN.
Tensor lookUp(const Tensor &keys, const Tensor &x);

} // namespace modelc
