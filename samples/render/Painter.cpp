#include "Painter.h"

#include <span>

namespace {

constexpr uint32_t kSceneVertex[] = {
#include "shaders/scene.vert.inc"
};
constexpr uint32_t kSceneFragment[] = {
#include "shaders/scene.frag.inc"
};
constexpr uint32_t kBoxVertex[] = {
#include "shaders/box.vert.inc"
};
constexpr uint32_t kBoxFragment[] = {
#include "shaders/box.frag.inc"
};

constexpr Use kDrawnOn = {VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT,
                          VK_ACCESS_COLOR_ATTACHMENT_READ_BIT |
                              VK_ACCESS_COLOR_ATTACHMENT_WRITE_BIT,
                          VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL};

VkRenderPass createPass(Gpu &gpu, VkFormat format) {
  VkAttachmentDescription attachment{.format = format,
                                     .samples = VK_SAMPLE_COUNT_1_BIT,
                                     .initialLayout = kDrawnOn.layout,
                                     .finalLayout = kDrawnOn.layout};
  VkAttachmentReference colour{0, kDrawnOn.layout};
  VkSubpassDescription subpass{.colorAttachmentCount = 1, .pColorAttachments = &colour};
  return gpu.create(vkCreateRenderPass, vkDestroyRenderPass,
                    {.sType = VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO,
                     .attachmentCount = 1,
                     .pAttachments = &attachment,
                     .subpassCount = 1,
                     .pSubpasses = &subpass});
}

VkPipelineLayout createLayout(Gpu &gpu) {
  VkPushConstantRange frame{VK_SHADER_STAGE_FRAGMENT_BIT, 0, 2 * sizeof(int32_t)};
  return gpu.create(vkCreatePipelineLayout, vkDestroyPipelineLayout,
                    {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                     .pushConstantRangeCount = 1,
                     .pPushConstantRanges = &frame});
}

VkPipelineShaderStageCreateInfo createStage(Gpu &gpu, VkShaderStageFlagBits stage,
                                            std::span<const uint32_t> code) {
  return {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
          .stage = stage,
          .module = gpu.create(vkCreateShaderModule, vkDestroyShaderModule,
                               {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                .codeSize = code.size_bytes(),
                                .pCode = code.data()}),
          .pName = "main"};
}

VkPipeline createPipeline(Gpu &gpu, VkRenderPass pass, VkPipelineLayout layout, bool forBoxes) {
  using Code = std::span<const uint32_t>;
  const VkPipelineShaderStageCreateInfo stages[] = {
      createStage(gpu, VK_SHADER_STAGE_VERTEX_BIT, forBoxes ? Code(kBoxVertex) : kSceneVertex),
      createStage(gpu, VK_SHADER_STAGE_FRAGMENT_BIT,
                  forBoxes ? Code(kBoxFragment) : kSceneFragment)};
  VkVertexInputBindingDescription binding{0, 4 * sizeof(float), VK_VERTEX_INPUT_RATE_INSTANCE};
  VkVertexInputAttributeDescription box{.format = VK_FORMAT_R32G32B32A32_SFLOAT};
  VkPipelineVertexInputStateCreateInfo input{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO,
      .vertexBindingDescriptionCount = forBoxes,
      .pVertexBindingDescriptions = &binding,
      .vertexAttributeDescriptionCount = forBoxes,
      .pVertexAttributeDescriptions = &box};
  VkPipelineInputAssemblyStateCreateInfo assembly{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
      .topology =
          forBoxes ? VK_PRIMITIVE_TOPOLOGY_LINE_STRIP : VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST};
  VkViewport viewport{0, 0, kPictureExtent.width, kPictureExtent.height, 0, 1};
  VkRect2D scissor{.extent = kPictureExtent};
  VkPipelineViewportStateCreateInfo view{
      VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, nullptr, 0, 1, &viewport, 1, &scissor};
  VkPipelineRasterizationStateCreateInfo raster{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1};
  VkPipelineMultisampleStateCreateInfo samples{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
      .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT};
  VkPipelineColorBlendAttachmentState allChannels{.colorWriteMask = 0xF};
  VkPipelineColorBlendStateCreateInfo blend{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
      .attachmentCount = 1,
      .pAttachments = &allChannels};
  VkGraphicsPipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
                                    .stageCount = 2,
                                    .pStages = stages,
                                    .pVertexInputState = &input,
                                    .pInputAssemblyState = &assembly,
                                    .pViewportState = &view,
                                    .pRasterizationState = &raster,
                                    .pMultisampleState = &samples,
                                    .pColorBlendState = &blend,
                                    .layout = layout,
                                    .renderPass = pass};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(vkCreateGraphicsPipelines(gpu.device, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline));
  gpu.atEnd([&gpu, pipeline] { vkDestroyPipeline(gpu.device, pipeline, nullptr); });
  return pipeline;
}

void endPass(VkCommandBuffer commands, const Picture &picture) {
  vkCmdEndRenderPass(commands);
  barrier(commands, picture.image, kDrawnOn, kCopiedFrom);
}

} // namespace

Painter::Painter(Gpu &gpu, VkFormat format)
    : gpu(gpu), format(format), pass(createPass(gpu, format)), layout(createLayout(gpu)),
      scenePipeline(createPipeline(gpu, pass, layout, /*forBoxes=*/false)),
      boxPipeline(createPipeline(gpu, pass, layout, /*forBoxes=*/true)) {}

Picture Painter::createPicture(VkImageUsageFlags furtherUsage) {
  VkImage image = gpu.createImage(format, kPictureExtent,
                                  VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT |
                                      VK_IMAGE_USAGE_TRANSFER_SRC_BIT | furtherUsage);
  VkImageView view = gpu.create(vkCreateImageView, vkDestroyImageView,
                                {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                 .image = image,
                                 .viewType = VK_IMAGE_VIEW_TYPE_2D,
                                 .format = format,
                                 .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}});
  return {image, view,
          gpu.create(vkCreateFramebuffer, vkDestroyFramebuffer,
                     {.sType = VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO,
                      .renderPass = pass,
                      .attachmentCount = 1,
                      .pAttachments = &view,
                      .width = kPictureExtent.width,
                      .height = kPictureExtent.height,
                      .layers = 1})};
}

void Painter::beginPass(VkCommandBuffer commands, const Picture &picture, Use before,
                        VkPipeline pipeline) const {
  barrier(commands, picture.image, before, kDrawnOn);
  VkRenderPassBeginInfo info{.sType = VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO,
                             .renderPass = pass,
                             .framebuffer = picture.framebuffer,
                             .renderArea = {.extent = kPictureExtent}};
  vkCmdBeginRenderPass(commands, &info, VK_SUBPASS_CONTENTS_INLINE);
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
}

void Painter::drawScene(VkCommandBuffer commands, const Picture &picture, int frame,
                        Look look) const {
  const int32_t scene[] = {frame, static_cast<int32_t>(look)};
  beginPass(commands, picture, {VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, 0}, scenePipeline);
  vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_FRAGMENT_BIT, 0, sizeof(scene), scene);
  vkCmdDraw(commands, 3, 1, 0, 0);
  endPass(commands, picture);
}

void Painter::drawBoxes(VkCommandBuffer commands, const Picture &picture, VkBuffer boxes,
                        VkBuffer draw) const {
  const VkDeviceSize start = 0;
  beginPass(commands, picture, kCopiedFrom, boxPipeline);
  vkCmdBindVertexBuffers(commands, 0, 1, &boxes, &start);
  vkCmdDrawIndirect(commands, draw, 0, 1, 0);
  endPass(commands, picture);
}
