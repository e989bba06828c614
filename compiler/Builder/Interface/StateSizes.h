// What a symbolic axis of a state means: a length that grows, or a size such as the batch, which
// exporters often leave without the name that it has in the inputs.
#pragma once

#include "compiler/Builder/Interface/States.h"

namespace modelc {

/// Judges an import in which the `guessed` sizes were taken to grow. Nothing if that was right.
/// `fed` has the extents of the model's other inputs. The sizes in `seen` are other entries' to
/// judge.
std::optional<StateSizes> reviseStateSizes(const std::vector<State> &states,
                                           const std::set<std::string> &guessed, const Shape &fed,
                                           std::set<std::string> seen);

} // namespace modelc
