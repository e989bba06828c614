// Which elements of its inputs a part of a dispatch reads.
#pragma once

#include "compiler/Analysis/AccessPatterns.h"

namespace modelc {

/// The reads that the element at the domain's own indices needs. Each reduction loop, and each
/// position that comes from data, is one more index. Padding counts as the nearest element.
std::vector<Access> findAllAccesses(graph::DispatchOp dispatch);

/// The ranges that symbols and indices are known to have in some part of a dispatch.
class Ranges {
public:
  /// Keeps to the runs in which `extent` is above `index`. Gives the symbol that this narrows, or
  /// null.
  const Atom *requireAbove(const Size &extent, int64_t index);
  void set(const Atom &leaf, Interval range);
  Interval get(const Atom &leaf) const;
  Interval bound(const Size &size) const;

private:
  std::vector<std::pair<const Atom *, Interval>> narrowed;
};

/// The rows of one input that a dispatch reads, for each granule of one axis of its domain.
struct Footprint {
  /// The axis of the input.
  int64_t axis;
  /// The first row that this granule or any later one reads, and the end of the rows that it or any
  /// earlier one does, at any sizes.
  std::vector<int64_t> firsts, ends;
};

/// Nothing unless the accesses move along `inputAxis` as the domain's `axis` rises, and stay close.
std::optional<Footprint> findFootprint(llvm::ArrayRef<Access> accesses, mlir::BlockArgument input,
                                       int64_t inputAxis, const Shape &domain, int64_t axis,
                                       int64_t granule);

} // namespace modelc
