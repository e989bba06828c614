#pragma once

#include "compiler/Builder/Interface/InputShapes.h"

namespace modelc {

/// A model of sound may need hundreds of samples before it can do anything, so that a default range
/// serves few inputs. Each default is doubled until the least size that the graph can take lies in
/// its first quarter. A model that computes a length from one sequence, as speech is made from
/// phonemes, gets four times the default for that sequence. False if none changes.
bool widenDefaults(const GraphState &graph, InputOverrides &overrides);

} // namespace modelc
