// Runs a bundle as a guest on images, for test/e2e/runtime/test_images_in_place.py.
//
//   modelc-image-client BUNDLE JOB.json
//
// The job lists runs, and each of those its tensors: see `Picture`. For each run, the program
// prints a line of JSON with the runtime's Vulkan calls and the session's memory, or with an error.

#include "App.h"
#include "host/Errors.h"
#include "host/Files/Npy.h"

#include <nlohmann/json.hpp>

#include <deque>
#include <fstream>
#include <iostream>

namespace modelc::test {

namespace {

struct Picture {
  std::string name;
  /// The texels of level `level` in layer `layer`. An output's are written back. With no format, it
  /// is an input in host memory.
  std::string file;
  bool isOutput = false, hasView = false;
  uint32_t format = 0, layout = VK_IMAGE_LAYOUT_GENERAL, level = 0, layer = 0;
  /// The offset and the extent.
  std::array<int32_t, 4> rectangle{};
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Picture, name, file, isOutput, hasView, format,
                                                layout, level, layer, rectangle)

class Given {
public:
  Given(App &app, const Picture &picture)
      : app(app), picture(picture), texels(host::readNpy(picture.file)) {
    texels.name = picture.name;
    tensor = onHost(texels);
    if (picture.format == 0)
      return;
    VkExtent2D extent = {static_cast<uint32_t>(texels.shape[1]),
                         static_cast<uint32_t>(texels.shape[0])};
    VkImageUsageFlags usage =
        picture.isOutput ? VK_IMAGE_USAGE_STORAGE_BIT : VK_IMAGE_USAGE_SAMPLED_BIT;
    if (picture.layout == VK_IMAGE_LAYOUT_DEPTH_STENCIL_READ_ONLY_OPTIMAL)
      usage |= VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT;
    whole = app.image(static_cast<VkFormat>(picture.format), extent.width << picture.level,
                      extent.height << picture.level, picture.level + 1, picture.layer + 1,
                      picture.hasView ? usage : 0);
    whole.extent = extent;
    staging = app.buffer(kCopyUsage, texels.data.size());
    staging.write(texels.data);
    app.run([&](VkCommandBuffer commands) {
      app.copy(commands, whole, staging, /*intoImage=*/true, picture.level, picture.layer);
      app.changeLayout(commands, whole, static_cast<VkImageLayout>(picture.layout));
    });
    auto [x, y, width, height] = picture.rectangle;
    tensor = {.name = picture.name.c_str(), .image = whole};
    tensor.image.extent = {static_cast<uint32_t>(width), static_cast<uint32_t>(height)};
    part = {tensor.name,
            picture.hasView ? app.view(whole, picture.level, picture.layer) : VK_NULL_HANDLE,
            {x, y},
            picture.level,
            picture.layer};
  }

  void save() {
    app.run([&](VkCommandBuffer commands) {
      app.changeLayout(commands, whole, VK_IMAGE_LAYOUT_GENERAL);
      app.copy(commands, whole, staging, /*intoImage=*/false, picture.level, picture.layer);
    });
    texels.data = staging.read<std::byte>(texels.data.size());
    host::writeNpy(picture.file, texels.view());
  }

  App &app;
  const Picture &picture;
  modelc_vulkan_tensor tensor{};
  modelc_vulkan_subimage part{};

private:
  host::Tensor texels;
  modelc_vulkan_image whole{};
  AppBuffer staging{};
};

nlohmann::json runOnce(Spy &spy, const Guest &guest, modelc_vulkan_frame *frame,
                       const std::vector<Picture> &pictures) {
  std::deque<Given> given;
  std::vector<modelc_vulkan_tensor> inputs, outputs;
  std::vector<modelc_vulkan_subimage> parts;
  for (const Picture &picture : pictures) {
    (picture.isOutput ? outputs : inputs).push_back(given.emplace_back(guest.app, picture).tensor);
    if (picture.format != 0)
      parts.push_back(given.back().part);
  }
  modelc_vulkan_run request = runOf(inputs, outputs);
  request.subimages = parts.data();
  request.subimage_count = parts.size();
  spy.takeCalls();
  modelc_status status = modelc_vulkan_frame_begin(frame, &request);
  for (auto progress = MODELC_VULKAN_MORE; status == MODELC_OK && progress != MODELC_VULKAN_DONE;)
    guest.app.run([&](VkCommandBuffer commands) {
      status = modelc_vulkan_frame_record(frame, commands, 0, &progress);
    });
  const modelc_tensor *results = nullptr;
  if (status != MODELC_OK || modelc_vulkan_frame_poll(frame, &results) != MODELC_OK)
    return {{"error", modelc_last_error()}};
  nlohmann::json report = {
      {"calls", spy.takeCalls()},
      {"scratch", modelc_session_get_info(guest.session.get())->scratch_bytes}};
  for (Given &each : given)
    if (each.picture.isOutput)
      each.save();
  return report;
}

void runJob(const char *bundlePath, const char *jobPath) {
  nlohmann::json job = nlohmann::json::parse(std::ifstream(jobPath));
  Spy spy;
  host::Owned<modelc_bundle> bundle = host::openBundle(bundlePath);
  App app(job["enablesNeeds"] ? bundle.get() : nullptr);
  Guest guest(app, bundle.get());
  OwnedFrame frame = guest.frame();
  for (const nlohmann::json &run : job["runs"])
    std::cout << runOnce(spy, guest, frame.get(), run) << "\n" << std::flush;
}

} // namespace

} // namespace modelc::test

int main(int argc, char **argv) {
  try {
    if (argc != 3)
      throw std::runtime_error("usage: modelc-image-client BUNDLE JOB.json");
    modelc::test::runJob(argv[1], argv[2]);
  } catch (const std::exception &error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
  return 0;
}
