// The element types that a user sees, whatever the model's format.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace modelc {

enum class ElementType : uint8_t {
  Float32,
  Float16,
  BFloat16,
  Float64,
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  Float8E8M0FNU,
  Float4E2M1FN,
  Int4,
  UInt4,
  Int2,
  UInt2,
};

/// Such as "float32".
std::string_view getName(ElementType type);
std::optional<ElementType> parseElementType(std::string_view name);
/// Bits in a model's file, where a bool has 8. An input or output has at least a byte for each.
int getBitWidth(ElementType type);
bool isFloat(ElementType type);
bool isSignedInteger(ElementType type);

} // namespace modelc
