// Operations that look sequential, written as a few parallel passes.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

/// 0, 1, 2... along `axis` of `shape`, as int32.
Tensor countAlong(Builder &builder, const Shape &shape, int64_t axis);

/// Element `i` along the axis is the sum or the product of elements 0 to `i`.
Tensor accumulate(Reduction kind, const Tensor &x, int64_t axis);
/// `exclusive` leaves out element `i` itself, and `backward` starts from the end.
Tensor accumulate(Reduction kind, const Tensor &x, int64_t axis, bool exclusive, bool backward);

/// The int32 positions where a bool vector is true. How many is a new size.
Tensor findTrue(const Tensor &mask);

/// Integers in the same order as the values. NaN is the largest.
Tensor toSortKeys(const Tensor &x);

/// The int32 positions of the `count` largest or smallest along the last axis, in order. Of equal
/// values, the earlier comes first. The cost is linear in the axis.
Tensor findTop(const Tensor &x, const Size &count, bool largest);

/// The same for the largest int32 keys that are not excluded, and whether each place has found one.
/// No key may be the lowest integer.
std::pair<Tensor, Tensor> findTopExcept(const Tensor &keys, const Tensor &isExcluded,
                                        const Size &count);

/// `table` is [rows, columns]. Row `rows[i]`, which must exist, becomes row `i` of `updates`. Where
/// a row is named twice, the later update wins.
Tensor replaceRows(const Tensor &table, const Tensor &rows, const Tensor &updates);

/// Greedy non-maximum suppression, as `graph.suppress` describes it: for each list the int32
/// positions of at most `limit` boxes, and then -1.
Tensor suppressOverlaps(const Tensor &keys, const Tensor &edges, const Tensor &threshold,
                        const Tensor &limit);

} // namespace modelc
