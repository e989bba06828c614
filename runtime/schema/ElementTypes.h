// The table of element types. A type's number is its row, in each of the enums that name them:
// modelc_type, schema::ElementType and the compiler's ElementType.

#ifndef MODELC_SCHEMA_ELEMENTTYPES_H
#define MODELC_SCHEMA_ELEMENTTYPES_H

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace modelc::format {

struct ElementType {
  enum Kind : uint8_t { Float, Signed, Unsigned, Bool };

  /// As NumPy and ml_dtypes spell it.
  const char *name;
  /// In a model's file, where a bool has 8.
  uint8_t bits;
  Kind kind;
  /// In a .npy file. NumPy saves the types that ml_dtypes adds as raw bytes, 'V'.
  char numpyKind;
  /// The value of TensorProto.DataType.
  uint8_t onnxCode;

  /// Bytes in an input or an output, where no two elements share one.
  [[nodiscard]] constexpr size_t size() const { return (bits + 7U) / 8; }
};

inline constexpr auto kElementTypes = [] {
  using enum ElementType::Kind;
  return std::to_array<ElementType>({
      {.name = "float32", .bits = 32, .kind = Float, .numpyKind = 'f', .onnxCode = 1},
      {.name = "float16", .bits = 16, .kind = Float, .numpyKind = 'f', .onnxCode = 10},
      {.name = "bfloat16", .bits = 16, .kind = Float, .numpyKind = 'V', .onnxCode = 16},
      {.name = "float64", .bits = 64, .kind = Float, .numpyKind = 'f', .onnxCode = 11},
      {.name = "bool", .bits = 8, .kind = Bool, .numpyKind = 'b', .onnxCode = 9},
      {.name = "int8", .bits = 8, .kind = Signed, .numpyKind = 'i', .onnxCode = 3},
      {.name = "int16", .bits = 16, .kind = Signed, .numpyKind = 'i', .onnxCode = 5},
      {.name = "int32", .bits = 32, .kind = Signed, .numpyKind = 'i', .onnxCode = 6},
      {.name = "int64", .bits = 64, .kind = Signed, .numpyKind = 'i', .onnxCode = 7},
      {.name = "uint8", .bits = 8, .kind = Unsigned, .numpyKind = 'u', .onnxCode = 2},
      {.name = "uint16", .bits = 16, .kind = Unsigned, .numpyKind = 'u', .onnxCode = 4},
      {.name = "uint32", .bits = 32, .kind = Unsigned, .numpyKind = 'u', .onnxCode = 12},
      {.name = "uint64", .bits = 64, .kind = Unsigned, .numpyKind = 'u', .onnxCode = 13},
      {.name = "float8_e4m3fn", .bits = 8, .kind = Float, .numpyKind = 'V', .onnxCode = 17},
      {.name = "float8_e4m3fnuz", .bits = 8, .kind = Float, .numpyKind = 'V', .onnxCode = 18},
      {.name = "float8_e5m2", .bits = 8, .kind = Float, .numpyKind = 'V', .onnxCode = 19},
      {.name = "float8_e5m2fnuz", .bits = 8, .kind = Float, .numpyKind = 'V', .onnxCode = 20},
      {.name = "float8_e8m0fnu", .bits = 8, .kind = Float, .numpyKind = 'V', .onnxCode = 24},
      {.name = "float4_e2m1fn", .bits = 4, .kind = Float, .numpyKind = 'V', .onnxCode = 23},
      {.name = "int4", .bits = 4, .kind = Signed, .numpyKind = 'V', .onnxCode = 22},
      {.name = "uint4", .bits = 4, .kind = Unsigned, .numpyKind = 'V', .onnxCode = 21},
      {.name = "int2", .bits = 2, .kind = Signed, .numpyKind = 'V', .onnxCode = 26},
      {.name = "uint2", .bits = 2, .kind = Unsigned, .numpyKind = 'V', .onnxCode = 25},
  });
}();

/// Gives a null name and a zero size for a number that is no type.
constexpr ElementType describeType(uint32_t type) {
  return type < kElementTypes.size() ? kElementTypes[type] : ElementType{};
}

constexpr std::optional<uint32_t> findOnnxType(int64_t code) {
  for (uint32_t type = 0; type < kElementTypes.size(); ++type)
    if (kElementTypes[type].onnxCode == code)
      return type;
  return std::nullopt;
}

} // namespace modelc::format

#endif // MODELC_SCHEMA_ELEMENTTYPES_H
