#pragma once

#include "compiler/Builder/Core/Ops.h"
#include "compiler/Builder/Numerics/Fraction.h"

namespace modelc {

struct Resampling {
  /// Where output position `o` lies in the input.
  enum class Coordinates : uint8_t {
    /// (o + 0.5) / scale - 0.5
    HalfPixel,
    /// HalfPixel, centred again after the output's size was rounded.
    Symmetric,
    /// HalfPixel, but 0 for an output of one.
    PytorchHalfPixel,
    /// (o + 0.5) / scale
    ShiftedHalf,
    /// The first and last positions meet.
    AlignCorners,
    /// o / scale
    Asymmetric,
  };
  /// All but the last two pick the nearest element. Legacy rounds down to grow and up to shrink.
  enum class Filter : uint8_t { RoundHalfDown, RoundHalfUp, Floor, Ceil, Legacy, Linear, Cubic };

  Coordinates coordinates = Coordinates::HalfPixel;
  Filter filter = Filter::Linear;
  double cubicCoefficient = -0.75;
  /// Gives no weight to taps outside the input, rather than repeating the edge.
  bool excludeOutside = false;
  /// Widens a linear or cubic filter by as much as the axis shrinks.
  bool antialias = false;

  bool isNearest() const { return filter != Filter::Linear && filter != Filter::Cubic; }
};

/// Resizes one axis to `extent`, which is its own extent times `scale`, rounded. Only the nearest
/// filters take integers.
Tensor resample(const Tensor &x, int64_t axis, const Size &extent, const Fraction &scale,
                const Resampling &method);

/// Like `resample`, but output position `o` lies at the float32 `coordinates[o]` in the input.
Tensor resampleAt(const Tensor &x, int64_t axis, const Tensor &coordinates, const Fraction &scale,
                  const Resampling &method);

} // namespace modelc
