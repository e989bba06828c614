#include "compiler/Import/Onnx/Origins.h"

#include <unordered_set>

namespace modelc::onnx_import {

static constexpr int64_t kMostElementsToFix = 256;

void Origins::addInput(const std::string &name, const Tensor &tensor) {
  if (tensor)
    origins.try_emplace(&tensor.getState(), Origin{tensor, name, {}});
}

void Origins::addResult(const Tensor &result, const std::vector<Tensor> &operands) {
  if (!result || result.getKnown())
    return;
  Origin origin{result, std::nullopt, {}};
  for (const Tensor &operand : operands)
    if (operand && origins.contains(&operand.getState()))
      origin.operands.push_back(&operand.getState());
  if (!origin.operands.empty())
    origins.try_emplace(&result.getState(), std::move(origin));
}

std::set<std::string> Origins::findInputs(const Tensor &tensor) const {
  std::set<std::string> names;
  std::unordered_set<const TensorState *> seen;
  for (std::vector<const TensorState *> pending = {&tensor.getState()}; !pending.empty();) {
    auto found = origins.find(pending.back());
    pending.pop_back();
    if (found == origins.end() || !seen.insert(found->first).second)
      continue;
    const Origin &origin = found->second;
    // Nobody wants to fix an image.
    if (origin.input && countElements(origin.tensor.getShape()).getMax() <= kMostElementsToFix)
      names.insert(*origin.input);
    pending.insert(pending.end(), origin.operands.begin(), origin.operands.end());
  }
  return names;
}

} // namespace modelc::onnx_import
