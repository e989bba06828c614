// The weights of a Caffe network, by the name of their layer.
#pragma once

#include "compiler/Support/Bytes.h"

#include <cstdint>
#include <map>
#include <vector>

namespace modelc::caffe {

struct Blob {
  std::vector<int64_t> shape;
  /// As float32.
  Bytes values;
};

/// Layers that have no blob are left out. Several may have one name.
using Caffemodel = std::map<std::string, std::vector<std::vector<Blob>>>;

Caffemodel readCaffemodel(std::string_view content);

} // namespace modelc::caffe
