#ifndef MODELC_SAMPLE_TEXTUREPASS_H
#define MODELC_SAMPLE_TEXTUREPASS_H

#include "Loaded.h"

#include <modelc/vulkan.hpp>

#include <array>

/// Runs a model in guest mode on Godot's device. Godot does not lend its command buffer, so this
/// submits one of its own between two of Godot's frames. It waits only when it is destroyed.
class TexturePass {
public:
  TexturePass(const modelc_vulkan_host &host, VkQueue queue, std::span<const uint8_t> bundle,
              const std::string &name);
  TexturePass(const TexturePass &) = delete;
  ~TexturePass();

  /// Godot last copied into each input and out of each output, and finds them in those layouts
  /// again. Gives false if nothing ran: the model is still loading, or the device is behind.
  bool submit(std::span<const modelc_vulkan_tensor> inputs,
              std::span<const modelc_vulkan_tensor> outputs);

private:
  struct Slot {
    VkCommandBuffer commands = VK_NULL_HANDLE;
    VkFence fence = VK_NULL_HANDLE;
    modelc::vulkan::Frame frame;
    bool hasRun = false;
  };

  void recordLoading(VkCommandBuffer commands);

  VkDevice device;
  VkQueue queue;
  Loaded loaded;
  modelc::Session session;
  VkCommandPool pool = VK_NULL_HANDLE;
  std::array<Slot, 3> slots;
  size_t next = 0;
};

#endif // MODELC_SAMPLE_TEXTUREPASS_H
