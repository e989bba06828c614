// Products and selections that skip zeros.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

/// Compressed sparse rows: row `i` has the entries from `offsets[i]` up to `offsets[i + 1]`.
struct SparseRows {
  /// Takes vectors of any integer type. Null values stand for ones.
  SparseRows(const Tensor &offsets, const Tensor &indices, const Tensor &values = {});

  Tensor offsets, indices, values;
  Size rows;
};

/// The rows times `table`, which is [depth, columns]. An entry that is out of range fails the run.
Tensor multiplySparse(const SparseRows &rows, const Tensor &table);

/// `x` [..., depth] times `table` [depth, columns], reading only the rows where `x` is not zero.
Tensor multiplySkippingZeros(const Tensor &x, const Tensor &table);

/// Bools [rows, columns], true where there is an entry. Indices outside the columns are ignored.
Tensor markEntries(const SparseRows &rows, const Size &columns);

} // namespace modelc
