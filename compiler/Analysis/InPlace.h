// When a dispatch may write its result over a tensor that is still being read.
#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// Whether each element that the dispatch stores needs, of this input, only the one at the same
/// offset. With `inDomain`, a scatter's elements count as lying where its values do.
bool readsOwnElements(graph::DispatchOp dispatch, unsigned input, bool inDomain = false);

/// The same for any number of results, and for the element at `offset`, which is a formula of the
/// indices of the dispatch's domain.
bool readsOnlyAt(graph::DispatchOp dispatch, unsigned input, const Size &offset);

/// Moves the writer behind the other readers of `old`, if its own readers allow that.
void moveBehindReaders(mlir::Value old, graph::DispatchOp writer);

/// The uses of `old` that would see the writer's result, if that took its place.
llvm::SmallVector<mlir::OpOperand *> findEndangeredReads(mlir::Value old, graph::DispatchOp writer);

} // namespace modelc
