#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace modelc {

struct TestTensor {
  std::vector<int64_t> shape;
  std::string bytes;
  /// For an output: the largest absolute difference that passes.
  double tolerance = 0;
};

/// One run from zero state, with a tensor for each of the bundle's inputs and outputs.
struct SelfCheck {
  std::vector<TestTensor> inputs, outputs;
};

} // namespace modelc
