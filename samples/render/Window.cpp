#include "Window.h"

#include <GLFW/glfw3.h>

std::vector<const char *> Window::start() {
  uint32_t count = 0;
  const char **names = glfwInit() ? glfwGetRequiredInstanceExtensions(&count) : nullptr;
  if (!names)
    fail("cannot open a Vulkan window\n  note: --frames N draws off screen");
  return {names, names + count};
}

Window::Window(Gpu &gpu) : gpu(gpu) {
  glfwWindowHint(GLFW_CLIENT_API, GLFW_NO_API);
  glfwWindowHint(GLFW_RESIZABLE, GLFW_FALSE);
  window =
      glfwCreateWindow(kPictureExtent.width, kPictureExtent.height, "modelc", nullptr, nullptr);
  if (!window)
    fail("cannot open a window");
  VkSurfaceKHR surface = VK_NULL_HANDLE;
  check(glfwCreateWindowSurface(gpu.instance, window, nullptr, &surface));
  gpu.atEnd([&gpu, surface] {
    vkDestroySurfaceKHR(gpu.instance, surface, nullptr);
    glfwTerminate();
  });

  VkBool32 canPresent = VK_FALSE;
  vkGetPhysicalDeviceSurfaceSupportKHR(gpu.physicalDevice, gpu.queueFamily, surface, &canPresent);
  if (!canPresent)
    fail("the device cannot draw to the window");
  VkSurfaceCapabilitiesKHR limits{};
  check(vkGetPhysicalDeviceSurfaceCapabilitiesKHR(gpu.physicalDevice, surface, &limits));
  extent = limits.currentExtent.width == UINT32_MAX ? kPictureExtent : limits.currentExtent;
  swapchain = gpu.create(vkCreateSwapchainKHR, vkDestroySwapchainKHR,
                         {.sType = VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR,
                          .surface = surface,
                          .minImageCount = limits.minImageCount,
                          .imageFormat = VK_FORMAT_B8G8R8A8_UNORM,
                          .imageExtent = extent,
                          .imageArrayLayers = 1,
                          .imageUsage = VK_IMAGE_USAGE_TRANSFER_DST_BIT,
                          .preTransform = limits.currentTransform,
                          .compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
                          .presentMode = VK_PRESENT_MODE_FIFO_KHR});
  uint32_t count = 0;
  check(vkGetSwapchainImagesKHR(gpu.device, swapchain, &count, nullptr));
  images.resize(count);
  check(vkGetSwapchainImagesKHR(gpu.device, swapchain, &count, images.data()));
  while (finished.size() < count)
    finished.push_back(gpu.createSemaphore());
}

bool Window::staysOpen() const {
  glfwPollEvents();
  return !glfwWindowShouldClose(window);
}

void Window::submitAndShow(VkCommandBuffer commands, VkFence fence, VkSemaphore acquired,
                           const Picture &picture) {
  uint32_t index = 0;
  check(vkAcquireNextImageKHR(gpu.device, swapchain, UINT64_MAX, acquired, VK_NULL_HANDLE, &index));
  auto corner = [](VkExtent2D size) { return VkOffset3D{int(size.width), int(size.height), 1}; };
  const VkImageSubresourceLayers colour = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
  VkImageBlit whole{colour, {{}, corner(kPictureExtent)}, colour, {{}, corner(extent)}};
  barrier(commands, images[index], {VK_PIPELINE_STAGE_TRANSFER_BIT, 0}, kCopiedTo);
  vkCmdBlitImage(commands, picture.image, kCopiedFrom.layout, images[index], kCopiedTo.layout, 1,
                 &whole, VK_FILTER_LINEAR);
  barrier(commands, images[index], kCopiedTo,
          {VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, 0, VK_IMAGE_LAYOUT_PRESENT_SRC_KHR});
  gpu.submit(commands, fence, acquired, finished[index]);

  VkPresentInfoKHR present{.sType = VK_STRUCTURE_TYPE_PRESENT_INFO_KHR,
                           .waitSemaphoreCount = 1,
                           .pWaitSemaphores = &finished[index],
                           .swapchainCount = 1,
                           .pSwapchains = &swapchain,
                           .pImageIndices = &index};
  check(vkQueuePresentKHR(gpu.queue, &present));
}
