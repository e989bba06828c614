// A render loop with a face detector as one more pass. Each frame draws a scene, finds the faces in
// it and draws their boxes, all in one command buffer. Three frames are in flight, and the host
// never learns where a face is.
//
//   render FACES.mcb [--frames N [--save DIR]]      docs/guide/embedding.md makes the bundle
//
// With --frames it draws off screen. Every use of modelc is in this file.

#include "Snapshot.h"
#include "Window.h"

#include <modelc/vulkan.hpp>

#include <array>
#include <cstdio>
#include <cstring>
#include <optional>

namespace {

constexpr int kFramesInFlight = 3;

#ifdef SAMPLE_HAS_WINDOW
constexpr bool kHasWindow = true;
#else
constexpr bool kHasWindow = false;
#endif

void require(const modelc::Status &status) {
  if (!status)
    fail(modelc_last_error());
}

template <typename T>
T take(modelc::Result<T> result) {
  require(result);
  return *std::move(result);
}

/// Creates the app's device with what the bundle needs, and lends it to modelc.
modelc::Device shareDevice(Gpu &gpu, const modelc::Bundle &bundle,
                           std::vector<const char *> extensions) {
  modelc_vulkan_host host{.get_instance_proc_addr = vkGetInstanceProcAddr,
                          .instance = gpu.instance,
                          .api_version = Gpu::kApiVersion,
                          .queue_family = gpu.queueFamily,
                          .physical_device = gpu.physicalDevice};
  modelc::vulkan::Needs owner = take(modelc::vulkan::Needs::query(host, bundle));
  const modelc_vulkan_needs &needs = *owner.get();
  extensions.insert(extensions.end(), needs.extensions, needs.extensions + needs.extension_count);
  gpu.createDevice(extensions, needs.device_features);
  host.device = gpu.device;
  host.features = needs.features;
  return take(modelc::vulkan::createDevice(host));
}

/// A game would spread these steps over the frames of its loading screen.
modelc::Model loadModel(Gpu &gpu, const modelc::Device &device, const modelc::Bundle &bundle) {
  modelc::Model model = take(modelc::Model::create(device, bundle));
  VkCommandBuffer commands = gpu.createCommands();
  VkFence fence = gpu.createFence();
  for (bool done = false; !done;) {
    beginCommands(commands);
    done = take(modelc::vulkan::recordLoading(model, commands)) == MODELC_VULKAN_DONE;
    gpu.submit(commands, fence);
    gpu.wait(fence);
  }
  return model;
}

/// All that one frame in flight has to itself.
struct Slot {
  VkCommandBuffer commands;
  VkFence fence;
  VkSemaphore acquired;
  Picture picture;
  Buffer faces;
  Buffer draw;
  modelc::vulkan::Frame frame;
  std::optional<Snapshot> snapshot;
  /// The frame that it last submitted.
  std::optional<int> number;
};

class Loop {
public:
  Loop(Gpu &gpu, const modelc::Bundle &bundle, const modelc::Device &device, const char *saveFolder)
      : gpu(gpu), painter(gpu), saveFolder(saveFolder) {
    const modelc_tensor_info *faces = bundle.output(0);
    if (!faces || faces->rank != 2 || !faces->symbols[0] || faces->shape[1] != 4)
      fail("the model must give a list of boxes, as append_nms.py makes it");
    countSymbol = faces->symbols[0];

    modelc::Model model = loadModel(gpu, device, bundle);
    modelc::Session session = take(modelc::Session::create(model));
    // With these usages, the last kernel writes straight into the vertex buffer.
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT |
                               VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                               VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    if (device.info().features & MODELC_FEATURE_BUFFER_DEVICE_ADDRESS)
      usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    for (Slot &slot : slots) {
      slot = {.commands = gpu.createCommands(),
              .fence = gpu.createFence(),
              .acquired = gpu.createSemaphore(),
              .picture = painter.createPicture(),
              .faces = gpu.createBuffer(model.info().output_bytes[0], usage),
              .draw = gpu.createBuffer(sizeof(VkDrawIndirectCommand),
                                       VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                                           VK_BUFFER_USAGE_TRANSFER_DST_BIT),
              .frame = take(modelc::vulkan::Frame::create(session))};
      if (saveFolder)
        slot.snapshot.emplace(gpu, slot.faces.size);
    }
  }

  ~Loop() {
    for (int later = 0; later < kFramesInFlight; ++later)
      finish(slots[(frames + later) % kFramesInFlight]);
    vkDeviceWaitIdle(gpu.device);
  }

  /// Records the next frame, for the caller to submit.
  Slot &record() {
    Slot &slot = slots[frames % kFramesInFlight];
    finish(slot);
    slot.number = frames++;
    beginCommands(slot.commands);
    painter.drawScene(slot.commands, slot.picture, static_cast<float>(*slot.number));
    if (slot.snapshot)
      slot.snapshot->recordScene(slot.commands, slot.picture);
    recordDetector(slot);
    painter.drawBoxes(slot.commands, slot.picture, slot.faces.handle, slot.draw.handle);
    if (slot.snapshot)
      slot.snapshot->recordResult(slot.commands, slot.picture, slot.faces.handle);
    return slot;
  }

private:
  void recordDetector(Slot &slot) const {
    const VkDrawIndirectCommand noBoxes{.vertexCount = kVerticesPerBox};
    vkCmdUpdateBuffer(slot.commands, slot.draw.handle, 0, sizeof(noBoxes), &noBoxes);

    // Zeros take the whole picture, upright.
    const float region[7] = {};
    const int64_t regionShape[] = {std::size(region)};
    const modelc_vulkan_tensor inputs[] = {
        {.name = "input",
         .image = {slot.picture.image, kCopiedFrom.layout, kPictureFormat, kPictureExtent}},
        {"input.region", MODELC_TYPE_FLOAT32, 1, regionShape, region}};
    const modelc_vulkan_tensor output = {
        .name = "faces", .buffer = {slot.faces.handle, 0, slot.faces.size, slot.faces.usage}};
    const modelc_vulkan_count count = {countSymbol, slot.draw.handle,
                                       offsetof(VkDrawIndirectCommand, instanceCount)};
    require(slot.frame.begin({.inputs = inputs,
                              .input_count = std::size(inputs),
                              .outputs = &output,
                              .output_count = 1,
                              .counts = &count,
                              .count_count = 1}));
    if (take(slot.frame.record(slot.commands)) != MODELC_VULKAN_DONE)
      fail("the model needs a read-back, which would stall the frame");

    // modelc orders compute and transfer work itself. Drawing is the app's to order.
    barrier(slot.commands,
            {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
             VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT},
            {VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT | VK_PIPELINE_STAGE_VERTEX_INPUT_BIT,
             VK_ACCESS_INDIRECT_COMMAND_READ_BIT | VK_ACCESS_VERTEX_ATTRIBUTE_READ_BIT});
  }

  /// Waits for the frame that last used the slot, and asks whether the model's checks held.
  void finish(Slot &slot) const {
    if (!slot.number)
      return;
    gpu.wait(slot.fence);
    int64_t count = take(slot.frame.poll())[0].shape[0];
    std::printf("frame %d: %d faces\n", *slot.number, static_cast<int>(count));
    if (slot.snapshot)
      slot.snapshot->save(saveFolder + ("/frame-" + std::to_string(*slot.number)), count);
  }

  Gpu &gpu;
  Painter painter;
  const char *saveFolder;
  const char *countSymbol;
  std::array<Slot, kFramesInFlight> slots;
  int frames = 0;
};

void runOffScreen(const modelc::Bundle &bundle, int frames, const char *saveFolder) {
  Gpu gpu({});
  Loop loop(gpu, bundle, shareDevice(gpu, bundle, {}), saveFolder);
  while (frames-- > 0) {
    Slot &slot = loop.record();
    gpu.submit(slot.commands, slot.fence);
  }
}

void runInWindow(const modelc::Bundle &bundle) {
  if constexpr (kHasWindow) {
    Gpu gpu(Window::start());
    Loop loop(gpu, bundle, shareDevice(gpu, bundle, {VK_KHR_SWAPCHAIN_EXTENSION_NAME}), nullptr);
    for (Window window(gpu); window.staysOpen();) {
      Slot &slot = loop.record();
      window.submitAndShow(slot.commands, slot.fence, slot.acquired, slot.picture);
    }
  } else {
    fail("this sample was built without GLFW, so it needs --frames N");
  }
}

} // namespace

int main(int argc, char **argv) {
  auto option = [&](int at, const char *name) {
    return argc > at + 1 && std::strcmp(argv[at], name) == 0 ? argv[at + 1] : nullptr;
  };
  const char *frames = option(2, "--frames");
  const char *saveFolder = frames ? option(4, "--save") : nullptr;
  if (argc != (saveFolder ? 6 : frames ? 4 : 2) || (frames && std::atoi(frames) < 1)) {
    std::fprintf(stderr, "usage: %s FACES.mcb [--frames N [--save DIR]]\n", argv[0]);
    return 2;
  }
  modelc::Bundle bundle = take(modelc::Bundle::openFile(argv[1]));
  if (frames)
    runOffScreen(bundle, std::atoi(frames), saveFolder);
  else
    runInWindow(bundle);
  return 0;
}
