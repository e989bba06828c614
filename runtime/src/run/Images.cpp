// A copy moves texels unchanged, so it needs a format with the tensor's own bytes. A view may have
// any format that a shader reads or writes as floats.
#include "run/Images.h"

#include "vulkan/CommandList.h"

#include <cstring>

namespace modelc::runtime {

namespace {

struct CopiedFormat {
  uint8_t format, type, extent;
  /// If not zero, the tensor's type does not say enough, and it must be compiled for this format.
  uint8_t compiledAs;
  std::array<char, 28> name;
};

#define MODELC_FORMAT(name, type, extent, compiledAs)                                              \
  CopiedFormat {                                                                                   \
    VK_FORMAT_##name, MODELC_TYPE_##type, extent, VK_FORMAT_##compiledAs, { #name }                \
  }

constexpr std::array kCopiedFormats = {
    MODELC_FORMAT(R8_UNORM, UINT8, 1, UNDEFINED),
    MODELC_FORMAT(R8G8_UNORM, UINT8, 2, UNDEFINED),
    MODELC_FORMAT(R8G8B8A8_UNORM, UINT8, 4, UNDEFINED),
    MODELC_FORMAT(R8G8B8A8_SRGB, UINT8, 4, UNDEFINED),
    MODELC_FORMAT(R8G8B8A8_UINT, UINT8, 4, UNDEFINED),
    MODELC_FORMAT(B8G8R8A8_UNORM, UINT8, 4, B8G8R8A8_UNORM),
    MODELC_FORMAT(B8G8R8A8_SRGB, UINT8, 4, B8G8R8A8_UNORM),
    MODELC_FORMAT(A2R10G10B10_UNORM_PACK32, UINT32, 1, A2R10G10B10_UNORM_PACK32),
    MODELC_FORMAT(A2B10G10R10_UNORM_PACK32, UINT32, 1, A2B10G10R10_UNORM_PACK32),
    MODELC_FORMAT(B10G11R11_UFLOAT_PACK32, UINT32, 1, B10G11R11_UFLOAT_PACK32),
    MODELC_FORMAT(R16_SFLOAT, FLOAT16, 1, UNDEFINED),
    MODELC_FORMAT(R16G16_SFLOAT, FLOAT16, 2, UNDEFINED),
    MODELC_FORMAT(R16G16B16A16_SFLOAT, FLOAT16, 4, UNDEFINED),
    MODELC_FORMAT(R32_SFLOAT, FLOAT32, 1, UNDEFINED),
    MODELC_FORMAT(R32G32_SFLOAT, FLOAT32, 2, UNDEFINED),
    MODELC_FORMAT(R32G32B32A32_SFLOAT, FLOAT32, 4, UNDEFINED),
    MODELC_FORMAT(D32_SFLOAT, FLOAT32, 1, UNDEFINED),
    MODELC_FORMAT(D32_SFLOAT_S8_UINT, FLOAT32, 1, UNDEFINED),
};

/// Vulkan numbers the formats of one layout in a row, from UNORM or UINT on.
struct FormatRow {
  uint8_t first, channels;
  /// The place of UINT in the row. SINT follows it.
  uint8_t integers;
};

constexpr uint8_t kNoIntegers = 9;
constexpr auto kFormatRows = std::to_array<FormatRow>({
    {VK_FORMAT_R4G4B4A4_UNORM_PACK16, 3, kNoIntegers},
    {VK_FORMAT_R8_UNORM, 1, 4},
    {VK_FORMAT_R8G8_UNORM, 2, 4},
    {VK_FORMAT_R8G8B8_UNORM, 0, 4},
    {VK_FORMAT_R8G8B8A8_UNORM, 3, 4},
    {VK_FORMAT_B8G8R8A8_UNORM, 3, 4},
    {VK_FORMAT_A8B8G8R8_UNORM_PACK32, 3, 4},
    {VK_FORMAT_A2R10G10B10_UNORM_PACK32, 3, 4},
    {VK_FORMAT_A2B10G10R10_UNORM_PACK32, 3, 4},
    {VK_FORMAT_R16_UNORM, 1, 4},
    {VK_FORMAT_R16G16_UNORM, 2, 4},
    {VK_FORMAT_R16G16B16_UNORM, 3, 4},
    {VK_FORMAT_R16G16B16A16_UNORM, 3, 4},
    {VK_FORMAT_R32_UINT, 1, 0},
    {VK_FORMAT_R32G32_UINT, 2, 0},
    {VK_FORMAT_R32G32B32_UINT, 3, 0},
    {VK_FORMAT_R32G32B32A32_UINT, 3, 0},
    {VK_FORMAT_R64_UINT, 0, 0},
    {VK_FORMAT_B10G11R11_UFLOAT_PACK32, 3, kNoIntegers},
    {VK_FORMAT_D16_UNORM, 1, kNoIntegers},
    {VK_FORMAT_S8_UINT, 0, 0},
    {VK_FORMAT_D16_UNORM_S8_UINT, 1, kNoIntegers},
    {VK_FORMAT_BC1_RGB_UNORM_BLOCK, 0, 0},
});

/// Alpha aside. Zero unless the format is uncompressed, and read as floats.
uint32_t countFloatChannels(uint32_t format) {
  uint32_t channels = 0;
  for (const FormatRow &row : kFormatRows)
    if (format >= row.first)
      channels = format - row.first - row.integers < 2 ? 0 : row.channels;
  return channels;
}

/// Zero if the tensor ends with its height and width, as [H, W] and [1, 1, H, W] do.
int64_t findExtentAtEnd(const modelc_tensor_info &tensor) {
  if (tensor.rank == 2 ||
      (tensor.shape[tensor.rank - 3] == 1 &&
       (tensor.shape[tensor.rank - 1] < 0 || tensor.shape[tensor.rank - 1] > 4)))
    return 0;
  return tensor.shape[tensor.rank - 1];
}

bool hasName(const modelc_vulkan_subimage &part, const char *name) {
  return part.name && name && std::strcmp(part.name, name) == 0;
}

/// Null if kernels can bind the view.
const char *findObstacleToView(const Model &model, const schema::Tensor &tensor,
                               const GivenImage &image, bool isOutput) {
  if (!tensor.image_slot())
    return "it has a view, but the tensor was not compiled with --image";
  if (!model.canBindImages(isOutput ? format::kOutputImages : 0))
    return "its view needs MODELC_FEATURE_IMAGE_WRITES";
  if (countFloatChannels(image.format) < std::max(countFloatChannels(tensor.image_format()), 1U))
    return "its view has too few channels, or a format of integers or blocks";
  if (image.isSrgb() && (isOutput || tensor.type() != schema::ElementType::UInt8))
    return "only an input of rgba8 or bgra8 can have an sRGB view";
  bool isReadOnly = image.layout == VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL ||
                    image.layout == VK_IMAGE_LAYOUT_DEPTH_STENCIL_READ_ONLY_OPTIMAL ||
                    image.layout == VK_IMAGE_LAYOUT_DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL ||
                    image.layout == VK_IMAGE_LAYOUT_DEPTH_READ_ONLY_OPTIMAL ||
                    image.layout == VK_IMAGE_LAYOUT_READ_ONLY_OPTIMAL;
  if (image.layout != VK_IMAGE_LAYOUT_GENERAL && (isOutput || !isReadOnly))
    return "its layout does not allow kernels to use its view";
  return nullptr;
}

} // namespace

bool GivenImage::isSrgb() const {
  return format >= VK_FORMAT_R8_SRGB && format <= VK_FORMAT_A8B8G8R8_SRGB_PACK32 &&
         (format - VK_FORMAT_R8_SRGB) % (VK_FORMAT_R8G8_SRGB - VK_FORMAT_R8_SRGB) == 0;
}

Status matchImage(const Model &model, const modelc_vulkan_run &run,
                  const modelc_vulkan_tensor &given, bool isOutput, uint32_t tensor,
                  GivenImage &image) {
  image = {given.image};
  if (!image.handle)
    return MODELC_OK;
  for (const modelc_vulkan_subimage &part : std::span(run.subimages, run.subimage_count))
    image.part = hasName(part, given.name) ? part : image.part;
  const Bundle &bundle = model.bundle();
  const modelc_tensor_info &expected = (isOutput ? bundle.outputs() : bundle.inputs())[tensor];
  const schema::Tensor &compiled =
      *(isOutput ? bundle.schedule().outputs() : bundle.schedule().inputs())->Get(tensor);
  auto refuse = [&](const char *cause) {
    return fail(MODELC_INVALID_ARGUMENT, "%s '%s' of %s cannot be this image: %s",
                isOutput ? "output" : "input", expected.name, bundle.name(), cause);
  };
  constexpr const char *kNoImage = "an image is a tensor [height, width, channels] of uint8, "
                                   "float16 or float32, with 1, 2 or 4 channels";
  if (expected.rank < 2 || expected.rank > 4)
    return refuse(kNoImage);
  if (image.extent.width == 0 || image.extent.height == 0)
    return refuse("its extent is empty");
  if (static_cast<uint32_t>(image.part.offset.x | image.part.offset.y) >= format::kImageOffsetEnd)
    return refuse("it has a huge or negative offset");
  // A symbolic last axis of [H, W, C] may be any format's.
  int64_t extent = findExtentAtEnd(expected);
  image.shape = extent == 0 ? ImageShape{1, 1, image.extent.height, image.extent.width}
                            : ImageShape{1, image.extent.height, image.extent.width, extent};
  if (image.part.view) {
    const char *obstacle = findObstacleToView(model, compiled, image, isOutput);
    return obstacle ? refuse(obstacle) : MODELC_OK;
  }

  auto suits = [&](const CopiedFormat &known) {
    return known.type == expected.type &&
           (extent < 0 || known.extent == std::max<int64_t>(extent, 1)) &&
           !(isOutput && isDepthFormat(static_cast<VkFormat>(known.format))) &&
           (known.compiledAs == 0 || known.compiledAs == compiled.image_format());
  };
  const CopiedFormat *found = nullptr;
  for (const CopiedFormat &known : kCopiedFormats)
    found = known.format == image.format && suits(known) ? &known : found;
  if (!found) {
    refuse(kNoImage);
    bool isFirst = true;
    for (const CopiedFormat &known : kCopiedFormats) {
      if (!suits(known))
        continue;
      if (isFirst)
        refuse("without a view, it needs the format ");
      appendToError("%s%s", std::exchange(isFirst, false) ? "" : " or ", known.name.data());
    }
    if (image.format >= VK_FORMAT_B8G8R8A8_UNORM && image.format <= VK_FORMAT_B8G8R8A8_SRGB)
      appendToError("\n  note: B8G8R8A8_UNORM and _SRGB need a bundle with --image NAME=bgra8");
    return MODELC_INVALID_ARGUMENT;
  }
  if (image.layout != VK_IMAGE_LAYOUT_GENERAL &&
      image.layout !=
          (isOutput ? VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL : VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL))
    return refuse("it has no view, and its layout does not allow the copy");
  if (extent < 0)
    image.shape[3] = found->extent;
  return MODELC_OK;
}

Status checkSubimages(const modelc_vulkan_run &run) {
  for (const modelc_vulkan_subimage &part : std::span(run.subimages, run.subimage_count)) {
    bool isFound = false;
    for (auto side :
         {std::span(run.inputs, run.input_count), std::span(run.outputs, run.output_count)})
      for (const modelc_vulkan_tensor &tensor : side)
        isFound |= tensor.image.handle && hasName(part, tensor.name);
    if (!isFound)
      return fail(MODELC_INVALID_ARGUMENT, "the subimage '%s' names no image of this run",
                  part.name ? part.name : "");
  }
  return MODELC_OK;
}

} // namespace modelc::runtime
