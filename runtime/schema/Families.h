// Which family of tile tables a device belongs to.

#ifndef MODELC_SCHEMA_FAMILIES_H
#define MODELC_SCHEMA_FAMILIES_H

#include <cstdint>
#include <string_view>

namespace modelc::format {

inline std::string_view findFamily(uint32_t vendor, std::string_view name, bool isSoftware) {
  // `starts_with` would need the C++ library, for an exception that it never throws.
  auto isNamed = [&](std::string_view start) { return name.rfind(start, 0) == 0; };
  if (isSoftware)
    return isNamed("llvmpipe") ? "cpu" : "portable";
  switch (vendor) {
  case 0x10DE:
    return "nvidia";
  case 0x1002:
    return "amd";
  case 0x8086:
    return "intel";
  case 0x106B:
    return "apple";
  case 0x13B5:
    return "mali";
  case 0x5143:
    return "adreno";
  case 0x144D:
    return "xclipse";
  case 0x1010:
    return "powervr";
  case 0x14E4:
    return "videocore";
  default:
    // Mesa's driver for Apple's GPUs reports Mesa as the vendor.
    return isNamed("Apple ") ? "apple" : "portable";
  }
}

} // namespace modelc::format

#endif // MODELC_SCHEMA_FAMILIES_H
