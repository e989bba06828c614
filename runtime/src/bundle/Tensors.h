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

/// Gives nothing for a negative size, or for more than `limit` bytes.
inline std::optional<uint64_t> byteSize(const modelc_tensor &tensor, uint64_t limit) {
  uint64_t bytes = describeType(tensor.type).size();
  bool isEmpty = false;
  bool overflows = false;
  for (int64_t size : std::span(tensor.shape, tensor.rank)) {
    if (size < 0)
      return std::nullopt;
    isEmpty |= size == 0;
    overflows |= __builtin_mul_overflow(bytes, static_cast<uint64_t>(size), &bytes);
  }
  if (!isEmpty && (overflows || bytes > limit))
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
