// The names by which a tuning file knows dispatches. Files outlive compilers, so the text that is
// hashed must not change when the IR's own spelling does.
#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// A hash of the target and of all that the dispatch's kernel depends on, except its tiling. It
/// holds no name and no weight, so equal layers of any model share it.
std::string getTuningKey(graph::DispatchOp dispatch);

/// Other keys that the first release may have given the dispatch. There a fused loop had one
/// result, a vector of words, which each reader took apart.
std::vector<std::string> getEarlierTuningKeys(graph::DispatchOp dispatch);

/// The node that a tuning file names beside the key.
llvm::StringRef getTunedNode(graph::DispatchOp dispatch);

} // namespace modelc
