#pragma once

#include "compiler/Builder/InputShapes.h"

namespace modelc {

/// Builds the ONNX model in `file`. External data is looked for beside `path`. A Refusal lists
/// every node that cannot be built. `keep`, unless it is empty, replaces the model's outputs.
void importOnnx(Builder &builder, const Bytes &file, const std::string &path,
                const InputOverrides &overrides, const std::vector<std::string> &keep);

} // namespace modelc
