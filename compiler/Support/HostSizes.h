#pragma once

#include "llvm/ADT/StringRef.h"

namespace modelc {

/// On an entry's function, and later on its schedule: the sizes that the host computes before a
/// run, in order. Each is an array of the symbol and the nodes of its formula, the result last. A
/// node is a size, or three numbers: an operator of the bundle's schema and two earlier nodes. For
/// an input's element, those two are the input and the element.
constexpr llvm::StringLiteral kHostSizesAttribute = "graph.host_sizes";

} // namespace modelc
