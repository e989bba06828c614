// A temporal network. It samples the frame's noisy colour and its motion vectors, and writes a
// storage image, all in place. Its history is a state of the session, which the app never sees.

#include "Pass.h"

namespace {

constexpr VkFormat kMotionFormat = VK_FORMAT_R16G16_SFLOAT;
constexpr Use kSampled = {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT,
                          VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL};
constexpr Use kStored = {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
                         VK_IMAGE_LAYOUT_GENERAL};

class Denoiser : public Pass {
public:
  explicit Denoiser(const Stage &stage)
      : colourPainter(stage.gpu, kPictureFormat), motionPainter(stage.gpu, kMotionFormat),
        colour(colourPainter.createPicture(VK_IMAGE_USAGE_SAMPLED_BIT)),
        motion(motionPainter.createPicture(VK_IMAGE_USAGE_SAMPLED_BIT)),
        clean(colourPainter.createPicture(VK_IMAGE_USAGE_STORAGE_BIT)),
        frame(take(modelc::vulkan::Frame::create(stage.session))) {}

  const Picture &record(VkCommandBuffer commands, int number, Snapshot *snapshot) override {
    colourPainter.drawScene(commands, colour, number, Look::Noisy);
    motionPainter.drawScene(commands, motion, number, Look::Motion);
    if (snapshot) {
      snapshot->record(commands, colour, "-scene.ppm");
      snapshot->record(commands, motion, "-motion.f16");
    }
    barrier(commands, colour.image, kCopiedFrom, kSampled);
    barrier(commands, motion.image, kCopiedFrom, kSampled);
    barrier(commands, clean.image, {VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, 0}, kStored);

    const modelc_vulkan_tensor inputs[] = {
        {.name = "colour",
         .image = {colour.image, kSampled.layout, kPictureFormat, kPictureExtent}},
        {.name = "motion",
         .image = {motion.image, kSampled.layout, kMotionFormat, kPictureExtent}}};
    const modelc_vulkan_tensor output = {
        .name = "clean", .image = {clean.image, kStored.layout, kPictureFormat, kPictureExtent}};
    const modelc_vulkan_subimage views[] = {
        {"colour", colour.view}, {"motion", motion.view}, {"clean", clean.view}};
    require(frame.begin({.inputs = inputs,
                         .input_count = std::size(inputs),
                         .outputs = &output,
                         .output_count = 1,
                         .subimages = views,
                         .subimage_count = std::size(views)}));
    recordWhole(frame, commands);
    barrier(commands, clean.image, kStored, kCopiedFrom);
    return clean;
  }

  void finish(int /*number*/, Snapshot * /*snapshot*/) override { take(frame.poll()); }

private:
  Painter colourPainter, motionPainter;
  Picture colour, motion, clean;
  modelc::vulkan::Frame frame;
};

} // namespace

std::unique_ptr<Pass> createDenoiser(const Stage &stage) {
  return std::make_unique<Denoiser>(stage);
}
