// The formats of images that hold whole pixels, as --image names them.
#pragma once

#include "compiler/Support/ElementType.h"

#include <algorithm>
#include <string_view>

namespace modelc {

/// A colour's channels run from 0 to this in every format.
constexpr double kWhite = 255;

/// On a port that holds texels, the name of its format. Until kernels are generated, its tensor
/// holds their channels as f32, and `kTexelPlaces` maps its indices to a row, a column and a
/// channel. An image in `kTexelSlot`, if there is one, can take the port's place.
constexpr std::string_view kTexelFormat = "texels", kTexelPlaces = "places", kTexelSlot = "slot";
/// On such a port, a unit attribute: the model takes the image at its own size.
constexpr std::string_view kTexelsAreFrame = "frame";

struct TexelFormat {
  enum Encoding : uint8_t { Bytes, TenBits, ElevenBitFloats, Halves, Floats };

  std::string_view name;
  uint32_t vulkanFormat;
  Encoding encoding;
  /// Three or more are a colour. Fewer are data, which is taken as it is.
  int64_t channels;
  /// Whether blue comes first in memory.
  bool isReversed = false;

  bool isColour() const { return channels >= 3; }
  int64_t countWords() const {
    return encoding == Floats ? channels : encoding == Halves ? channels / 2 : 1;
  }
  /// The app sees a texel as `countElements` of these.
  ElementType getElementType() const {
    using enum ElementType;
    return encoding == Bytes    ? UInt8
           : encoding == Halves ? Float16
           : encoding == Floats ? Float32
                                : UInt32;
  }
  int64_t countElements() const { return getElementType() == ElementType::UInt32 ? 1 : channels; }
};

inline constexpr TexelFormat kTexelFormats[] = {
    {"rgba8", 37, TexelFormat::Bytes, 4},
    {"bgra8", 44, TexelFormat::Bytes, 4, /*isReversed=*/true},
    {"rgb10a2", 64, TexelFormat::TenBits, 4},
    {"bgr10a2", 58, TexelFormat::TenBits, 4, /*isReversed=*/true},
    {"r11g11b10f", 122, TexelFormat::ElevenBitFloats, 3},
    {"rgba16f", 97, TexelFormat::Halves, 4},
    {"rgba32f", 109, TexelFormat::Floats, 4},
    {"rg16f", 83, TexelFormat::Halves, 2},
    {"rg32f", 103, TexelFormat::Floats, 2},
    {"r32f", 100, TexelFormat::Floats, 1}};

/// Null if there is none of that name.
inline const TexelFormat *findTexelFormat(std::string_view name) {
  const TexelFormat *found = std::ranges::find(kTexelFormats, name, &TexelFormat::name);
  return found == std::end(kTexelFormats) ? nullptr : found;
}

} // namespace modelc
