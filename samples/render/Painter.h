// The app's own two passes: its scene, and the boxes on top.
#pragma once

#include "Gpu.h"

constexpr VkExtent2D kPictureExtent = {640, 480};
constexpr VkFormat kPictureFormat = VK_FORMAT_R8G8B8A8_UNORM;
constexpr uint32_t kVerticesPerBox = 5;

struct Picture {
  VkImage image = VK_NULL_HANDLE;
  VkImageView view = VK_NULL_HANDLE;
  VkFramebuffer framebuffer = VK_NULL_HANDLE;
};

/// `Motion` gives the step, in pixels, to where each pixel was in the frame before.
enum class Look : uint8_t { Clean, Noisy, Motion };

/// Each pass leaves the picture ready to be copied from.
class Painter {
public:
  Painter(Gpu &gpu, VkFormat format);

  Picture createPicture(VkImageUsageFlags furtherUsage = 0);
  void drawScene(VkCommandBuffer commands, const Picture &picture, int frame, Look look) const;
  /// `boxes` has four floats for each box, and `draw` is a VkDrawIndirectCommand.
  void drawBoxes(VkCommandBuffer commands, const Picture &picture, VkBuffer boxes,
                 VkBuffer draw) const;

private:
  void beginPass(VkCommandBuffer commands, const Picture &picture, Use before,
                 VkPipeline pipeline) const;

  Gpu &gpu;
  VkFormat format;
  VkRenderPass pass;
  VkPipelineLayout layout;
  VkPipeline scenePipeline;
  VkPipeline boxPipeline;
};
