// The file formats that libraries decode. A build with the compiler links those libraries. A build
// without, as for a phone, needs none, and takes Standalone.cpp for the other files here.
//
// Each function throws a Refusal that names `path`.

#ifndef MODELC_HOST_DECODERS_H
#define MODELC_HOST_DECODERS_H

#include "host/Tensor.h"

#include <string_view>

namespace modelc::host {

/// Rows from the top, of pixels of red, green, blue and alpha, each from 0 to `kFullLevel`.
struct Image {
  static constexpr uint16_t kFullLevel = UINT16_MAX;

  size_t width = 0, height = 0;
  std::vector<uint16_t> samples;
};

enum class ImageFile : uint8_t { Png, Jpeg, Bmp };

/// Turns it upright, as its EXIF data says.
Image decodeImage(const std::string &path, std::string_view contents, ImageFile format);

/// The .npy files of a zip archive. Each tensor has its file's name.
std::vector<Tensor> decodeZip(const std::string &path, std::string_view contents);

/// A serialised onnx.TensorProto, as in ONNX's test data.
Tensor decodeTensorProto(const std::string &path, std::string_view contents);

} // namespace modelc::host

#endif // MODELC_HOST_DECODERS_H
