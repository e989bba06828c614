// A device's limits and features, as `modelc devices --profile` prints them.
#pragma once

#include "dialects/Base/Capabilities.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace modelc {

/// The defaults are what Vulkan 1.1 guarantees.
struct Profile {
  std::string family = "portable";
  int64_t subgroupSize = 0, workgroupSize = 128, sharedBytes = 16384, storageBuffers = 4;
  int64_t bindingBytes = 128 << 20;
  std::vector<Feature> features;
  /// The rows, columns and depth of each cooperative product of f16 into f32.
  std::vector<std::vector<int64_t>> matrices;

  bool has(Feature feature) const { return std::ranges::count(features, feature) != 0; }
};

/// Throws a Refusal that names `source`.
Profile parseProfile(std::string_view content, const std::string &source);

} // namespace modelc
