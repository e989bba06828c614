// Inputs and outputs that kernels access texel by texel, in a buffer or in the app's image.
#pragma once

#include "compiler/Builder/Interface/ImageOptions.h"
#include "compiler/Builder/Interface/Ports.h"

namespace modelc {

/// Whether the image is to be a plain tensor of elements instead, which only the first release's
/// formats can. Its tuning files name the dispatches that this gives. Refuses an image that is too
/// large to be either.
bool needsPlainPort(Builder &builder, const std::string &name, const ImageOptions &options,
                    const Size &height, const Size &width);

/// Gives float32 [height, width, channels], with a colour in the order red, green, blue.
Tensor addTexelInput(Builder &builder, const std::string &name, const ImageOptions &options,
                     const Size &height, const Size &width);

/// `places` has the row, the column and the channel of each of the float32 `values`. In a colour,
/// one channel stands for all three, and a missing alpha is opaque.
void addTexelOutput(const std::string &name, const ImageOptions &options, const Size &height,
                    const Size &width, const Tensor &values, const Indices &places);

} // namespace modelc
