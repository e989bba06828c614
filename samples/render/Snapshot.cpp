#include "Snapshot.h"

#include <fstream>

namespace {

constexpr size_t kPictureBytes = size_t{4} * kPictureExtent.width * kPictureExtent.height;

void copyPicture(VkCommandBuffer commands, const Picture &picture, const Buffer &copy) {
  VkBufferImageCopy whole{.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                          .imageExtent = {kPictureExtent.width, kPictureExtent.height, 1}};
  vkCmdCopyImageToBuffer(commands, picture.image, kCopiedFrom.layout, copy.handle, 1, &whole);
}

void savePicture(const std::string &path, const Buffer &copy) {
  std::ofstream file(path, std::ios::binary);
  file << "P6 " << kPictureExtent.width << " " << kPictureExtent.height << " 255\n";
  for (size_t at = 0; at < kPictureBytes; at += 4)
    file.write(static_cast<const char *>(copy.mapping) + at, 3);
  if (!file.flush())
    fail((path + ": cannot write the file").c_str());
}

} // namespace

Snapshot::Snapshot(Gpu &gpu, VkDeviceSize boxBytes)
    : scene(gpu.createBuffer(kPictureBytes, VK_BUFFER_USAGE_TRANSFER_DST_BIT, /*onHost=*/true)),
      result(gpu.createBuffer(kPictureBytes, VK_BUFFER_USAGE_TRANSFER_DST_BIT, /*onHost=*/true)),
      boxes(gpu.createBuffer(boxBytes, VK_BUFFER_USAGE_TRANSFER_DST_BIT, /*onHost=*/true)) {}

void Snapshot::recordScene(VkCommandBuffer commands, const Picture &picture) const {
  copyPicture(commands, picture, scene);
}

void Snapshot::recordResult(VkCommandBuffer commands, const Picture &picture,
                            VkBuffer faces) const {
  copyPicture(commands, picture, result);
  VkBufferCopy whole{.size = boxes.size};
  vkCmdCopyBuffer(commands, faces, boxes.handle, 1, &whole);
  barrier(commands, kCopiedTo, {VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT});
}

void Snapshot::save(const std::string &stem, int64_t count) const {
  savePicture(stem + "-scene.ppm", scene);
  savePicture(stem + ".ppm", result);
  std::ofstream file(stem + ".txt");
  for (int64_t index = 0; index < 4 * count; ++index)
    file << static_cast<const float *>(boxes.mapping)[index] << (index % 4 == 3 ? "\n" : " ");
}
