// Names and sizes of element types. modelc_type and the schema number them alike.

#ifndef MODELC_RUNTIME_ELEMENTTYPES_H
#define MODELC_RUNTIME_ELEMENTTYPES_H

#include "support/Error.h"

#include <array>
#include <optional>
#include <span>

namespace modelc::runtime {

struct ElementType {
  const char *name;
  size_t size;
};

/// Gives a null name and a zero size for an unknown type.
inline ElementType describeType(modelc_type type) {
  static constexpr std::array<ElementType, 23> kTypes = {{
      {"float32", 4},
      {"float16", 2},
      {"bfloat16", 2},
      {"float64", 8},
      {"bool", 1},
      {"int8", 1},
      {"int16", 2},
      {"int32", 4},
      {"int64", 8},
      {"uint8", 1},
      {"uint16", 2},
      {"uint32", 4},
      {"uint64", 8},
      {"float8_e4m3fn", 1},
      {"float8_e4m3fnuz", 1},
      {"float8_e5m2", 1},
      {"float8_e5m2fnuz", 1},
      {"float8_e8m0fnu", 1},
      {"float4_e2m1fn", 1},
      {"int4", 1},
      {"uint4", 1},
      {"int2", 1},
      {"uint2", 1},
  }};
  return type < kTypes.size() ? kTypes[type] : ElementType{nullptr, 0};
}

/// Gives nothing for a negative size, or for more than `limit` bytes.
inline std::optional<uint64_t> byteSize(const modelc_tensor &tensor, uint64_t limit) {
  uint64_t bytes = describeType(tensor.type).size;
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

#endif // MODELC_RUNTIME_ELEMENTTYPES_H
