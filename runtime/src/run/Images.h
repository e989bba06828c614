// Which of the app's images can stand for a tensor.

#ifndef MODELC_RUNTIME_IMAGES_H
#define MODELC_RUNTIME_IMAGES_H

#include "model/Model.h"

#include <array>

namespace modelc::runtime {

/// A tensor of rank `n` has the last `n` of these extents.
using ImageShape = std::array<int64_t, 4>;

/// One of the app's images, as a run is to use it.
struct GivenImage : modelc_vulkan_image {
  /// Zero if the run has none for this image. Its name is not kept.
  modelc_vulkan_subimage part;
  ImageShape shape;

  [[nodiscard]] bool isSrgb() const;
};

/// Finds the image that `given` has, if any, and checks it against the tensor of the bundle.
Status matchImage(const Model &model, const modelc_vulkan_run &run,
                  const modelc_vulkan_tensor &given, bool isOutput, uint32_t tensor,
                  GivenImage &image);

/// Checks that each of the run's subimages belongs to one of its images.
Status checkSubimages(const modelc_vulkan_run &run);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_IMAGES_H
