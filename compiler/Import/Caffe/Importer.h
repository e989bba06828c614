#pragma once

#include "compiler/Builder/Interface/InputShapes.h"

namespace modelc {

/// Whether it is text that starts as protobuf's text format does.
bool looksLikePrototxt(std::string_view content);
bool looksLikeCaffemodel(std::string_view content);

/// As `importModel`. A network with no weights needs no `caffemodel`.
void importCaffe(Builder &builder, const Bytes &prototxt, const std::optional<Bytes> &caffemodel,
                 const InputOverrides &overrides, const std::vector<std::string> &keep);

} // namespace modelc
