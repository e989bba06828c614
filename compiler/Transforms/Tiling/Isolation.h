#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// A model that is just this dispatch, with its own weights. Its other inputs become the model's.
/// Each symbolic size gets one more input, which is empty and only tells the size.
mlir::OwningOpRef<mlir::ModuleOp> isolateDispatch(graph::DispatchOp dispatch);

} // namespace modelc
