// Samples stay as the file has them, as in Pillow and OpenCV: no gamma or colour profile is
// applied.

#include "host/Console/Report.h"
#include "host/Decoders/Decoders.h"
#include "host/Errors.h"

#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <cstring>
#include <memory>

namespace modelc::host {
namespace {

/// A false size in a header must not exhaust memory.
constexpr int kMaxPixels = 1 << 27;

const unsigned char *bytesOf(std::string_view text) {
  return reinterpret_cast<const unsigned char *>(text.data());
}

Image allocate(size_t width, size_t height) {
  if (width * height == 0 || width * height > kMaxPixels)
    throw Refusal("it has no pixels, or too many");
  return {width, height, std::vector<uint16_t>(width * height * 4, Image::kFullLevel)};
}

/// From 1, which is upright, to 8. `exif` is a JPEG file, or the EXIF segment of one.
uint32_t readOrientation(std::string_view exif) {
  std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(bytesOf(exif), exif.size()), exif_data_unref);
  ExifEntry *entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  // libexif has made it a short, if a camera wrote it wider.
  if (!entry || entry->format != EXIF_FORMAT_SHORT || entry->size < sizeof(ExifShort))
    return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

Image turnUpright(Image stored, uint32_t orientation) {
  if (orientation < 2 || orientation > 8)
    return stored;
  bool transposes = orientation > 4;
  bool reversesColumns = orientation == 2 || orientation == 3 || orientation >= 7;
  bool reversesRows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image upright =
      transposes ? allocate(stored.height, stored.width) : allocate(stored.width, stored.height);
  for (size_t row = 0; row < stored.height; ++row)
    for (size_t column = 0; column < stored.width; ++column) {
      size_t x = reversesColumns ? stored.width - 1 - column : column;
      size_t y = reversesRows ? stored.height - 1 - row : row;
      std::copy_n(
          &stored.samples[(row * stored.width + column) * 4], 4,
          &upright.samples[(transposes ? x * upright.width + y : y * upright.width + x) * 4]);
    }
  return upright;
}

/// libpng's simplified API would convert gamma, and has no EXIF data.
class PngReader {
public:
  explicit PngReader(std::string_view contents) : unread(contents) {}
  PngReader(const PngReader &) = delete;
  PngReader &operator=(const PngReader &) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  Image read() {
    if (setjmp(png_jmpbuf(png)))
      throw Refusal(problem);
    png_set_read_fn(png, &unread, take);
    png_read_info(png, info);
    image = allocate(png_get_image_width(png, info), png_get_image_height(png, info));
    png_set_expand_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, Image::kFullLevel, PNG_FILLER_AFTER);
    png_set_swap(png);
    for (int passes = png_set_interlace_handling(png); passes > 0; --passes)
      for (size_t row = 0; row < image.height; ++row)
        png_read_row(png, reinterpret_cast<png_bytep>(&image.samples[row * image.width * 4]),
                     nullptr);
    // EXIF data may follow the pixels.
    png_read_end(png, info);
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png, info, &size, &exif);
    std::string segment = std::string("Exif\0\0", 6) + std::string(exif, exif + size);
    return turnUpright(std::move(image), readOrientation(segment));
  }

private:
  static void take(png_structp png, png_bytep target, size_t count) {
    auto &unread = *static_cast<std::string_view *>(png_get_io_ptr(png));
    if (count > unread.size())
      png_error(png, "the file is truncated");
    std::memcpy(target, unread.data(), count);
    unread.remove_prefix(count);
  }

  static void fail(png_structp png, const char *message) {
    *static_cast<std::string *>(png_get_error_ptr(png)) = message;
    png_longjmp(png, 1);
  }

  std::string_view unread;
  /// Members, because a long jump skips the destructors of local variables.
  std::string problem;
  Image image;
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &problem, fail,
                                           [](png_structp, const char * /*warning*/) {});
  png_infop info = png_create_info_struct(png);
};

using TurboJpeg = std::unique_ptr<void, decltype(&tj3Destroy)>;

TurboJpeg openTurboJpeg() {
  TurboJpeg library(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  tj3Set(library.get(), TJPARAM_MAXPIXELS, kMaxPixels);
  tj3Set(library.get(), TJPARAM_SCANLIMIT, 500);
  return library;
}

void widenRgb(const unsigned char *rgb, Image &image) {
  for (size_t index = 0; index < image.width * image.height * 3; ++index)
    image.samples[index / 3 * 4 + index % 3] = rgb[index] * (Image::kFullLevel / UINT8_MAX);
}

Image decodeJpeg(std::string_view contents) {
  TurboJpeg library = openTurboJpeg();
  auto require = [&](int status) {
    if (status != 0)
      throw Refusal(tj3GetErrorStr(library.get()));
  };
  require(tj3DecompressHeader(library.get(), bytesOf(contents), contents.size()));
  Image image = allocate(std::max(tj3Get(library.get(), TJPARAM_JPEGWIDTH), 0),
                         std::max(tj3Get(library.get(), TJPARAM_JPEGHEIGHT), 0));
  std::vector<unsigned char> rgb(image.width * image.height * 3);
  require(
      tj3Decompress8(library.get(), bytesOf(contents), contents.size(), rgb.data(), 0, TJPF_RGB));
  widenRgb(rgb.data(), image);
  return turnUpright(std::move(image), readOrientation(contents));
}

Image decodeBmp(const std::string &path) {
  TurboJpeg library = openTurboJpeg();
  int width = 0, height = 0, format = TJPF_RGB;
  std::unique_ptr<unsigned char, decltype(&tj3Free)> rgb(
      tj3LoadImage8(library.get(), path.c_str(), &width, 1, &height, &format), tj3Free);
  if (!rgb)
    throw Refusal(concat(tj3GetErrorStr(nullptr),
                         "\n  note: a BMP must be of version 3 or older, uncompressed and "
                         "bottom-up, with 8, 24 or 32 bits; save others as PNG"));
  Image image = allocate(width, height);
  widenRgb(rgb.get(), image);
  return image;
}

} // namespace

Image decodeImage(const std::string &path, std::string_view contents, ImageFile format) {
  try {
    if (format == ImageFile::Png)
      return PngReader(contents).read();
    return format == ImageFile::Jpeg ? decodeJpeg(contents) : decodeBmp(path);
  } catch (const Refusal &refusal) {
    throw Refusal(concat(path, ": cannot decode the picture: ", refusal.what()));
  }
}

} // namespace modelc::host
