#ifndef MODELC_HOST_PICTURES_H
#define MODELC_HOST_PICTURES_H

#include "host/Decoders/Decoders.h"

#include <string_view>

namespace modelc::host {

std::optional<ImageFile> identifyImage(std::string_view contents);

/// The image in the size, type and order of axes that the input has. Channels are grey, RGB or
/// RGBA. Floats run from 0 to 1, and integers over their whole range.
Tensor fitImage(const std::string &path, const Image &image, const modelc_tensor_info &input);

} // namespace modelc::host

#endif // MODELC_HOST_PICTURES_H
