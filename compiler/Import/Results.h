#pragma once

#include "compiler/Builder/Core/Builder.h"

namespace modelc {

/// A node's outputs. Most handlers just return one tensor.
struct Results : std::vector<Tensor> {
  using std::vector<Tensor>::vector;
  Results(const Tensor &only) : std::vector<Tensor>(1, only) {}
  Results(std::vector<Tensor> all) : std::vector<Tensor>(std::move(all)) {}
};

} // namespace modelc
