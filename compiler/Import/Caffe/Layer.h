// One layer, as its handler sees it, and the table of handlers.
#pragma once

#include "compiler/Builder/Ops/Indexing.h"
#include "compiler/Builder/Ops/Layers.h"
#include "compiler/Import/Caffe/Caffemodel.h"
#include "compiler/Import/Caffe/Prototxt.h"
#include "compiler/Import/Results.h"

namespace modelc::caffe {

struct Layer {
  const Tensor &operator[](size_t bottom) const;
  /// The parameters of its kind, such as "convolution_param".
  const Field &get(std::string_view parameters) const { return text.getMessage(parameters); }
  /// The next of the layer's blobs, which must have this shape but for axes of 1 at either end.
  Tensor takeBlob(const Shape &shape, const char *role);

  Builder &builder;
  const Field &text;
  std::vector<Tensor> bottoms;
  size_t tops = 0;
  /// Null where there is no caffemodel.
  const std::vector<Blob> *blobs = nullptr;
  size_t blobsTaken = 0;
};

/// By the layer's type.
using Handlers = std::map<std::string, std::function<Results(Layer &)>>;

const Handlers &getAllHandlers();

Handlers getDetectionHandlers();
Handlers getElementwiseHandlers();
Handlers getNormalizationHandlers();
Handlers getShapeHandlers();
Handlers getWindowHandlers();

/// Gives `x` the axes of `whole` from `axis` on, so that it broadcasts to it.
Tensor placeAt(const Tensor &x, const Tensor &whole, int64_t axis);
/// The extents of the axes in [first, end).
Shape getExtents(const Tensor &x, int64_t first, int64_t end);

} // namespace modelc::caffe
