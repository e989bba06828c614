#ifndef MODELC_RUNTIME_INPUTMATCHER_H
#define MODELC_RUNTIME_INPUTMATCHER_H

#include "bundle/Sizes.h"
#include "run/Images.h"

namespace modelc::runtime {

inline modelc_tensor plainTensorOf(const modelc_vulkan_tensor &tensor) {
  return {tensor.name, tensor.type, tensor.rank, tensor.shape, tensor.data};
}

/// Checks a caller's tensors against the model's inputs, and takes the symbols from their shapes.
/// It reads only the elements that decide a size or the entry.
class InputMatcher {
public:
  struct Input {
    /// Where the elements are.
    const modelc_vulkan_tensor *given;
    /// What one step sees: a tape without its first axis, or an image with its shape.
    modelc_tensor tensor;
    bool isTape;
    GivenImage image;
  };

  Status init(const Model &owner);

  /// Finds the entry's inputs. If its condition is false, `chosen` becomes its alternative.
  Status choose(const modelc_vulkan_run &run, const Entry *&chosen);
  /// Sets the symbols that `sizes` lacks. On success it is evaluated for the run's first step.
  Status match(const modelc_vulkan_run &run, Sizes &sizes);

  /// From the last `match`, in the model's order. They point into the caller's tensors.
  [[nodiscard]] std::span<const Input> matched() const { return inputs; }

private:
  Status matchNames(std::span<const modelc_vulkan_tensor> given);
  Status describe(size_t input, const modelc_vulkan_run &run);
  Status bindSymbols(size_t input, Sizes &sizes) const;
  Status checkSymbolicAxes(size_t input, const Sizes &sizes) const;

  /// As an expression has it. An element that the input lacks is zero.
  Status readElement(size_t input, uint32_t element, int64_t &value) const;
  Status readElements(Sizes &sizes) const;

  const Model *model = nullptr;
  const Bundle *bundle = nullptr;
  const Entry *entry = nullptr;
  Array<Input> allInputs;
  std::span<Input> inputs;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_INPUTMATCHER_H
