#include "compiler/Builder/Numerics/Trigonometry.h"

#include "compiler/Builder/Numerics/Floats.h"

#include <numbers>

namespace modelc {
namespace {

using std::numbers::ln2, std::numbers::pi;

/// Beyond this, x * x + 1 cannot be told from x * x.
double getLarge(const Tensor &x) { return isComputedAsDouble(x) ? 0x1p27 : 0x1p12; }

Tensor withSignOf(const Tensor &x, const Tensor &magnitude) {
  return where(x < 0, -magnitude, magnitude);
}

/// The angle of a direction in the first quadrant.
Tensor angle(const Tensor &y, const Tensor &x) {
  // Turning back by 45 or 90 degrees leaves at most 22.5, where a short series does.
  constexpr double kSlope = std::numbers::sqrt2 - 1;
  Tensor isFlat = y < kSlope * x, isSteep = x < kSlope * y;
  auto bySector = [&](const Tensor &flat, const Tensor &middle, const Tensor &steep) {
    return where(isFlat, flat, where(isSteep, steep, middle));
  };
  Tensor slope = bySector(y, y - x, -x) / bySector(x, y + x, y), square = slope * slope;
  int lastPower = isComputedAsDouble(x) ? 41 : 15;
  Tensor series = like(x, 1. / lastPower);
  for (int power = lastPower - 2; power > 0; power -= 2)
    series = 1. / power - square * series;
  return bySector(like(x, 0), like(x, pi / 4), like(x, pi / 2)) + slope * series;
}

/// exp(x) / 2, which is finite a little further than exp(x).
Tensor halfExp(const Tensor &x) {
  Tensor root = exp(0.5 * x);
  return 0.5 * root * root;
}

} // namespace

Tensor asin(const Tensor &x) { return withSignOf(x, angle(abs(x), sqrt((1 - x) * (1 + x)))); }

Tensor acos(const Tensor &x) { return 2 * angle(sqrt(1 - x), sqrt(1 + x)); }

Tensor atan(const Tensor &x) {
  return withSignOf(x, angle(minimum(abs(x), like(x, 0x1p60)), like(x, 1)));
}

Tensor sinh(const Tensor &x) {
  constexpr double kOneSided = 20;
  Tensor size = abs(x), grown = expm1(minimum(size, like(x, kOneSided)));
  return withSignOf(x, where(size > kOneSided, halfExp(size), 0.5 * (grown + grown / (grown + 1))));
}

Tensor cosh(const Tensor &x) { return halfExp(abs(x)) + 0.5 * exp(-abs(x)); }

Tensor asinh(const Tensor &x) {
  Tensor size = abs(x), small = minimum(size, like(x, getLarge(x))), square = small * small;
  return withSignOf(x, where(size > getLarge(x), log(size) + ln2,
                             log1p(small + square / (1 + sqrt(1 + square)))));
}

Tensor acosh(const Tensor &x) {
  Tensor excess = minimum(x, like(x, getLarge(x))) - 1;
  return where(x > getLarge(x), log(x) + ln2, log1p(excess + sqrt(excess) * sqrt(excess + 2)));
}

Tensor atanh(const Tensor &x) { return withSignOf(x, 0.5 * log1p(2 * abs(x) / (1 - abs(x)))); }

} // namespace modelc
