// Lists of attributes as constant vectors.
#pragma once

#include "compiler/Builder/Core/Builder.h"

namespace modelc::onnx_import {

template <typename Stored>
Tensor makeList(Builder &builder, ElementType type, const std::vector<Stored> &values) {
  std::string bytes(reinterpret_cast<const char *>(values.data()), values.size() * sizeof(Stored));
  return builder.constant(type, {std::ssize(values)}, Bytes::own(std::move(bytes)));
}

inline Tensor makeList(Builder &builder, const std::vector<int64_t> &values) {
  return makeList(builder, ElementType::Int64, values);
}

inline Tensor makeList(Builder &builder, const std::vector<double> &values) {
  return makeList(builder, ElementType::Float32, std::vector<float>(values.begin(), values.end()));
}

} // namespace modelc::onnx_import
