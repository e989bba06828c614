// The ways to tile a dispatch on its target.
#pragma once

#include "compiler/Transforms/Tiling/Rating.h"

namespace modelc {

/// Every row of the family's table that the dispatch can take and the target can run, best first.
/// `withVariants` adds other unrollings, bands and workgroups of each. A tiling that the dispatch
/// already has is ignored. Of the routines, only attention has candidates.
std::vector<TilingCandidate> rankTilings(graph::DispatchOp dispatch, bool withVariants = false);

/// The tilings for small sizes that a tiled dispatch should have, as `graph::VariantAttr`s. They
/// are for one row, for a few and for some dozens, wherever the tiling for more would be much
/// slower.
llvm::SmallVector<mlir::Attribute> findVariants(graph::DispatchOp dispatch,
                                                const TilingCandidate &chosen);

/// The row as a tiling, before it is adapted to any dispatch.
graph::TilingAttr createTiling(const TileRow &row, graph::Generator generator,
                               base::TargetAttr target);

} // namespace modelc
