// Reads a tensor between its elements, at coordinates that are data. Coordinates and weights are
// float32, and element `i` lies at coordinate `i`.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

/// A whole coordinate, and how much the element there counts.
struct Tap {
  Tensor coordinate, weight;
};
using Taps = std::vector<Tap>;

/// The weight at a distance, for the linear filter and for Keys' cubic with the parameter `a`.
Tensor weighLinear(const Tensor &distance);
Tensor weighCubic(const Tensor &distance, double a);

/// Lets each element of `shape` work out its own taps, which costs less than storing them.
Tensor spreadCoordinates(const Tensor &coordinates, const Shape &shape);
Taps getLinearTaps(const Tensor &coordinate);
Taps getCubicTaps(const Tensor &coordinate, double a);
/// Takes the weight from taps outside [0, extent), as if the tensor were padded with zeros.
Taps dropOutside(Taps taps, const Size &extent);

/// A size as a float32 scalar.
Tensor toFloat(Builder &builder, const Size &size);
/// The nearest int32 position in [0, extent).
Tensor clampToPosition(const Tensor &coordinate, const Size &extent);

/// Reads `x` once for each choice of one tap on each of its last axes, and weighs what it read.
/// `leading` gives the indices of the other axes, or `positions` do, as for `gather`. Taps
/// broadcast to `shape`, and one outside `x` reads the edge.
std::vector<Tensor> readTaps(const Tensor &x, const Shape &shape, const Indices &leading,
                             const std::vector<Taps> &taps,
                             const std::vector<Position> &positions = {});
/// The sum of `readTaps`.
Tensor interpolate(const Tensor &x, const Shape &shape, const Indices &leading,
                   const std::vector<Taps> &taps, const std::vector<Position> &positions = {});

} // namespace modelc
