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

/// One entry of a bundle, before it is imported.
struct EntrySource {
  std::string name;
  /// What messages call it, or empty if it is the only one.
  std::string label;
  /// May be called several times. Returns the paths of the files that it has read.
  std::function<std::set<std::string>(Builder &, const InputOverrides &)> import;
};

/// All that a bundle is made from.
struct BundleSource {
  std::vector<EntrySource> entries;
  /// What its hash covers.
  std::vector<Bytes> files;
  /// Set for a bundle that generates tokens.
  std::optional<std::vector<int32_t>> endTokens;
  std::vector<std::string> notes;
};

/// Tells the format by the content. A Refusal lists every node that cannot be built. `keep`, unless
/// it is empty, replaces the model's outputs. Returns the paths of the other files that the model
/// names.
std::set<std::string> importModel(Builder &builder, const ModelSource &source,
                                  const InputOverrides &overrides,
                                  const std::vector<std::string> &keep);

} // namespace modelc
