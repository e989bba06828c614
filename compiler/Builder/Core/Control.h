// Branches, loops, and sizes that depend on data.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

using Tensors = std::vector<Tensor>;

/// The one element of `value` as a size. Unless it is known, it is read back from the device into a
/// new symbol, and a value outside [0, most] fails the run.
Size readSize(const Tensor &value, const std::string &name, int64_t most);
Size readSize(const Tensor &value, const std::string &name, Interval range);

/// The bound of a computed size that has no natural one: the user's --dim, or a default and a note.
int64_t getUserBound(Builder &builder, const std::string &name,
                     std::optional<int64_t> fallback = {});

/// Builds only the side that is taken if the condition is known. The sides may differ in extents,
/// and in rank only if sizes alone decide: then this graph serves the sizes of one side.
Tensors branch(const Tensor &condition, const std::function<Tensors()> &ifTrue,
               const std::function<Tensors()> &ifFalse);

struct Trip {
  Tensors carried;
  /// These are stacked along a new first axis.
  Tensors collected;
  /// Whether to go on. Null means yes.
  Tensor goOn;
};

struct Loop {
  /// The most trips, and whether to take the first. Either may be null.
  Tensor limit, start;
  Tensors initial;
  /// The trips to keep room for if something is collected and `limit` gives no bound.
  std::optional<int64_t> capacity;
};

/// `body` gets the int64 number of the trip and the carried tensors. A short loop is unrolled. Any
/// other runs on the device, where it can only append to a carried list.
Trip repeat(Builder &builder, const Loop &loop,
            const std::function<Trip(const Tensor &, const Tensors &)> &body);

/// A vector that has each value at its int32 offset. Offsets outside it are dropped, and the
/// elements that get no value are undefined. No two offsets within it may be equal.
Tensor scatter(const Tensor &values, const Tensor &offsets, const Size &extent);

/// For each number below `extent`, its last position in the int32 vector `offsets`, or -1.
Tensor findLastPositions(const Tensor &offsets, const Size &extent);

} // namespace modelc
