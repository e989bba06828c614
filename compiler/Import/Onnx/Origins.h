// Which of the model's inputs a value comes from, so that a refusal can name those to fix.
#pragma once

#include "compiler/Builder/Core/Builder.h"

#include <set>
#include <unordered_map>

namespace modelc::onnx_import {

class Origins {
public:
  void addInput(const std::string &name, const Tensor &tensor);
  void addResult(const Tensor &result, const std::vector<Tensor> &operands);

  /// The inputs whose elements, not just their shapes, `tensor` depends on.
  std::set<std::string> findInputs(const Tensor &tensor) const;

private:
  struct Origin {
    /// Keeps the key's address from being used again.
    Tensor tensor;
    std::optional<std::string> input;
    std::vector<const TensorState *> operands;
  };
  std::unordered_map<const TensorState *, Origin> origins;
};

} // namespace modelc::onnx_import
