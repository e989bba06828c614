// Crops, turns and resizes a picture whose place in memory, like the crop, is known only at run
// time. Positions are clamped and gathers are guarded, so no parameter can reach stray memory.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

/// Three planes in one vector: element (y, x) of a plane is at offset + y * stride + x * step.
struct Planes {
  Tensor bits;
  ElementType type;
  /// The picture's size, as float32 scalars.
  Tensor width, height;
  /// int32, in the shape of the result: the three above, and the extents of the plane.
  Tensor offset, stride, step, columns, rows;
  /// A plane's elements for each pixel along one axis. Null stands for 1.
  Tensor density;
  OutOfRange outOfRange = OutOfRange::Impossible;
};

/// The fields of a region: x, y, width, height, degrees clockwise, mirror and letterbox.
constexpr int64_t kRegionFields = 7;

/// Samples each plane bilinearly. The result is float32 [3, height, width], and is `fill` where it
/// lies outside the region or the picture.
Tensor samplePlanes(const Planes &planes, const Tensor &region, const Tensor &fill);

/// A vector's element, spread over a shape. Arithmetic on such tensors stays in one kernel.
Tensor spreadField(const Tensor &vector, int64_t field, const Shape &shape);
/// Takes index `i` of the first axis from `choices[i]`. All have the same shape.
Tensor chooseByIndex(const std::vector<Tensor> &choices);

} // namespace modelc
