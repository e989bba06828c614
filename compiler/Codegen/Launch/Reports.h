// What a launch tells the runtime's time slicing, and people, about its dispatch.
#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// Roughly the instructions of a whole run.
Size estimateCost(graph::DispatchOp dispatch);

/// The source `nodes` and the `tiling`.
mlir::DictionaryAttr createReport(graph::DispatchOp dispatch, graph::TilingAttr tiling);

} // namespace modelc
