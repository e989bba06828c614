#pragma once

#include "compiler/Builder/Interface/InputShapes.h"

namespace modelc {

bool looksLikeTFLite(std::string_view content);

/// As `importModel`. With a `signature`, inputs and outputs have the names that it gives them.
/// Without one, the main graph is built, under the names of its tensors.
void importTFLite(Builder &builder, const Bytes &file, const std::string &signature,
                  const InputOverrides &overrides, const std::vector<std::string> &keep);

} // namespace modelc
