// Crops, turns and resizes a picture whose place in memory, like the crop, is known only at run
// time. Positions are clamped and gathers are guarded, so no parameter can reach stray memory.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

struct Planes {
  /// The picture's size, as float32 scalars.
  Tensor width, height;
  /// int32, in the shape of the result: the extents of each element's plane.
  Tensor columns, rows;
  /// The float32 values at such positions.
  std::function<Tensor(const Tensor &row, const Tensor &column)> read;
  /// A plane's elements for each pixel along one axis. Null stands for 1.
  Tensor density;
};

/// Reads planes that lie in one vector of bits, at offset + row * stride + column * step.
decltype(Planes::read) readStrided(const Tensor &bits, ElementType type, const Tensor &offset,
                                   const Tensor &stride, const Tensor &step, OutOfRange outOfRange);

/// The fields of a region: x, y, width, height, degrees clockwise, mirror and letterbox.
constexpr int64_t kRegionFields = 7;

/// Samples each plane bilinearly. The result is float32 [planes, height, width], and is `fill`
/// where it lies outside the region or the picture.
Tensor samplePlanes(const Planes &planes, const Tensor &region, const Tensor &fill);

/// A vector's element, spread over a shape. Arithmetic on such tensors stays in one kernel.
Tensor spreadField(const Tensor &vector, int64_t field, const Shape &shape);
/// Takes index `i` of the first axis from `choices[i]`. All have the same shape.
Tensor chooseByIndex(const std::vector<Tensor> &choices);

} // namespace modelc
