// The ways to tile a dispatch on its target.
#pragma once

#include "compiler/Target/TileTables.h"
#include "dialects/Graph/Graph.h"

namespace modelc {

struct TilingCandidate {
  graph::AxesAttr axes;
  graph::TilingAttr tiling;
  /// An estimate of the relative speed.
  double rating;
  /// Where in the family's tables it comes from.
  const TileRow *row;
};

/// Every row of the family's table that the dispatch can take and the target can run, best first.
/// `withVariants` adds other unrollings, bands and workgroups of each. A tiling that the dispatch
/// already has is ignored. A routine has no candidates.
std::vector<TilingCandidate> rankTilings(graph::DispatchOp dispatch, bool withVariants = false);

/// The tilings for small sizes that a tiled dispatch should have, as `graph::VariantAttr`s. A large
/// matmul that may have just one row gets one, because decoding spends all its time there.
llvm::SmallVector<mlir::Attribute> findVariants(graph::DispatchOp dispatch);

/// The row as a tiling, before it is adapted to any dispatch.
graph::TilingAttr createTiling(const TileRow &row, graph::Generator generator,
                               base::TargetAttr target);

} // namespace modelc
