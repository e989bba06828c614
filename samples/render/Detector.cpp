// Finds the faces in the scene and draws their boxes. The host never learns where a face is.

#include "Pass.h"

#include <cstdio>

namespace {

class Detector : public Pass {
public:
  explicit Detector(const Stage &stage)
      : painter(stage.gpu, kPictureFormat), picture(painter.createPicture()),
        frame(take(modelc::vulkan::Frame::create(stage.session))) {
    const modelc_tensor_info *boxes = stage.bundle.output(0);
    if (!boxes || boxes->rank != 2 || !boxes->symbols[0] || boxes->shape[1] != 4)
      fail("the model must give a list of boxes, as append_nms.py makes it");
    countSymbol = boxes->symbols[0];
    // With these usages, the last kernel writes straight into the vertex buffer.
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT |
                               VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                               VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    if (stage.device.info().features & MODELC_FEATURE_BUFFER_DEVICE_ADDRESS)
      usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    faces = stage.gpu.createBuffer(stage.model.info().output_bytes[0], usage);
    draw =
        stage.gpu.createBuffer(sizeof(VkDrawIndirectCommand), VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                                                                  VK_BUFFER_USAGE_TRANSFER_DST_BIT);
  }

  const Picture &record(VkCommandBuffer commands, int number, Snapshot *snapshot) override {
    painter.drawScene(commands, picture, number, Look::Clean);
    if (snapshot)
      snapshot->record(commands, picture, "-scene.ppm");
    recordModel(commands);
    painter.drawBoxes(commands, picture, faces.handle, draw.handle);
    if (snapshot)
      snapshot->recordBoxes(commands, faces);
    return picture;
  }

  void finish(int number, Snapshot *snapshot) override {
    int64_t count = take(frame.poll())[0].shape[0];
    std::printf("frame %d: %d faces\n", number, static_cast<int>(count));
    if (snapshot)
      snapshot->boxCount = count;
  }

private:
  void recordModel(VkCommandBuffer commands) {
    const VkDrawIndirectCommand noBoxes{.vertexCount = kVerticesPerBox};
    vkCmdUpdateBuffer(commands, draw.handle, 0, sizeof(noBoxes), &noBoxes);

    // Zeros take the whole picture, upright. With no view, the image is copied.
    const float region[7] = {};
    const int64_t regionShape[] = {std::size(region)};
    const modelc_vulkan_tensor inputs[] = {
        {.name = "input",
         .image = {picture.image, kCopiedFrom.layout, kPictureFormat, kPictureExtent}},
        {"input.region", MODELC_TYPE_FLOAT32, 1, regionShape, region}};
    const modelc_vulkan_tensor output = {.name = "faces",
                                         .buffer = {faces.handle, 0, faces.size, faces.usage}};
    const modelc_vulkan_count count = {countSymbol, draw.handle,
                                       offsetof(VkDrawIndirectCommand, instanceCount)};
    require(frame.begin({.inputs = inputs,
                         .input_count = std::size(inputs),
                         .outputs = &output,
                         .output_count = 1,
                         .counts = &count,
                         .count_count = 1}));
    recordWhole(frame, commands);

    // modelc orders compute and transfer work itself. Drawing is the app's to order.
    barrier(commands,
            {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
             VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT},
            {VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT | VK_PIPELINE_STAGE_VERTEX_INPUT_BIT,
             VK_ACCESS_INDIRECT_COMMAND_READ_BIT | VK_ACCESS_VERTEX_ATTRIBUTE_READ_BIT});
  }

  Painter painter;
  Picture picture;
  modelc::vulkan::Frame frame;
  Buffer faces, draw;
  const char *countSymbol;
};

} // namespace

std::unique_ptr<Pass> createDetector(const Stage &stage) {
  return std::make_unique<Detector>(stage);
}
