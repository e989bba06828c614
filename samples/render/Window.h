// Shows the pictures on the screen. Without GLFW the sample is built with no window.
#pragma once

#include "Painter.h"

struct GLFWwindow;

class Window {
public:
  /// For the Gpu's instance. It must be called first.
  static std::vector<const char *> start();

  /// The device needs VK_KHR_swapchain.
  explicit Window(Gpu &gpu);

  [[nodiscard]] bool staysOpen() const;
  /// Copies the picture to the screen, and submits the commands in place of `Gpu::submit`.
  void submitAndShow(VkCommandBuffer commands, VkFence fence, VkSemaphore acquired,
                     const Picture &picture);

private:
  Gpu &gpu;
  GLFWwindow *window;
  VkSwapchainKHR swapchain;
  VkExtent2D extent;
  std::vector<VkImage> images;
  std::vector<VkSemaphore> finished;
};
