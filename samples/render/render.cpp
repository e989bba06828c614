// A render loop with a model as one more pass, in the same command buffer as the drawing. Three
// frames are in flight. The bundle is a face detector (Detector.cpp) or, if it has a state, a
// temporal denoiser (Denoiser.cpp). docs/guide/embedding.md makes both.
//
//   render MODEL.mcb [--frames N [--save DIR]]
//
// With --frames it draws off screen.

#include "Pass.h"
#include "Window.h"

#include <array>
#include <cstdio>
#include <cstring>
#include <optional>

namespace {

#ifdef SAMPLE_HAS_WINDOW
constexpr bool kHasWindow = true;
#else
constexpr bool kHasWindow = false;
#endif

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
  std::unique_ptr<Pass> pass;
  const Picture *picture;
  std::optional<Snapshot> snapshot;
  /// The frame that it last submitted.
  std::optional<int> number;
};

class Loop {
public:
  Loop(Gpu &gpu, const modelc::Bundle &bundle, const modelc::Device &device, const char *saveFolder)
      : gpu(gpu), saveFolder(saveFolder) {
    modelc::Model model = loadModel(gpu, device, bundle);
    modelc::Session session = take(modelc::Session::create(model));
    auto createPass = bundle.info().state_count > 0 ? createDenoiser : createDetector;
    for (Slot &slot : slots) {
      slot.commands = gpu.createCommands();
      slot.fence = gpu.createFence();
      slot.acquired = gpu.createSemaphore();
      slot.pass = createPass({gpu, bundle, device, model, session});
      if (saveFolder)
        slot.snapshot.emplace(gpu);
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
    Snapshot *snapshot = slot.snapshot ? &*slot.snapshot : nullptr;
    slot.picture = &slot.pass->record(slot.commands, *slot.number, snapshot);
    if (snapshot)
      snapshot->record(slot.commands, *slot.picture, ".ppm");
    return slot;
  }

private:
  /// Waits for the frame that last used the slot.
  void finish(Slot &slot) const {
    if (!slot.number)
      return;
    gpu.wait(slot.fence);
    slot.pass->finish(*slot.number, slot.snapshot ? &*slot.snapshot : nullptr);
    if (slot.snapshot)
      slot.snapshot->save(saveFolder + ("/frame-" + std::to_string(*slot.number)));
  }

  Gpu &gpu;
  const char *saveFolder;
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
      window.submitAndShow(slot.commands, slot.fence, slot.acquired, *slot.picture);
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
    std::fprintf(stderr, "usage: %s MODEL.mcb [--frames N [--save DIR]]\n", argv[0]);
    return 2;
  }
  modelc::Bundle bundle = take(modelc::Bundle::openFile(argv[1]));
  if (frames)
    runOffScreen(bundle, std::atoi(frames), saveFolder);
  else
    runInWindow(bundle);
  return 0;
}
