#include "host/Files/Pictures.h"

#include "Float16.h"
#include "host/Console/CommandLine.h"
#include "host/Console/Report.h"
#include "host/Errors.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace modelc::host {

namespace {

using Colour = std::array<double, 4>;

/// The pixels along one axis that make up a new one: a triangle, widened when shrinking.
std::vector<std::pair<size_t, double>> listTaps(size_t place, size_t from, size_t to) {
  double scale = static_cast<double>(from) / static_cast<double>(to), reach = std::max(scale, 1.0);
  double centre = (static_cast<double>(place) + 0.5) * scale, total = 0;
  std::vector<std::pair<size_t, double>> taps;
  for (auto at = static_cast<size_t>(std::max(centre - reach, 0.0));
       at < from && static_cast<double>(at) < centre + reach; ++at) {
    taps.emplace_back(at,
                      std::max(1 - std::abs(static_cast<double>(at) + 0.5 - centre) / reach, 0.0));
    total += taps.back().second;
  }
  for (auto &tap : taps)
    tap.second /= total;
  return taps;
}

std::vector<Colour> resize(const Image &image, size_t width, size_t height) {
  std::vector<Colour> pixels(width * height);
  for (size_t x = 0; x < width; ++x) {
    auto columns = listTaps(x, image.width, width);
    for (size_t y = 0; y < height; ++y)
      for (auto [row, down] : listTaps(y, image.height, height))
        for (auto [column, across] : columns)
          for (size_t part = 0; part < 4; ++part)
            pixels[y * width + x][part] +=
                down * across * image.samples[(row * image.width + column) * 4 + part];
  }
  return pixels;
}

void store(Tensor &tensor, size_t index, double share) {
  auto put = [&](auto element) {
    std::memcpy(&tensor.data[index * sizeof(element)], &element, sizeof(element));
  };
  if (tensor.type == MODELC_TYPE_FLOAT32)
    put(static_cast<float>(share));
  else if (tensor.type == MODELC_TYPE_FLOAT16)
    put(narrowToHalf(static_cast<float>(share)));
  else if (tensor.type == MODELC_TYPE_UINT16)
    put(static_cast<uint16_t>(std::lround(share * UINT16_MAX)));
  else
    put(static_cast<uint8_t>(std::lround(share * UINT8_MAX) -
                             (tensor.type == MODELC_TYPE_INT8 ? 128 : 0)));
}

} // namespace

std::optional<ImageFile> identifyImage(std::string_view contents) {
  if (contents.starts_with("\x89PNG"))
    return ImageFile::Png;
  if (contents.starts_with("\xFF\xD8\xFF"))
    return ImageFile::Jpeg;
  return contents.starts_with("BM") ? std::optional(ImageFile::Bmp) : std::nullopt;
}

Tensor fitImage(const std::string &path, const Image &image, const modelc_tensor_info &input) {
  Tensor tensor{
      .name = input.name, .type = input.type, .shape = {input.shape, input.shape + input.rank}};
  auto isChannels = [](int64_t extent) { return extent == 1 || extent == 3 || extent == 4; };
  size_t rank = input.rank;
  bool isLast = rank > 2 && isChannels(tensor.shape[rank - 1]);
  bool isFirst = rank > 2 && !isLast && isChannels(tensor.shape[rank - 3]);
  size_t batchAxes = rank - (isLast || isFirst ? 3 : 2);
  constexpr std::array kTypes = {MODELC_TYPE_FLOAT32, MODELC_TYPE_FLOAT16, MODELC_TYPE_UINT8,
                                 MODELC_TYPE_INT8, MODELC_TYPE_UINT16};
  if (rank < 2 || batchAxes > 1 || (batchAxes == 1 && tensor.shape[0] > 1) ||
      std::ranges::count(kTypes, input.type) == 0)
    throw Refusal(concat(path, ": input '", input.name, "' is ", modelc_type_name(input.type), " ",
                         formatShape(tensor.shape), ", which is not one picture"));

  std::fill_n(tensor.shape.begin(), batchAxes, 1);
  auto settle = [&](size_t axis, size_t own) {
    tensor.shape[axis] = tensor.shape[axis] < 0 ? static_cast<int64_t>(own) : tensor.shape[axis];
    return static_cast<size_t>(tensor.shape[axis]);
  };
  size_t height = settle(batchAxes + isFirst, image.height);
  size_t width = settle(batchAxes + isFirst + 1, image.width);
  size_t channels = isLast ? tensor.shape.back() : isFirst ? tensor.shape[batchAxes] : 1;
  if (width != image.width || height != image.height)
    reportNote(concat(path, " is resized from ", image.width, "x", image.height, " to ", width, "x",
                      height));

  std::vector<Colour> pixels = resize(image, width, height);
  tensor.data.resize(pixels.size() * channels * modelc_type_size(tensor.type));
  for (size_t place = 0; place < pixels.size(); ++place) {
    const Colour &colour = pixels[place];
    double grey = 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2];
    for (size_t channel = 0; channel < channels; ++channel)
      store(tensor, isLast ? place * channels + channel : channel * pixels.size() + place,
            (channels == 1 ? grey : colour[channel]) / Image::kFullLevel);
  }
  return tensor;
}

} // namespace modelc::host
