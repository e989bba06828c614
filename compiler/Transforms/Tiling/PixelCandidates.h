// The tiling of a dispatch with channel axes (Pixels.h).
#pragma once

#include "compiler/Transforms/Tiling/Rating.h"

namespace modelc {

std::vector<TilingCandidate> rankPixelTilings(graph::DispatchOp dispatch);

} // namespace modelc
