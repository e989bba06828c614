#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// A text that is equal for dispatches that do the same to any inputs, as equal layers do. The
/// `ignored` attributes of the dispatch are left out.
std::string printStructure(graph::DispatchOp dispatch,
                           llvm::ArrayRef<llvm::StringRef> ignored = {});

} // namespace modelc
