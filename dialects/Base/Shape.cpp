#include "dialects/Base/Shape.h"

#include <numeric>

namespace modelc {

Size countElements(std::span<const Size> shape) {
  return std::accumulate(shape.begin(), shape.end(), Size(1), std::multiplies<>());
}

Indices indicesOf(std::span<const Size> shape) {
  Indices indices;
  for (const Size &extent : shape)
    indices.push_back(Size::index(static_cast<int>(indices.size()), extent));
  return indices;
}

Size linearize(std::span<const Size> indices, std::span<const Size> shape) {
  Size offset;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    offset = offset * shape[axis] + indices[axis];
  return recombine(offset);
}

Indices delinearize(Size offset, std::span<const Size> shape) {
  Indices indices(shape.size());
  // The outermost axis that is not 1 takes what is left, with no `mod`.
  size_t outermost = 0;
  while (outermost < shape.size() && shape[outermost] == 1)
    ++outermost;
  if (outermost == shape.size())
    return indices;
  for (size_t axis = shape.size() - 1; axis > outermost; --axis) {
    indices[axis] = mod(offset, shape[axis]);
    offset = floorDiv(offset, shape[axis]);
  }
  indices[outermost] = offset;
  return indices;
}

std::vector<Size> pick(std::span<const Size> values, std::span<const int64_t> axes) {
  std::vector<Size> picked;
  for (int64_t axis : axes)
    picked.push_back(values[axis]);
  return picked;
}

void place(std::vector<Size> &values, std::span<const int64_t> axes, std::span<const Size> picked) {
  for (size_t i = 0; i < axes.size(); ++i)
    values[axes[i]] = picked[i];
}

Axes allAxes(size_t rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Axes invertPermutation(std::span<const int64_t> permutation) {
  Axes inverse(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i)
    inverse[permutation[i]] = static_cast<int64_t>(i);
  return inverse;
}

std::string toString(std::span<const Size> shape) {
  std::string text;
  for (const Size &extent : shape)
    text += (text.empty() ? "" : ", ") + extent.str();
  return "[" + text + "]";
}

} // namespace modelc
