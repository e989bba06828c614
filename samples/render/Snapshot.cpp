#include "Snapshot.h"

#include <fstream>

constexpr size_t kPictureBytes = size_t{4} * kPictureExtent.width * kPictureExtent.height;
constexpr Use kReadByHost = {VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT};

VkBuffer Snapshot::getCopy(const std::string &suffix, VkDeviceSize size) {
  if (!copies.contains(suffix))
    copies[suffix] = gpu.createBuffer(size, VK_BUFFER_USAGE_TRANSFER_DST_BIT, /*onHost=*/true);
  return copies[suffix].handle;
}

void Snapshot::record(VkCommandBuffer commands, const Picture &picture, const std::string &suffix) {
  VkBufferImageCopy whole{.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                          .imageExtent = {kPictureExtent.width, kPictureExtent.height, 1}};
  vkCmdCopyImageToBuffer(commands, picture.image, kCopiedFrom.layout,
                         getCopy(suffix, kPictureBytes), 1, &whole);
  barrier(commands, kCopiedTo, kReadByHost);
}

void Snapshot::recordBoxes(VkCommandBuffer commands, const Buffer &boxes) {
  VkBufferCopy whole{.size = boxes.size};
  vkCmdCopyBuffer(commands, boxes.handle, getCopy(".txt", boxes.size), 1, &whole);
  barrier(commands, kCopiedTo, kReadByHost);
}

void Snapshot::save(const std::string &stem) const {
  for (const auto &[suffix, copy] : copies) {
    std::ofstream file(stem + suffix, std::ios::binary);
    const auto *bytes = static_cast<const char *>(copy.mapping);
    if (suffix.ends_with(".ppm")) {
      file << "P6 " << kPictureExtent.width << " " << kPictureExtent.height << " 255\n";
      for (size_t at = 0; at < kPictureBytes; at += 4)
        file.write(bytes + at, 3);
    } else if (suffix == ".txt") {
      for (int64_t index = 0; index < 4 * boxCount; ++index)
        file << static_cast<const float *>(copy.mapping)[index] << (index % 4 == 3 ? "\n" : " ");
    } else {
      file.write(bytes, kPictureBytes);
    }
    if (!file.flush())
      fail((stem + suffix + ": cannot write the file").c_str());
  }
}
