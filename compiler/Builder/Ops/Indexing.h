// Ways to cut, pad and index a tensor that several model formats have.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

Tensor flatten(const Tensor &x);
Tensor swapWithLast(const Tensor &x, int64_t axis);
/// The axes from `first` on.
Axes getAxesFrom(const Tensor &x, int64_t first);

/// NumPy's `x[from:to:step]` along an axis.
Tensor sliceBetween(const Tensor &x, int64_t axis, const Size &from, const Size &to, int64_t step);
/// The parts must add up to the axis.
/// The same for integer scalars, which may be known only at run time.
Tensor sliceBetween(const Tensor &x, int64_t axis, const Tensor &from, const Tensor &to,
                    int64_t step);
std::vector<Tensor> split(const Tensor &x, int64_t axis, const Shape &parts);
Tensor tile(const Tensor &x, const Shape &repeats);
/// Demands that no extent is negative, and gives a shape whose bounds show it.
Shape requireExtents(Builder &builder, Shape shape);
/// One extent of -1 takes what the others leave.
Tensor reshapeInferring(const Tensor &x, Shape shape);

/// These two take [batch, channels, height, width]. A deep channel is (row, column, channel) of a
/// block or, with `channelsOutside`, (channel, row, column).
Tensor depthToSpace(const Tensor &x, int64_t block, bool channelsOutside = false);
Tensor spaceToDepth(const Tensor &x, int64_t block);

/// Reflect leaves out the edge element, and Symmetric repeats it.
enum class Padding : uint8_t { Constant, Reflect, Symmetric, Edge, Wrap };
/// There is a number before and after each axis, and a negative one crops. `value` is a scalar.
Tensor pad(Tensor x, Shape before, const Shape &after, Padding mode, const Tensor &value);

/// NumPy's `take_along_axis` on the last axis. The caller answers for the positions.
Tensor takeAlongLast(const Tensor &x, const Tensor &positions);
/// Each tuple on the last axis of `tuples` indexes `x`, after the `shared` axes that both have.
Tensor takeTuples(const Tensor &x, const Tensor &tuples, int64_t shared);
/// Reverses the first `lengths[i]` steps of item `i`.
Tensor reverseSequences(const Tensor &x, const Tensor &lengths, int64_t batch, int64_t time);
/// The int64 coordinates, [axes, count], of row-major int32 offsets.
Tensor toCoordinates(Tensor offsets, const Shape &shape);

} // namespace modelc
