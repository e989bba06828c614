#pragma once

#include "compiler/Builder/Interface/InputShapes.h"

namespace modelc {

/// Builds the ONNX model in `file`. External data is looked for beside `path`. A Refusal lists
/// every node that cannot be built. `keep`, unless it is empty, replaces the model's outputs.
/// Returns the paths of the external data.
std::set<std::string> importOnnx(Builder &builder, const Bytes &file, const std::string &path,
                                 const InputOverrides &overrides,
                                 const std::vector<std::string> &keep);

} // namespace modelc
