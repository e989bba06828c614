// Which of the app's images can stand for a tensor. Texels are copied as they are.

#ifndef MODELC_RUNTIME_IMAGES_H
#define MODELC_RUNTIME_IMAGES_H

#include "bundle/Bundle.h"
#include "vulkan/Functions.h"

#include <array>

namespace modelc::runtime {

/// A tensor of rank `n` has the last `n` of these extents.
using ImageShape = std::array<int64_t, 4>;

/// Checks an image's format, layout and extent against the tensor, and gives its shape.
Status checkImage(const Bundle &bundle, const modelc_vulkan_image &image,
                  const modelc_tensor_info &expected, bool isOutput, ImageShape &shape);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_IMAGES_H
