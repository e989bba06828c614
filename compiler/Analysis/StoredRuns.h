// Two threads must not write one word, so a tensor of f16 or of bytes needs a tiling in which each
// thread stores whole words.
#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// A box in a dispatch's domain.
struct Box {
  Shape start, shape;
};

/// Whether, within `box`, each four neighbouring registers of a thread go to four neighbouring
/// elements of the result, from an offset that is a multiple of four.
bool storesInFours(graph::DispatchOp dispatch, unsigned result, graph::TilingAttr tiling,
                   const Box &box);

/// Whether the target can store this type only four elements at a time.
bool needsFours(mlir::Type storage, base::TargetAttr target);

} // namespace modelc
