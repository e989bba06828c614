// A device's limits and features, as `modelc devices --profile` prints them.
#pragma once

#include "dialects/Base/Capabilities.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace modelc {

/// The rows, the columns and the depth.
using MatrixShape = std::array<int64_t, 3>;

/// The defaults are what Vulkan 1.1 guarantees.
struct Profile {
  std::string family = "portable";
  int64_t subgroupSize = 0, workgroupSize = 128, sharedBytes = 16384, storageBuffers = 4;
  int64_t bindingBytes = 128 << 20;
  std::vector<Feature> features;
  /// The shapes of cooperative matrices of f16 into f32, and of i8 into i32.
  std::vector<MatrixShape> matrices, byteMatrices;

  bool has(Feature feature) const { return std::ranges::count(features, feature) != 0; }
};

/// Throws a Refusal that names `source`.
Profile parseProfile(std::string_view content, const std::string &source);

} // namespace modelc
