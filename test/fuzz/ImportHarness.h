// What the fuzzers of all importers check.
#pragma once

#include "compiler/Builder/Core/Builder.h"

namespace modelc::fuzz {

/// Runs an importer on a file. It must build valid IR or throw a Refusal; anything else aborts.
void checkImport(std::string_view file,
                 const std::function<void(Builder &, const Bytes &)> &import);

} // namespace modelc::fuzz
