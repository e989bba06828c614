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

std::vector<modelc_tensor> viewsOf(const std::vector<Tensor> &tensors);

inline std::span<const int64_t> shapeOf(const modelc_tensor &tensor) {
  return {tensor.shape, tensor.rank};
}

/// Gives nothing for a negative size, or for more bytes than a process can address.
std::optional<size_t> byteSize(modelc_type type, std::span<const int64_t> shape);

/// The same on every call: floats spread over [0.5, 1), and ones for the other types, which suit
/// masks, divisors and nearly all indices.
Tensor generateTensor(std::string name, modelc_type type, std::vector<int64_t> shape);

std::vector<double> toNumbers(const modelc_tensor &tensor);

bool isFloat(modelc_type type);

/// The largest difference, as a share of the largest finite value expected. Infinite if the types
/// or shapes differ, or the values that are not finite.
double measureError(const modelc_tensor &actual, const modelc_tensor &expected);

/// Floats may be off by `tolerance` times the largest finite one expected. All else must be equal.
bool isClose(const modelc_tensor &actual, const modelc_tensor &expected, double tolerance);

/// Its type, shape, range, mean and first values.
std::string summarize(const modelc_tensor &tensor);

} // namespace modelc::host

#endif // MODELC_HOST_TENSOR_H
