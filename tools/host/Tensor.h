#ifndef MODELC_HOST_TENSOR_H
#define MODELC_HOST_TENSOR_H

#include "modelc/modelc.h"

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace modelc::host {

/// A modelc_tensor that owns its contents.
struct Tensor {
  std::string name;
  modelc_type type = MODELC_TYPE_FLOAT32;
  std::vector<int64_t> shape;
  std::vector<std::byte> data;

  [[nodiscard]] modelc_tensor view() const {
    return {name.c_str(), type, static_cast<uint32_t>(shape.size()), shape.data(), data.data()};
  }
};

Tensor copyOf(const modelc_tensor &tensor);

std::vector<modelc_tensor> viewsOf(const std::vector<Tensor> &tensors);

inline std::span<const int64_t> shapeOf(const modelc_tensor &tensor) {
  return {tensor.shape, tensor.rank};
}

/// Gives nothing for a negative size, or for more bytes than a process can address.
std::optional<size_t> byteSize(modelc_type type, std::span<const int64_t> shape);

size_t countElements(const modelc_tensor &tensor);

bool isFloat(modelc_type type);

} // namespace modelc::host

#endif // MODELC_HOST_TENSOR_H
