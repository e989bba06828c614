// The app's images as tensors, under synchronisation validation.

#include "Scene.h"

#include <numeric>

namespace modelc::test {

namespace {

using schema::BufferKind;
using schema::ElementType;

MODELC_DEVICE_SUITE(GuestImages);

/// Copies the pixels of an image of up to 8 x 8. No `channels` makes it [1, 1, height, width].
BundleBuilder imageModel(ElementType type, int64_t wordsPerPixel, int64_t channels = 4) {
  BundleBuilder m;
  Size height = m.symbol("height", 1, 8), width = m.symbol("width", 1, 8), one = m.constant(1);
  std::vector<Size> shape = {height, width, m.constant(channels)};
  if (channels == 0)
    shape = {one, one, height, width};
  uint32_t in = m.tensor(BufferKind::Input, "in", shape, 64 * wordsPerPixel, type);
  uint32_t out = m.tensor(BufferKind::Output, "out", shape, 64 * wordsPerPixel, type);
  Size words =
      m.binary(schema::Operator::Multiply, m.binary(schema::Operator::Multiply, height, width),
               m.constant(wordsPerPixel));
  m.setSteps({m.segment({{m.dispatch(copyKernel(), words, {in, out})}})});
  return m;
}

/// Words that are a valid depth, and two valid halves.
Ints texels(size_t count) {
  Ints words(count);
  std::iota(words.begin(), words.end(), 0x3C003C00);
  return words;
}

void upload(App &app, const modelc_vulkan_image &image, const Ints &words, uint32_t level = 0,
            uint32_t layer = 0) {
  AppBuffer buffer = app.buffer(kCopyUsage, words.size() * 4);
  buffer.write(words);
  app.run([&](VkCommandBuffer commands) { app.copy(commands, image, buffer, true, level, layer); });
}

Ints download(App &app, const modelc_vulkan_image &image, size_t count, uint32_t level = 0,
              uint32_t layer = 0) {
  AppBuffer buffer = app.buffer(kCopyUsage, count * 4);
  app.run(
      [&](VkCommandBuffer commands) { app.copy(commands, image, buffer, false, level, layer); });
  return buffer.read<int32_t>(count);
}

TEST_P(GuestImages, ReadsAndWritesImages) {
  for (bool isHalf : {false, true}) {
    Scene scene(imageModel(isHalf ? schema::ElementType::Float16 : schema::ElementType::UInt8,
                           isHalf ? 2 : 1));
    VkFormat format = isHalf ? VK_FORMAT_R16G16B16A16_SFLOAT : VK_FORMAT_R8G8B8A8_UNORM;
    modelc_vulkan_image in = scene.app.image(format, 5, 3), out = scene.app.image(format, 5, 3);
    Ints words(isHalf ? 30 : 15);
    std::iota(words.begin(), words.end(), 0x3C003C00);
    AppBuffer before = scene.app.buffer(kCopyUsage, 120), after = scene.app.buffer(kCopyUsage, 120);
    before.write(words);
    ASSERT_EQ(scene.begin({{.name = "in", .image = in}}, {{.name = "out", .image = out}}),
              MODELC_OK);
    // The app has no barrier of its own around the model.
    scene.app.run([&](VkCommandBuffer commands) {
      scene.app.copy(commands, in, before, /*intoImage=*/true);
      EXPECT_EQ(scene.record(commands), MODELC_OK);
      scene.app.copy(commands, out, after, /*intoImage=*/false);
    });
    ASSERT_EQ(scene.poll(), MODELC_OK);
    EXPECT_EQ(shapeOf(scene.results[0]), (Shape{3, 5, 4}));
    EXPECT_EQ(after.read<int32_t>(words.size()), words);

    out.extent = {3, 5};
    ASSERT_EQ(scene.begin({{.name = "in", .image = in}}, {{.name = "out", .image = out}}),
              MODELC_OK);
    scene.app.run([&](VkCommandBuffer commands) {
      EXPECT_TRUE(failedWith(scene.record(commands), MODELC_INVALID_ARGUMENT, "3 wide and 5 high"));
    });
    in.extent.width = 9;
    EXPECT_TRUE(
        failedWith(scene.begin({{.name = "in", .image = in}}), MODELC_INVALID_ARGUMENT, "width=9"));
    in.layout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    EXPECT_TRUE(
        failedWith(scene.begin({{.name = "in", .image = in}}), MODELC_INVALID_ARGUMENT, "layout"));
    in.format = VK_FORMAT_B8G8R8A8_UNORM;
    EXPECT_TRUE(failedWith(scene.begin({{.name = "in", .image = in}}), MODELC_INVALID_ARGUMENT,
                           "needs the format"));
  }
}

TEST_P(GuestImages, TakesBgraOnlyWhereTheBundleWasCompiledForIt) {
  BundleBuilder m = imageModel(ElementType::UInt8, 1);
  m.bundle.inputs[0]->image_format = VK_FORMAT_B8G8R8A8_UNORM;
  Scene scene(m);
  for (VkFormat format : {VK_FORMAT_B8G8R8A8_UNORM, VK_FORMAT_B8G8R8A8_SRGB}) {
    modelc_vulkan_image image = scene.app.image(format, 5, 3);
    upload(scene.app, image, texels(15));
    Tensors inputs = {{.name = "in", .image = image}};
    EXPECT_EQ(valuesOf<int32_t>(scene.guest.run(scene.frame.get(), runOf(inputs, {}))[0]),
              texels(15));
    EXPECT_TRUE(
        failedWith(scene.begin(inputs, {{.name = "out", .image = scene.app.image(format, 5, 3)}}),
                   MODELC_INVALID_ARGUMENT, "--image NAME=bgra8"));
  }
}

TEST_P(GuestImages, TakesMotionVectorsAndDepth) {
  struct Case {
    VkFormat format;
    ElementType type;
    int64_t channels, words;
    Shape shape;
  };
  for (const auto &[format, type, channels, words, shape] :
       {Case{VK_FORMAT_R16G16_SFLOAT, ElementType::Float16, 2, 1, {3, 4, 2}},
        Case{VK_FORMAT_R32_SFLOAT, ElementType::Float32, 1, 1, {3, 4, 1}},
        Case{VK_FORMAT_R32G32B32A32_SFLOAT, ElementType::Float32, 4, 4, {3, 4, 4}},
        Case{VK_FORMAT_D32_SFLOAT, ElementType::Float32, 0, 1, {1, 1, 3, 4}}}) {
    Scene scene(imageModel(type, words, channels));
    modelc_vulkan_image in = scene.app.image(format, 4, 3), out = scene.app.image(format, 4, 3);
    upload(scene.app, in, texels(12 * words));
    Tensors inputs = {{.name = "in", .image = in}};
    if (format == VK_FORMAT_D32_SFLOAT) {
      EXPECT_TRUE(failedWith(scene.begin(inputs, {{.name = "out", .image = out}}),
                             MODELC_INVALID_ARGUMENT, "R32_SFLOAT"));
      out = scene.app.image(VK_FORMAT_R32_SFLOAT, 4, 3);
    }
    EXPECT_EQ(shapeOf(scene.guest.run(scene.frame.get(),
                                      runOf(inputs, {{.name = "out", .image = out}}))[0]),
              shape);
    EXPECT_EQ(download(scene.app, out, 12 * words), texels(12 * words));
    inputs[0].image.format = VK_FORMAT_R32G32_SFLOAT;
    EXPECT_TRUE(failedWith(scene.begin(inputs), MODELC_INVALID_ARGUMENT, "needs the format"));
  }
}

TEST_P(GuestImages, StartAtAnOffsetOfALevelAndALayer) {
  Scene scene(imageModel(ElementType::UInt8, 1));
  modelc_vulkan_image in = scene.app.image(VK_FORMAT_R8G8B8A8_UNORM, 8, 6, 2, 3);
  modelc_vulkan_image out = scene.app.image(VK_FORMAT_R8G8B8A8_UNORM, 3, 3, 1, 2);
  in.extent = {4, 3};
  upload(scene.app, in, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, 1, 2);
  upload(scene.app, in, Ints(12, 50));
  upload(scene.app, out, Ints(9, -1), 0, 1);
  Tensors inputs = {{.name = "in", .image = in}}, outputs = {{.name = "out", .image = out}};
  inputs[0].image.extent = outputs[0].image.extent = {2, 2};
  std::vector<modelc_vulkan_subimage> parts = {{"in", {}, {2, 1}, 1, 2}, {"out", {}, {1, 0}, 0, 1}};
  modelc_vulkan_run request = runOf(inputs, outputs);
  request.subimages = parts.data();
  request.subimage_count = parts.size();
  scene.guest.run(scene.frame.get(), request);
  EXPECT_EQ(download(scene.app, out, 9, 0, 1), (Ints{-1, 6, 7, -1, 10, 11, -1, -1, -1}));
  EXPECT_EQ(valuesOf<int32_t>(scene.guest.run(scene.frame.get(), runOf(inputs, {}))[0]),
            Ints(4, 50))
      << "a subimage lasts for one run";

  auto refuses = [&](const char *part) {
    return failedWith(modelc_vulkan_frame_begin(scene.frame.get(), &request),
                      MODELC_INVALID_ARGUMENT, part);
  };
  request.output_count = 0;
  EXPECT_TRUE(refuses("'out' names no image"));
  parts[0].offset.y = -1;
  EXPECT_TRUE(refuses("negative offset"));
  request.subimages = nullptr;
  EXPECT_TRUE(refuses("is null"));
}

} // namespace

} // namespace modelc::test
