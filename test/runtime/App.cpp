#include "App.h"

#include "host/Errors.h"

#include <bit>
#include <utility>

/// A Vulkan function, looked up on each use.
#define VK(name) reinterpret_cast<PFN_##name>(Spy::systemLoader()(host.instance, #name))

namespace modelc::test {

namespace {

void check(VkResult result) {
  if (result < VK_SUCCESS)
    throw std::runtime_error("the app's Vulkan call gave " + std::to_string(result));
}

VkImageAspectFlags aspectOf(VkFormat format) {
  return format == VK_FORMAT_D32_SFLOAT || format == VK_FORMAT_D16_UNORM
             ? VK_IMAGE_ASPECT_DEPTH_BIT
             : VK_IMAGE_ASPECT_COLOR_BIT;
}

} // namespace

App::App(const modelc_bundle *bundle, uint32_t apiVersion) {
  host = {.struct_size = sizeof(host),
          .get_instance_proc_addr = Spy::loader(),
          .api_version = apiVersion};
  VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                .apiVersion = apiVersion};
  const char *extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application,
                            .enabledExtensionCount = 1,
                            .ppEnabledExtensionNames = &extension};
  check(VK(vkCreateInstance)(&info, nullptr, &host.instance));
  uint32_t count = 1;
  check(VK(vkEnumeratePhysicalDevices)(host.instance, &count, &host.physical_device));
  try {
    createDevice(bundle);
  } catch (...) {
    VK(vkDestroyInstance)(host.instance, nullptr);
    throw;
  }
  VK(vkGetDeviceQueue)(host.device, 0, 0, &queue);
  VkCommandPoolCreateInfo poolInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
  check(VK(vkCreateCommandPool)(host.device, &poolInfo, nullptr, &pool));
}

void App::createDevice(const modelc_bundle *bundle) {
  float priority = 1;
  VkDeviceQueueCreateInfo queueInfo{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                    .queueCount = 1,
                                    .pQueuePriorities = &priority};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queueInfo};
  modelc_vulkan_needs *needs = nullptr;
  if (bundle) {
    host::check(modelc_vulkan_query_needs(&host, bundle, &needs));
    host.features = needs->features;
    info.pNext = needs->device_features;
    info.enabledExtensionCount = needs->extension_count;
    info.ppEnabledExtensionNames = needs->extensions;
  }
  VkResult result = VK(vkCreateDevice)(host.physical_device, &info, nullptr, &host.device);
  modelc_vulkan_needs_release(needs);
  check(result);
}

App::~App() {
  VK(vkDeviceWaitIdle)(host.device);
  for (const auto &cleanup : cleanups)
    cleanup();
  VK(vkDestroyCommandPool)(host.device, pool, nullptr);
  VK(vkDestroyDevice)(host.device, nullptr);
  VK(vkDestroyInstance)(host.instance, nullptr);
}

VkDeviceMemory App::allocate(VkDeviceSize size, uint32_t type, VkMemoryAllocateFlags flags) {
  VkMemoryAllocateFlagsInfo flagsInfo{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                      .flags = flags};
  VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flagsInfo, size, type};
  VkDeviceMemory memory = VK_NULL_HANDLE;
  check(VK(vkAllocateMemory)(host.device, &info, nullptr, &memory));
  return memory;
}

uint32_t App::findMappedType(uint32_t allowed) const {
  VkPhysicalDeviceMemoryProperties offered{};
  VK(vkGetPhysicalDeviceMemoryProperties)(host.physical_device, &offered);
  for (uint32_t type = 0; type < offered.memoryTypeCount; ++type)
    if ((allowed >> type & 1) &&
        (offered.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
      return type;
  throw std::runtime_error("no memory can be mapped");
}

AppBuffer App::buffer(VkBufferUsageFlags usage, VkDeviceSize size, VkDeviceSize offset) {
  bool hasAddress = (usage & VK_BUFFER_USAGE_STORAGE_BUFFER_BIT) &&
                    (host.features & MODELC_FEATURE_BUFFER_DEVICE_ADDRESS);
  if (hasAddress)
    usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = offset + size, .usage = usage};
  VkBuffer handle = VK_NULL_HANDLE;
  check(VK(vkCreateBuffer)(host.device, &info, nullptr, &handle));
  VkMemoryRequirements needs{};
  VK(vkGetBufferMemoryRequirements)(host.device, handle, &needs);
  VkDeviceMemory memory = allocate(needs.size, findMappedType(needs.memoryTypeBits),
                                   hasAddress ? VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT : 0);
  check(VK(vkBindBufferMemory)(host.device, handle, memory, 0));
  void *mapping = nullptr;
  check(VK(vkMapMemory)(host.device, memory, 0, VK_WHOLE_SIZE, 0, &mapping));
  std::memset(mapping, 0, info.size);
  cleanups.emplace_back([=, this] {
    VK(vkDestroyBuffer)(host.device, handle, nullptr);
    VK(vkFreeMemory)(host.device, memory, nullptr);
  });
  return {{handle, offset, size, usage}, static_cast<std::byte *>(mapping)};
}

modelc_vulkan_image App::image(VkFormat format, uint32_t width, uint32_t height, uint32_t levels,
                               uint32_t layers, VkImageUsageFlags furtherUsage) {
  VkImageCreateInfo info{.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                         .imageType = VK_IMAGE_TYPE_2D,
                         .format = format,
                         .extent = {width, height, 1},
                         .mipLevels = levels,
                         .arrayLayers = layers,
                         .samples = VK_SAMPLE_COUNT_1_BIT,
                         .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                                  VK_IMAGE_USAGE_TRANSFER_DST_BIT | furtherUsage};
  VkImage handle = VK_NULL_HANDLE;
  check(VK(vkCreateImage)(host.device, &info, nullptr, &handle));
  VkMemoryRequirements needs{};
  VK(vkGetImageMemoryRequirements)(host.device, handle, &needs);
  VkDeviceMemory memory = allocate(needs.size, std::countr_zero(needs.memoryTypeBits), 0);
  check(VK(vkBindImageMemory)(host.device, handle, memory, 0));
  cleanups.emplace_back([=, this] {
    VK(vkDestroyImage)(host.device, handle, nullptr);
    VK(vkFreeMemory)(host.device, memory, nullptr);
  });
  modelc_vulkan_image image = {handle, VK_IMAGE_LAYOUT_UNDEFINED, format, {width, height}};
  run([&](VkCommandBuffer commands) { changeLayout(commands, image, VK_IMAGE_LAYOUT_GENERAL); });
  return image;
}

VkImageView App::view(const modelc_vulkan_image &image, uint32_t level, uint32_t layer) {
  VkImageViewCreateInfo info{.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                             .image = image.handle,
                             .viewType = VK_IMAGE_VIEW_TYPE_2D,
                             .format = image.format,
                             .subresourceRange = {aspectOf(image.format), level, 1, layer, 1}};
  VkImageView handle = VK_NULL_HANDLE;
  check(VK(vkCreateImageView)(host.device, &info, nullptr, &handle));
  cleanups.insert(cleanups.begin(),
                  [=, this] { VK(vkDestroyImageView)(host.device, handle, nullptr); });
  return handle;
}

void App::changeLayout(VkCommandBuffer commands, modelc_vulkan_image &image, VkImageLayout layout) {
  VkImageMemoryBarrier change{
      .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
      .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
      .oldLayout = std::exchange(image.layout, layout),
      .newLayout = layout,
      .image = image.handle,
      .subresourceRange = {aspectOf(image.format), 0, VK_REMAINING_MIP_LEVELS, 0,
                           VK_REMAINING_ARRAY_LAYERS}};
  VK(vkCmdPipelineBarrier)(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                           VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, nullptr, 0, nullptr, 1,
                           &change);
}

void App::copy(VkCommandBuffer commands, const modelc_vulkan_image &image, const AppBuffer &buffer,
               bool intoImage, uint32_t level, uint32_t layer) {
  VkBufferImageCopy region{.bufferOffset = buffer.offset,
                           .imageSubresource = {aspectOf(image.format), level, layer, 1},
                           .imageExtent = {image.extent.width, image.extent.height, 1}};
  if (intoImage)
    VK(vkCmdCopyBufferToImage)(commands, buffer.handle, image.handle, image.layout, 1, &region);
  else
    VK(vkCmdCopyImageToBuffer)(commands, image.handle, image.layout, buffer.handle, 1, &region);
}

void App::barrier(VkCommandBuffer commands) {
  VkPipelineStageFlags stages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
                         VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  VK(vkCmdPipelineBarrier)(commands, stages, stages, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

void App::supplyMemory() {
  host.user_data = this;
  host.allocate_memory = [](const modelc_vulkan_memory_request *request,
                            modelc_vulkan_memory *memory, void *self) {
    App &app = *static_cast<App *>(self);
    const modelc_vulkan_host &host = app.host;
    memory->offset = 3 * request->alignment;
    memory->memory =
        app.allocate(memory->offset + request->size, request->memory_type_index, request->flags);
    app.requests.push_back(*request);
    ++app.suppliedCount;
    ++app.liveSuppliedCount;
    if (!request->needs_mapping)
      return VK_SUCCESS;
    return VK(vkMapMemory)(host.device, memory->memory, memory->offset, VK_WHOLE_SIZE, 0,
                           &memory->mapping);
  };
  host.free_memory = [](const modelc_vulkan_memory *memory, void *self) {
    App &app = *static_cast<App *>(self);
    const modelc_vulkan_host &host = app.host;
    --app.liveSuppliedCount;
    VK(vkFreeMemory)(host.device, memory->memory, nullptr);
  };
}

VkCommandBuffer App::begin() {
  VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                   .commandPool = pool,
                                   .commandBufferCount = 1};
  VkCommandBuffer commands = VK_NULL_HANDLE;
  check(VK(vkAllocateCommandBuffers)(host.device, &info, &commands));
  VkCommandBufferBeginInfo beginInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(VK(vkBeginCommandBuffer)(commands, &beginInfo));
  return commands;
}

void App::submit(VkCommandBuffer commands) {
  VkMemoryBarrier toHost{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_TRANSFER_WRITE_BIT,
                         VK_ACCESS_HOST_READ_BIT};
  VK(vkCmdPipelineBarrier)(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0,
                           1, &toHost, 0, nullptr, 0, nullptr);
  check(VK(vkEndCommandBuffer)(commands));
  VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                    .commandBufferCount = 1,
                    .pCommandBuffers = &commands};
  check(VK(vkQueueSubmit)(queue, 1, &info, VK_NULL_HANDLE));
}

void App::wait() { check(VK(vkQueueWaitIdle)(queue)); }

void App::run(const std::function<void(VkCommandBuffer)> &record) {
  VkCommandBuffer commands = begin();
  record(commands);
  submit(commands);
  wait();
  VK(vkFreeCommandBuffers)(host.device, pool, 1, &commands);
}

Guest::Guest(App &app, modelc_bundle *bundle, const modelc_model_options &options) : app(app) {
  host::check(create(device, modelc_vulkan_device_create, &app.host));
  host::check(create(model, modelc_model_create, device.get(), bundle, &options));
  for (auto progress = MODELC_VULKAN_WAIT; progress != MODELC_VULKAN_DONE;) {
    app.run([&](VkCommandBuffer commands) {
      host::check(modelc_vulkan_model_record(model.get(), commands, &progress));
    });
    loadingRounds += progress == MODELC_VULKAN_WAIT ? 1 : 0;
    ++loadingCalls;
  }
  host::check(create(session, modelc_session_create, model.get(), nullptr));
}

OwnedFrame Guest::frame() const {
  OwnedFrame frame;
  host::check(create(frame, modelc_vulkan_frame_create, session.get()));
  return frame;
}

std::vector<modelc_vulkan_progress> Guest::record(modelc_vulkan_frame *frame, double budget) const {
  std::vector<modelc_vulkan_progress> said;
  do {
    app.run([&](VkCommandBuffer commands) {
      host::check(modelc_vulkan_frame_record(frame, commands, budget, &said.emplace_back()));
    });
  } while (said.back() != MODELC_VULKAN_DONE);
  return said;
}

const modelc_tensor *Guest::run(modelc_vulkan_frame *frame,
                                const modelc_vulkan_run &request) const {
  host::check(modelc_vulkan_frame_begin(frame, &request));
  record(frame);
  const modelc_tensor *outputs = nullptr;
  host::check(modelc_vulkan_frame_poll(frame, &outputs));
  return outputs;
}

modelc_vulkan_run runOf(const std::vector<modelc_vulkan_tensor> &inputs,
                        const std::vector<modelc_vulkan_tensor> &outputs) {
  return {sizeof(modelc_vulkan_run), inputs.data(), inputs.size(), outputs.data(), outputs.size()};
}

modelc_vulkan_tensor onHost(const host::Tensor &tensor) {
  modelc_tensor view = tensor.view();
  return {view.name, view.type, view.rank, view.shape, view.data};
}

modelc_status createSpiedDevice(host::Owned<modelc_device> &device) {
  modelc_device_options options{.struct_size = sizeof(options),
                                .get_instance_proc_addr =
                                    reinterpret_cast<void (*)()>(Spy::loader())};
  return create(device, modelc_device_create, &options);
}

} // namespace modelc::test
