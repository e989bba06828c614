#include "run/Images.h"

#include "vulkan/CommandList.h"

#include <cstring>
#include <string_view>

namespace modelc::runtime {

namespace {

struct ImageFormat {
  VkFormat format;
  uint8_t type;
  uint8_t channels;
  bool isBgra;
  const char *name;
};

#define MODELC_FORMAT(name, type, channels)                                                        \
  ImageFormat { VK_FORMAT_##name, MODELC_TYPE_##type, channels, #name[0] == 'B', #name }

constexpr std::array kImageFormats = {
    MODELC_FORMAT(R8_UNORM, UINT8, 1),
    MODELC_FORMAT(R8G8_UNORM, UINT8, 2),
    MODELC_FORMAT(R8G8B8A8_UNORM, UINT8, 4),
    MODELC_FORMAT(R8G8B8A8_SRGB, UINT8, 4),
    MODELC_FORMAT(R8G8B8A8_UINT, UINT8, 4),
    MODELC_FORMAT(B8G8R8A8_UNORM, UINT8, 4),
    MODELC_FORMAT(B8G8R8A8_SRGB, UINT8, 4),
    MODELC_FORMAT(R16_SFLOAT, FLOAT16, 1),
    MODELC_FORMAT(R16G16_SFLOAT, FLOAT16, 2),
    MODELC_FORMAT(R16G16B16A16_SFLOAT, FLOAT16, 4),
    MODELC_FORMAT(R32_SFLOAT, FLOAT32, 1),
    MODELC_FORMAT(R32G32_SFLOAT, FLOAT32, 2),
    MODELC_FORMAT(R32G32B32A32_SFLOAT, FLOAT32, 4),
    MODELC_FORMAT(D32_SFLOAT, FLOAT32, 1),
    MODELC_FORMAT(D32_SFLOAT_S8_UINT, FLOAT32, 1),
};

/// The bundle keeps a picture's order of channels only in the flags that it was compiled with.
bool isCompiledAsBgra(const Bundle &bundle, const char *name) {
  constexpr std::string_view kFlag = "--image ", kFormat = "=bgra8";
  size_t length = std::strlen(name);
  const char *next = bundle.schedule().provenance()->flags()->c_str();
  while ((next = std::strstr(next, kFlag.data()))) {
    next += kFlag.size();
    if (std::strncmp(next, name, length) == 0 &&
        std::strncmp(next + length, kFormat.data(), kFormat.size()) == 0)
      return true;
  }
  return false;
}

/// Zero if the tensor ends with its height and width, as [H, W] and [1, 1, H, W] do.
int64_t findChannelsAtEnd(const modelc_tensor_info &tensor) {
  if (tensor.rank == 2 ||
      (tensor.shape[tensor.rank - 3] == 1 &&
       (tensor.shape[tensor.rank - 1] < 0 || tensor.shape[tensor.rank - 1] > 4)))
    return 0;
  return tensor.shape[tensor.rank - 1];
}

} // namespace

Status checkImage(const Bundle &bundle, const modelc_vulkan_image &image,
                  const modelc_tensor_info &expected, bool isOutput, ImageShape &shape) {
  auto refuse = [&](const char *cause) {
    return fail(MODELC_INVALID_ARGUMENT, "%s '%s' of %s cannot be this image: %s",
                isOutput ? "output" : "input", expected.name, bundle.name(), cause);
  };
  constexpr const char *kNoImage = "an image is a tensor [height, width, channels] of uint8, "
                                   "float16 or float32, with 1, 2 or 4 channels";
  if (expected.rank < 2 || expected.rank > 4)
    return refuse(kNoImage);
  // A symbolic last axis of [H, W, C] may be any format's.
  int64_t channels = findChannelsAtEnd(expected);
  auto suits = [&](const ImageFormat &known) {
    return known.type == expected.type &&
           (channels < 0 || known.channels == std::max<int64_t>(channels, 1)) &&
           !(isOutput && isDepthFormat(known.format)) &&
           (!known.isBgra || isCompiledAsBgra(bundle, expected.name));
  };
  const ImageFormat *found = nullptr;
  for (const ImageFormat &known : kImageFormats)
    found = known.format == image.format && suits(known) ? &known : found;
  if (!found) {
    refuse(kNoImage);
    bool isFirst = true;
    for (const ImageFormat &known : kImageFormats) {
      if (!suits(known))
        continue;
      if (isFirst)
        refuse("it needs the format ");
      appendToError("%s%s", std::exchange(isFirst, false) ? "" : " or ", known.name);
    }
    if (image.format >= VK_FORMAT_B8G8R8A8_UNORM && image.format <= VK_FORMAT_B8G8R8A8_SRGB)
      appendToError("\n  note: B8G8R8A8_UNORM and _SRGB need a bundle with --image NAME=bgra8");
    return MODELC_INVALID_ARGUMENT;
  }
  if (image.layout != VK_IMAGE_LAYOUT_GENERAL &&
      image.layout !=
          (isOutput ? VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL : VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL))
    return refuse("its layout does not allow the copy");
  if (image.extent.width == 0 || image.extent.height == 0)
    return refuse("its extent is empty");
  shape = channels == 0 ? ImageShape{1, 1, image.extent.height, image.extent.width}
                        : ImageShape{1, image.extent.height, image.extent.width, found->channels};
  return MODELC_OK;
}

} // namespace modelc::runtime
