#include "LibraryCodecs.h"

#include "host/Errors.h"

#include <png.h>
#include <turbojpeg.h>
#include <zlib.h>

#include <memory>

namespace modelc::host {
namespace {

/// A false size in a header must not exhaust memory.
constexpr size_t kMaxPixels = size_t{1} << 27;

bool inflateAll(std::string_view stored, std::span<std::byte> target) {
  // zlib takes no null target, even for no bytes.
  Bytef none = 0;
  z_stream stream = {.next_in = reinterpret_cast<Bytef *>(const_cast<char *>(stored.data())),
                     .avail_in = static_cast<uInt>(stored.size()),
                     .next_out = target.empty() ? &none : reinterpret_cast<Bytef *>(target.data()),
                     .avail_out = static_cast<uInt>(target.size())};
  // A negative window size means that the stream has no header.
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
    return false;
  bool isWhole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  inflateEnd(&stream);
  return isWhole;
}

Picture allocate(size_t width, size_t height) {
  if (width * height == 0 || width * height > kMaxPixels)
    throw Refusal("it has no pixels, or too many");
  return {width, height, std::vector<uint8_t>(width * height * 4)};
}

Picture decodePng(std::string_view contents) {
  png_image image{.version = PNG_IMAGE_VERSION};
  std::unique_ptr<png_image, decltype(&png_image_free)> owner(&image, png_image_free);
  if (!png_image_begin_read_from_memory(&image, contents.data(), contents.size()))
    throw Refusal(image.message);
  image.format = PNG_FORMAT_RGBA;
  // Otherwise 16-bit samples would count as linear, and be brightened.
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  Picture picture = allocate(image.width, image.height);
  if (!png_image_finish_read(&image, nullptr, picture.samples.data(), 0, nullptr))
    throw Refusal(image.message);
  return picture;
}

Picture decodeJpeg(std::string_view contents) {
  std::unique_ptr<void, decltype(&tjDestroy)> decoder(tjInitDecompress(), tjDestroy);
  auto require = [&](int status) {
    if (status != 0)
      throw Refusal(tjGetErrorStr2(decoder.get()));
  };
  const auto *bytes = reinterpret_cast<const unsigned char *>(contents.data());
  int width = 0, height = 0, sampling = 0, colours = 0;
  require(tjDecompressHeader3(decoder.get(), bytes, contents.size(), &width, &height, &sampling,
                              &colours));
  Picture picture = allocate(width, height);
  require(tjDecompress2(decoder.get(), bytes, contents.size(), picture.samples.data(), width, 0,
                        height, TJPF_RGBA, TJFLAG_LIMITSCANS));
  return picture;
}

Picture decodePicture(std::string_view contents) {
  return contents.substr(1).starts_with("PNG") ? decodePng(contents) : decodeJpeg(contents);
}

} // namespace

Codecs getLibraryCodecs() { return {inflateAll, decodePicture}; }

} // namespace modelc::host
