// From a model's files, of any format, to the Builder.
#pragma once

#include "compiler/Builder/Interface/InputShapes.h"

namespace modelc {

struct ModelSource {
  /// ONNX's external data is looked for beside it.
  std::string path;
  Bytes file;
  /// The weights that go with a Caffe prototxt.
  std::optional<Bytes> caffemodel;
  /// The TFLite signature to build. Empty for the main graph.
  std::string signature;
};

/// Tells the format by the content. A Refusal lists every node that cannot be built. `keep`, unless
/// it is empty, replaces the model's outputs. Returns the paths of the other files that the model
/// names.
std::set<std::string> importModel(Builder &builder, const ModelSource &source,
                                  const InputOverrides &overrides,
                                  const std::vector<std::string> &keep);

} // namespace modelc
