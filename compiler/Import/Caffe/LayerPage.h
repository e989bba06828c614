#pragma once

#include <string>

namespace modelc::caffe {

/// The text of docs/reference/caffe-layers.md.
std::string writeLayerPage();

} // namespace modelc::caffe
