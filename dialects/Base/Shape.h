// Shapes and positions in them, as lists of sizes.
#pragma once

#include "dialects/Base/Size.h"

namespace modelc {

using Shape = std::vector<Size>;
/// One index formula for each axis.
using Indices = std::vector<Size>;
using Axes = std::vector<int64_t>;

Size countElements(std::span<const Size> shape);

/// The indices d0, d1, ... that run over `shape`.
Indices indicesOf(std::span<const Size> shape);

/// The row-major offset of a position.
Size linearize(std::span<const Size> indices, std::span<const Size> shape);
/// The position at a row-major offset.
Indices delinearize(Size offset, std::span<const Size> shape);

/// `values[axes[0]], values[axes[1]], ...`
std::vector<Size> pick(std::span<const Size> values, std::span<const int64_t> axes);
/// The inverse of `pick`: sets `values[axes[i]]` to `picked[i]`.
void place(std::vector<Size> &values, std::span<const int64_t> axes, std::span<const Size> picked);

/// 0, 1, ... rank - 1
Axes allAxes(size_t rank);
Axes invertPermutation(std::span<const int64_t> permutation);

/// Such as "[batch, 3, 224]".
std::string toString(std::span<const Size> shape);

} // namespace modelc
