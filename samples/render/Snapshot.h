// Copies of one frame for --save. The loop itself needs nothing on the host.
#pragma once

#include "Painter.h"

#include <map>
#include <string>

class Snapshot {
public:
  explicit Snapshot(Gpu &gpu) : gpu(gpu) {}

  /// The file will have the picture's own bytes, unless `suffix` ends in ".ppm".
  void record(VkCommandBuffer commands, const Picture &picture, const std::string &suffix);
  /// The file will end in ".txt", and have `boxCount` lines of four numbers.
  void recordBoxes(VkCommandBuffer commands, const Buffer &boxes);
  /// After the frame's fence. Each file's name is `stem` and its suffix.
  void save(const std::string &stem) const;

  int64_t boxCount = 0;

private:
  VkBuffer getCopy(const std::string &suffix, VkDeviceSize size);

  Gpu &gpu;
  std::map<std::string, Buffer> copies;
};
