// Two threads must not write one word, so a tensor of f16 or of bytes needs a tiling in which each
// thread stores whole words.
#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// A box in a dispatch's domain.
struct Box {
  Shape start, shape;
};

/// The symbols of a kernel that runs in strips: where a strip starts, in granules, and its
/// length, in steps.
constexpr llvm::StringLiteral kStripStart = "strip#start", kStripLength = "strip#length";

/// What the length of each of the dispatch's strips is a multiple of.
int64_t getStripStep(graph::DispatchOp dispatch);

/// What one launch computes of `domain`: all of it, or any one of the dispatch's strips.
Box getLaunchBox(graph::DispatchOp dispatch, const Shape &domain);

/// Whether, within `box`, each four neighbouring registers of a thread go to four neighbouring
/// elements of the result, from an offset that is a multiple of four.
bool storesInFours(graph::DispatchOp dispatch, unsigned result, graph::TilingAttr tiling,
                   const Box &box);

/// Whether the target can store this type only four elements at a time.
bool needsFours(mlir::Type storage, base::TargetAttr target);

} // namespace modelc
