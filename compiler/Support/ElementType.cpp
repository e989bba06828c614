#include "compiler/Support/ElementType.h"

#include <array>

namespace modelc {
namespace {

struct Description {
  std::string_view name;
  int bits;
};

// In the order of the enum.
constexpr auto kTypes = std::to_array<Description>({{"float32", 32},
                                                    {"float16", 16},
                                                    {"bfloat16", 16},
                                                    {"float64", 64},
                                                    {"bool", 8},
                                                    {"int8", 8},
                                                    {"int16", 16},
                                                    {"int32", 32},
                                                    {"int64", 64},
                                                    {"uint8", 8},
                                                    {"uint16", 16},
                                                    {"uint32", 32},
                                                    {"uint64", 64},
                                                    {"float8_e4m3fn", 8},
                                                    {"float8_e4m3fnuz", 8},
                                                    {"float8_e5m2", 8},
                                                    {"float8_e5m2fnuz", 8},
                                                    {"float8_e8m0fnu", 8},
                                                    {"float4_e2m1fn", 4},
                                                    {"int4", 4},
                                                    {"uint4", 4},
                                                    {"int2", 2},
                                                    {"uint2", 2}});

} // namespace

std::string_view getName(ElementType type) { return kTypes[static_cast<size_t>(type)].name; }

std::optional<ElementType> parseElementType(std::string_view name) {
  for (size_t i = 0; i < kTypes.size(); ++i)
    if (kTypes[i].name == name)
      return static_cast<ElementType>(i);
  return std::nullopt;
}

int getBitWidth(ElementType type) { return kTypes[static_cast<size_t>(type)].bits; }
bool isFloat(ElementType type) { return getName(type).find("float") != std::string_view::npos; }
bool isSignedInteger(ElementType type) { return getName(type).starts_with("int"); }

} // namespace modelc
