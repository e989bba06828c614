// Pictures as inputs and outputs: formulas between their bytes and the tensors that a model has.
// docs/guide/images.md describes the inputs that they add.
#pragma once

#include "compiler/Builder/Interface/InputShapes.h"

namespace modelc {

/// A Full HD picture fits, either way up.
constexpr Interval kDefaultPictureSide = {1, 1920};

/// The other inputs that an input picture brings, and its symbolic sizes.
std::vector<std::string> getImageParameterNames(const std::string &name,
                                                const ImageOptions &options);
std::vector<std::string> getImageSizeNames(const std::string &name, const ImageOptions &options);

/// Gives the model's tensor, of this type and shape. `ranges` may bound the picture's sizes.
Tensor addImageInput(Builder &builder, const std::string &name, ElementType type,
                     const Shape &shape, const ImageOptions &options,
                     const std::map<std::string, Interval> &ranges);

void addImageOutput(const std::string &name, const Tensor &value, const ImageOptions &options);

} // namespace modelc
