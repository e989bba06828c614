// From an exported language model to the entries of a bundle that generates tokens.
#pragma once

#include "compiler/Import/Import.h"

namespace modelc {

/// `context` is the most tokens of a prompt and its answer together, or zero for a default.
BundleSource openGenerator(const std::string &folder, int64_t context);

} // namespace modelc
