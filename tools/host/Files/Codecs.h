// Decoders that need libraries. `modelc` brings them, and `modelc-run` stays small without.

#ifndef MODELC_HOST_CODECS_H
#define MODELC_HOST_CODECS_H

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace modelc::host {

/// Rows from the top, of pixels of red, green, blue and alpha.
struct Picture {
  size_t width = 0, height = 0;
  std::vector<uint8_t> samples;
};

struct Codecs {
  /// Fills `target` from a deflate stream with no header. False if it does not fit exactly.
  bool (*inflate)(std::string_view stream, std::span<std::byte> target) = nullptr;
  /// For PNG and JPEG. Throws a Refusal with the cause.
  Picture (*decodePicture)(std::string_view contents) = nullptr;
};

inline Codecs codecs;

inline constexpr std::string_view kWithoutCodecs =
    "\n  note: `modelc` reads it, and `modelc-run` takes .npy files or numpy.savez's";

} // namespace modelc::host

#endif // MODELC_HOST_CODECS_H
