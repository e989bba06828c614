#include "host/Tensor.h"

#include "ElementTypes.h"

#include <algorithm>

namespace modelc::host {

Tensor copyOf(const modelc_tensor &tensor) {
  const auto *bytes = static_cast<const std::byte *>(tensor.data);
  return {tensor.name,
          tensor.type,
          {tensor.shape, tensor.shape + tensor.rank},
          {bytes, bytes + byteSize(tensor.type, shapeOf(tensor)).value_or(0)}};
}

std::vector<modelc_tensor> viewsOf(const std::vector<Tensor> &tensors) {
  std::vector<modelc_tensor> views(tensors.size());
  std::ranges::transform(tensors, views.begin(), &Tensor::view);
  return views;
}

std::optional<size_t> byteSize(modelc_type type, std::span<const int64_t> shape) {
  auto bytes = static_cast<ptrdiff_t>(modelc_type_size(type));
  for (int64_t size : shape) {
    if (size < 0 || (bytes != 0 && size > PTRDIFF_MAX / bytes))
      return std::nullopt;
    bytes = static_cast<ptrdiff_t>(bytes * size);
  }
  return bytes;
}

size_t countElements(const modelc_tensor &tensor) {
  return byteSize(MODELC_TYPE_UINT8, shapeOf(tensor)).value_or(0);
}

bool isFloat(modelc_type type) {
  return format::describeType(type).kind == format::ElementType::Float;
}

} // namespace modelc::host
