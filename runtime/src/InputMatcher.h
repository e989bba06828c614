#ifndef MODELC_RUNTIME_INPUTMATCHER_H
#define MODELC_RUNTIME_INPUTMATCHER_H

#include "Bundle.h"
#include "Sizes.h"

namespace modelc::runtime {

/// Checks a caller's tensors against the model's inputs, and takes the symbols from their shapes.
/// It never looks at their elements.
class InputMatcher {
public:
  Status init(const Bundle &owner);

  /// On success `sizes` is evaluated for a new run, and has passed its checks.
  Status match(std::span<const modelc_tensor> given, Sizes &sizes);

  /// The caller's tensors from the last `match`, in the model's order.
  [[nodiscard]] std::span<const modelc_tensor *const> matched() const { return tensors; }

private:
  Status matchNames(std::span<const modelc_tensor> given);
  Status checkFixedParts(size_t input) const;
  Status bindSymbols(size_t input, Sizes &sizes) const;
  Status checkSymbolicAxes(size_t input, const Sizes &sizes) const;
  Status failOnShape(size_t input) const;
  void noteInputNames() const;

  const Bundle *bundle = nullptr;
  Array<const modelc_tensor *> tensors;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_INPUTMATCHER_H
