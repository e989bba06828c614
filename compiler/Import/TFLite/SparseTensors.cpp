#include "compiler/Import/TFLite/SparseTensors.h"

#include "compiler/Builder/Core/Limits.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::tflite {
namespace {

using Integers = std::vector<int64_t>;

void check(bool holds) {
  if (!holds)
    refuse("its sparse encoding is damaged");
}

Integers readList(IndexList kind, const void *list) {
  check(list != nullptr);
  if (kind == IndexList::Int32List)
    return toIntegers(static_cast<const Int32List *>(list)->values());
  if (kind == IndexList::UInt16List)
    return toIntegers(static_cast<const UInt16List *>(list)->values());
  check(kind == IndexList::UInt8List);
  return toIntegers(static_cast<const UInt8List *>(list)->values());
}

/// An axis of whole blocks, or one within a block.
struct Axis {
  int64_t extent, stride;
};

std::vector<Axis> splitIntoBlocks(const Sparsity &sparsity, const Integers &order,
                                  const Integers &shape) {
  std::vector<Axis> axes(shape.size());
  int64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0; stride *= shape[i])
    axes[i] = {shape[i], stride};
  for (int64_t blocked : toIntegers(sparsity.blocked_axes())) {
    int64_t level = llvm::find(order, std::ssize(axes)) - order.begin();
    int64_t size = getItem(sparsity.levels(), level, "sparse level").extent();
    check(blocked >= 0 && blocked < std::ssize(shape) && size > 0 &&
          axes[blocked].extent % size == 0);
    Axis whole = axes[blocked];
    axes[blocked] = {whole.extent / size, whole.stride * size};
    axes.push_back({size, whole.stride});
  }
  return axes;
}

/// From the offsets of the entries at one level to those at the next.
Integers descend(const Integers &parents, const SparseLevel &level, Axis axis, size_t most) {
  Integers children;
  if (!level.is_compressed()) {
    check(parents.size() <= most / axis.extent);
    for (int64_t parent : parents)
      for (int64_t index = 0; index < axis.extent; ++index)
        children.push_back(parent + index * axis.stride);
    return children;
  }
  Integers segments = readList(level.segments_type(), level.segments());
  Integers indices = readList(level.indices_type(), level.indices());
  check(segments.size() == parents.size() + 1 && segments[0] == 0 && llvm::is_sorted(segments) &&
        segments.back() <= std::ssize(indices));
  for (auto [number, parent] : llvm::enumerate(parents))
    for (int64_t entry = segments[number]; entry < segments[number + 1]; ++entry) {
      check(indices[entry] >= 0 && indices[entry] < axis.extent);
      children.push_back(parent + indices[entry] * axis.stride);
    }
  return children;
}

} // namespace

Bytes makeDense(Builder &builder, const Sparsity &sparsity, const Integers &shape, ElementType type,
                std::string_view values) {
  size_t width = getBitWidth(type) / 8;
  size_t count = countElements(Shape(shape.begin(), shape.end())).getConstantTerm();
  check(width > 0);
  spendOnBytes(builder, count * (width + sizeof(int64_t)));
  Integers order = toIntegers(sparsity.order()), sorted = order;
  std::vector<Axis> axes = splitIntoBlocks(sparsity, order, shape);
  llvm::sort(sorted);
  check(sorted == allAxes(axes.size()));
  Integers offsets = {0};
  for (auto [level, axis] : llvm::enumerate(order)) {
    offsets =
        descend(offsets, getItem(sparsity.levels(), static_cast<int64_t>(level), "sparse level"),
                axes[axis], count);
    spendOnBytes(builder, offsets.size() * sizeof(int64_t));
  }
  check(offsets.size() * width == values.size());
  std::string dense(count * width, '\0');
  for (auto [number, offset] : llvm::enumerate(offsets))
    values.copy(&dense[offset * width], width, number * width);
  return Bytes::own(std::move(dense));
}

} // namespace modelc::tflite
