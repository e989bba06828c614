// A prototxt's inputs and layers, the same whichever version of the format it has.
#pragma once

#include "compiler/Builder/Interface/InputShapes.h"
#include "compiler/Import/Caffe/Prototxt.h"

namespace modelc::caffe {

struct LayerInfo {
  const Field *text;
  std::string name, type;
  std::vector<std::string> bottoms, tops;

  /// Starts a problem with the layer's name.
  std::string describe(std::string_view problem) const;
};

struct Network {
  /// `root` must outlive it. Layers that only training has are left out.
  explicit Network(const Field &root);

  std::vector<DeclaredInput> inputs;
  std::vector<LayerInfo> layers;
};

/// Why a type has no handler, and what to do.
std::string explainMissing(const std::string &type);

} // namespace modelc::caffe
