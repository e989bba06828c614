#pragma once

#include "compiler/Import/TFLite/ModelFile.h"

namespace modelc::tflite {

/// The row-major bytes of a tensor of which the file has only `values`.
Bytes makeDense(Builder &builder, const Sparsity &sparsity, const std::vector<int64_t> &shape,
                ElementType type, std::string_view values);

} // namespace modelc::tflite
