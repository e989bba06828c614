// Reads the elements of a dense tensor, and compares them as a bundle's self-check does.

#ifndef MODELC_SCHEMA_ELEMENTS_H
#define MODELC_SCHEMA_ELEMENTS_H

#include "ElementTypes.h"
#include "Float16.h"
#include "bundle_generated.h"

#include <bit>
#include <cstring>

namespace modelc::format {

static_assert(kElementTypes.size() == static_cast<size_t>(schema::ElementType::MAX) + 1);

/// Calls `visit` with an element as a float, a double, an int64_t or a uint64_t, which holds it
/// exactly. A float of 8 bits or fewer comes as its bits.
template <typename Visit>
auto visitElement(uint32_t type, const void *elements, size_t index, const Visit &visit) {
  ElementType described = describeType(type);
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const std::byte *>(elements) + index * described.size(),
              described.size());
  if (described.kind == ElementType::Signed) {
    int unused = 64 - described.bits;
    return visit(static_cast<int64_t>(bits << unused) >> unused);
  }
  switch (static_cast<schema::ElementType>(type)) {
  case schema::ElementType::Float32:
    return visit(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  case schema::ElementType::Float16:
    return visit(widenHalf(static_cast<uint16_t>(bits)));
  case schema::ElementType::BFloat16:
    return visit(std::bit_cast<float>(static_cast<uint32_t>(bits << 16)));
  case schema::ElementType::Float64:
    return visit(std::bit_cast<double>(bits));
  default:
    return visit(bits);
  }
}

inline double readElement(uint32_t type, const void *elements, size_t index) {
  return visitElement(type, elements, index,
                      [](auto element) { return static_cast<double>(element); });
}

/// Zero for equal infinities and for two NaNs. Otherwise infinite if either is not finite.
inline double measureDifference(double actual, double expected) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected)))
    return 0;
  double difference = std::abs(actual - expected);
  return std::isnan(difference) ? INFINITY : difference;
}

/// The index of the first element that is off by more than `allowed`.
inline std::optional<size_t> findMismatch(uint32_t type, const void *actual, const void *expected,
                                          size_t count, double allowed) {
  for (size_t index = 0; index < count; ++index)
    if (!(measureDifference(readElement(type, actual, index), readElement(type, expected, index)) <=
          allowed))
      return index;
  return std::nullopt;
}

} // namespace modelc::format

#endif // MODELC_SCHEMA_ELEMENTS_H
