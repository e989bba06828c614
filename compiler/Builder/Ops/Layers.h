// Layers that several model formats have, as formulas over the primitives of Ops.h. Images are
// [batch, channels, spatial...]; the order in memory is chosen later.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

Tensor sign(const Tensor &x);
/// Has the sign of `rhs`, as Python's `%` has.
Tensor floorMod(const Tensor &lhs, const Tensor &rhs);
/// Exact. A negative power is 0, except of 1 and -1.
Tensor integerPower(const Tensor &base, const Tensor &exponent);

Tensor relu(const Tensor &x);
Tensor leakyRelu(const Tensor &x, const Tensor &slope);
Tensor elu(const Tensor &x, double alpha);
Tensor hardSwish(const Tensor &x);
Tensor clip(const Tensor &x, double low, double high);
Tensor sigmoid(const Tensor &x);
Tensor softplus(const Tensor &x);
Tensor gelu(const Tensor &x);
Tensor tanhGelu(const Tensor &x);

Tensor softmax(const Tensor &x, const Axes &axes);
Tensor logSoftmax(const Tensor &x, const Axes &axes);

struct Standardized {
  Tensor result, mean, inverseDeviation;
};
/// Gives `x` a mean of 0 and a variance of 1 along the axes.
Standardized standardize(const Tensor &x, const Axes &axes, double epsilon);

/// For each element, the sum of squares over `size` neighbours along each of the axes.
Tensor sumNearbySquares(const Tensor &x, const Axes &axes, int64_t size);

/// NumPy's `matmul`.
Tensor matmul(const Tensor &lhs, const Tensor &rhs);

/// A window that slides along one spatial axis.
struct WindowAxis {
  Size kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Size padBefore, padAfter;
  /// How far a window may reach past the padding.
  Size overhang;

  Size getReach() const { return (kernel - 1) * dilation + 1; }
  /// Pads so that the result has ceil(extent / stride) positions.
  void padToKeep(const Size &extent, bool moreAfter);
};

struct Window {
  std::vector<WindowAxis> axes;
  /// Keeps a last position that reaches past the padding.
  bool roundUp = false;
};

/// `weights` are [outputs, channels / groups, kernel...].
Tensor convolve(const Tensor &x, const Tensor &weights, const Window &window, int64_t groups);
/// `weights` are [channels, outputs / groups, kernel...]. The pads are cut from the result.
Tensor convolveTransposed(const Tensor &x, const Tensor &weights, const Window &window,
                          int64_t groups);
/// Each tap moves by its own `offsets`, [batch, offset groups * taps * axes, positions...], and is
/// scaled by `mask`, [batch, offset groups * taps, positions...], unless that is null.
Tensor convolveDeformed(const Tensor &x, const Tensor &weights, const Tensor &offsets,
                        const Tensor &mask, const Window &window, int64_t groups,
                        int64_t offsetGroups);
/// Adds up windows, [batch, channels * taps, positions], where they lie in an image.
Tensor foldWindows(const Tensor &windows, const Shape &image, const Window &window);
Tensor sumPool(const Tensor &x, const Window &window);
Tensor maxPool(const Tensor &x, const Window &window);
/// The int32 offset in all of `x` of each window's first largest element.
Tensor locateMaxPool(const Tensor &x, const Window &window);
Tensor averagePool(const Tensor &x, const Window &window, bool countPadding);

} // namespace modelc
