#ifndef MODELC_HOST_PICTURES_H
#define MODELC_HOST_PICTURES_H

#include "host/Tensor.h"

#include <string_view>

namespace modelc::host {

bool isPicture(std::string_view contents);

/// A PNG or JPEG file in the size, type and order of axes that the input has. Channels are grey,
/// RGB or RGBA. Floats run from 0 to 1, and bytes over their whole range.
Tensor parsePicture(const std::string &path, std::string_view contents,
                    const modelc_tensor_info &input);

} // namespace modelc::host

#endif // MODELC_HOST_PICTURES_H
