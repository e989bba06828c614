#include "compiler/Support/ElementType.h"

#include "ElementTypes.h"

namespace modelc {

static_assert(format::kElementTypes.size() == static_cast<size_t>(ElementType::UInt2) + 1,
              "the enum has the rows of the table, in their order");

static format::ElementType describe(ElementType type) {
  return format::describeType(static_cast<uint32_t>(type));
}

std::string_view getName(ElementType type) { return describe(type).name; }

std::optional<ElementType> parseElementType(std::string_view name) {
  for (size_t i = 0; i < format::kElementTypes.size(); ++i)
    if (format::kElementTypes[i].name == name)
      return static_cast<ElementType>(i);
  return std::nullopt;
}

int getBitWidth(ElementType type) { return describe(type).bits; }
bool isFloat(ElementType type) { return describe(type).kind == format::ElementType::Float; }
bool isSignedInteger(ElementType type) {
  return describe(type).kind == format::ElementType::Signed;
}

} // namespace modelc
