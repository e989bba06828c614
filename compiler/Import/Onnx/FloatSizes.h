// Follows symbolic sizes through float arithmetic, which is how exporters scale a shape:
//
//   Shape -> Cast to float -> Mul by 0.75 -> Floor -> Cast to int64     is     (3 * h) floordiv 4
//
// The Builder knows floats only as numbers, so each such element is kept here as an exact fraction.
// The model rounds at every step and a fraction does not. So where a value becomes whole again, the
// model's own arithmetic is replayed at every size in range, and has the last word.
#pragma once

#include "compiler/Builder/Core/Builder.h"
#include "compiler/Builder/Numerics/Fraction.h"

#include <unordered_map>

namespace modelc::onnx_import {

class FloatSizes {
public:
  using Tensors = std::vector<Tensor>;

  /// Looks at a standard operator that has just been built, and replaces a result that is now
  /// known. `rebuild` builds the same node on other inputs.
  void follow(const std::string &name, const Tensors &inputs, Tensors &results,
              const std::function<Tensors(Tensors)> &rebuild);

  /// Nothing unless the tensor is followed.
  std::optional<std::vector<Fraction>> getFractions(const Tensor &tensor) const;

  struct Element;
  using ElementRef = std::shared_ptr<const Element>;
  /// A null element could not be followed.
  using Elements = std::vector<ElementRef>;

private:
  bool isFollowed(const Tensor &tensor) const;
  /// Also takes known tensors. Empty for any other.
  Elements getElements(const Tensor &tensor) const;
  void remember(const Tensor &tensor, Elements elements);
  void followCast(const Tensor &input, Tensor &result);
  void followMovement(size_t moved, Tensors inputs, const Tensors &results,
                      const std::function<Tensors(Tensors)> &rebuild);
  Elements broadcast(const Tensor &tensor, const Shape &shape) const;

  /// The tensor keeps the key's address from being used again.
  std::unordered_map<const TensorState *, std::pair<Tensor, Elements>> followed;
};

} // namespace modelc::onnx_import
