// The size of a modelc_tensor, and its shape in a message.

#ifndef MODELC_RUNTIME_TENSORS_H
#define MODELC_RUNTIME_TENSORS_H

#include "ElementTypes.h"
#include "support/Error.h"

#include <optional>
#include <span>

namespace modelc::runtime {

using format::describeType;

static_assert(format::kElementTypes.size() == MODELC_TYPE_UINT2 + 1, "add the type to modelc.h");

inline uint64_t multiplySaturating(uint64_t lhs, uint64_t rhs) {
  return rhs != 0 && lhs > UINT64_MAX / rhs ? UINT64_MAX : lhs * rhs;
}

/// Gives nothing for a negative size, or for more than `limit` bytes.
inline std::optional<uint64_t> byteSize(const modelc_tensor &tensor, uint64_t limit) {
  uint64_t bytes = describeType(tensor.type).size();
  for (int64_t size : std::span(tensor.shape, tensor.rank)) {
    if (size < 0)
      return std::nullopt;
    bytes = multiplySaturating(bytes, size);
  }
  if (bytes == UINT64_MAX || bytes > limit)
    return std::nullopt;
  return bytes;
}

/// Continues the current error message with a shape, such as "[2, 3]".
inline void appendShape(const modelc_tensor &tensor) {
  appendToError("[");
  for (uint32_t axis = 0; axis < tensor.rank; ++axis)
    appendToError("%s%" PRId64, axis == 0 ? "" : ", ", tensor.shape[axis]);
  appendToError("]");
}

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_TENSORS_H
