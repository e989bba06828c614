// Sampling an image on a grid whose coordinates run from -1 to 1, with the last axis first.
#include "compiler/Builder/Numerics/Floats.h"
#include "compiler/Builder/Ops/Interpolation.h"
#include "compiler/Import/Onnx/Operators.h"

namespace modelc::onnx_import {
namespace {

/// Folds a coordinate into [low, low + span], as between two mirrors.
Tensor reflect(const Tensor &coordinate, double low, const Tensor &span) {
  Tensor period = maximum(2 * span, like(span, 1)), phase = abs(coordinate - low) % period;
  return low + minimum(phase, period - phase);
}

Tensor buildGridSample(Node &n) {
  Tensor x = n[0], grid = castTo(n[1], getWorkingFloat(n[1]));
  int64_t rank = x.getRank() - 2;
  std::string mismatch =
      "a grid of shape " + toString(grid.getShape()) + " does not fit " + toString(x.getShape());
  if (rank < 1 || grid.getRank() != x.getRank())
    throw Refusal(mismatch);
  n.builder.requireEqual(grid.getExtent(0), x.getExtent(0), mismatch);
  n.builder.requireEqual(grid.getExtent(-1), rank, mismatch);
  std::string mode = n.getChoice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  std::string padding = n.getChoice("padding_mode", {"zeros", "border", "reflection"});
  bool alignsCorners = n.getInt("align_corners", 0) != 0;

  Shape shape = {x.getExtent(0), x.getExtent(1)};
  shape.insert(shape.end(), grid.getShape().begin() + 1, grid.getShape().end() - 1);
  std::vector<Taps> reads;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Size &extent = x.getExtent(axis + 2);
    double low = alignsCorners ? 0 : -0.5;
    Tensor span = n.builder.fromIndices(grid.getType(), {}, alignsCorners ? extent - 1 : extent);
    Tensor relative = unsqueeze(squeeze(slice(grid, -1, rank - 1 - axis, 1), {-1}), {1});
    Tensor at = (spreadCoordinates(relative, shape) + 1) * 0.5 * span + low;
    if (padding == "reflection")
      at = reflect(at, low, span);
    Taps taps = mode == "nearest"         ? Taps{{roundEven(at), like(at, 1)}}
                : mode.ends_with("cubic") ? getCubicTaps(at, -0.75)
                                          : getLinearTaps(at);
    // The nearer taps of other filters reach only the edge, which is its own reflection.
    if (padding == "reflection" && mode.ends_with("cubic"))
      for (Tap &tap : taps)
        tap.coordinate = reflect(tap.coordinate, low, span);
    reads.push_back(padding == "zeros" ? dropOutside(taps, extent) : taps);
  }
  Indices leading = pick(indicesOf(shape), allAxes(2));
  if (isFloat(x.getType()))
    return interpolate(x, shape, leading, reads);
  if (mode != "nearest")
    return castTo(interpolate(castTo(x, ElementType::Float32), shape, leading, reads), x.getType());
  // Integers do not all survive a trip through float32.
  std::vector<Position> positions;
  Tensor weight = like(grid, 1);
  for (int64_t axis = 2; axis < x.getRank(); ++axis) {
    const Tap &tap = reads[axis - 2][0];
    positions.push_back({axis, clampToPosition(tap.coordinate, x.getExtent(axis))});
    weight = weight * tap.weight;
  }
  return where(weight > 0, gather(x, shape, indicesOf(shape), positions, OutOfRange::Impossible),
               like(x, 0));
}

Tensor buildAffineGrid(Node &n) {
  Tensor theta = n[0];
  Shape size = n.getShape(1);
  int64_t rank = std::ssize(size) - 2;
  std::string mismatch =
      "matrices of shape " + toString(theta.getShape()) + " do not fit the size " + toString(size);
  if (rank < 1 || theta.getRank() != 3 || !isFloat(theta.getType()))
    throw Refusal(mismatch);
  n.builder.requireEqual(theta.getExtent(0), size[0], mismatch);
  n.builder.requireEqual(theta.getExtent(1), rank, mismatch);
  n.builder.requireEqual(theta.getExtent(2), rank + 1, mismatch);
  bool alignsCorners = n.getInt("align_corners", 0) != 0;
  Shape shape = size;
  shape.erase(shape.begin() + 1);
  shape.emplace_back(rank);
  Indices at = indicesOf(shape);
  auto column = [&](int64_t which) { return view(theta, shape, {at[0], at.back(), which}); };
  Tensor grid = column(rank);
  for (int64_t axis = 1; axis <= rank; ++axis) {
    Size span = alignsCorners ? max(shape[axis] - 1, 1) : shape[axis];
    Size twice = 2 * at[axis] + (alignsCorners ? 0 : 1) - span;
    Tensor relative = n.builder.fromIndices(getWorkingFloat(theta), shape, twice) /
                      n.builder.fromIndices(getWorkingFloat(theta), {}, span);
    grid = grid + relabel(relative, theta.getType()) * column(rank - axis);
  }
  return grid;
}

} // namespace

Operators getSamplingOperators() {
  return {
      {"AffineGrid", 20, buildAffineGrid},
      {"GridSample", 16, buildGridSample},
      {"GridSample", 1, buildGridSample, kMicrosoft},
  };
}

} // namespace modelc::onnx_import
