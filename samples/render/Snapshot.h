// Copies of one frame for --save. The loop itself needs nothing on the host.
#pragma once

#include "Painter.h"

#include <string>

class Snapshot {
public:
  Snapshot(Gpu &gpu, VkDeviceSize boxBytes);

  void recordScene(VkCommandBuffer commands, const Picture &picture) const;
  void recordResult(VkCommandBuffer commands, const Picture &picture, VkBuffer faces) const;
  /// After the frame's fence: writes STEM-scene.ppm, STEM.ppm and STEM.txt, with a box on each
  /// line.
  void save(const std::string &stem, int64_t count) const;

private:
  Buffer scene, result, boxes;
};
