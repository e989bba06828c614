// Reductions over rows that data groups together. None uses atomics, so every run gives the same
// bits.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

/// The scalar that a reduction of no element gives.
Tensor getNeutral(Reduction kind, const Tensor &x);
Tensor combinePair(Reduction kind, const Tensor &lhs, const Tensor &rhs);

/// Consecutive entries that form segments. All are int32 vectors.
struct Segments {
  /// For each entry, the first entry of its segment.
  Tensor starts;
  /// For each entry, its row of the values. Null means its own number.
  Tensor rows;
};
/// Row `i` of the result reduces the rows of the matrix `values` from the start of entry
/// `ends[i]`'s segment up to and including that entry. It is undefined where `ends[i]` is negative.
Tensor reduceSegments(Reduction kind, const Tensor &values, const Segments &segments,
                      const Tensor &ends);

/// Whether `combineWhere` is the quicker way to apply `count` updates to each of `elements`.
bool prefersScanning(const Size &elements, const Size &count);
/// Each element of `data` looks through the updates along their last axis, and takes those that
/// apply.
Tensor combineWhere(Reduction kind, const Tensor &data, const Tensor &applies,
                    const Tensor &updates);

/// `table` is [rows, columns]. Row `i` of `updates` is combined into row `rows[i]`, an int32, or
/// dropped if there is no such row.
Tensor combineRows(Reduction kind, const Tensor &table, const Tensor &rows, const Tensor &updates);

/// The axes along which `x` is known to repeat its elements, as a broadcast does.
Axes findRepeatingAxes(const Tensor &x);

} // namespace modelc
