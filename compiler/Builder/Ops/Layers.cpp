// Activations and other formulas of one element, normalisations, and the matrix product.
#include "compiler/Builder/Ops/Layers.h"

#include <numbers>

namespace modelc {

Tensor sign(const Tensor &x) { return where(x > 0, like(x, 1), where(x < 0, like(x, -1), x)); }

Tensor floorMod(const Tensor &lhs, const Tensor &rhs) {
  Tensor rest = lhs % rhs;
  return where(((rest < 0) & (rhs > 0)) | ((rest > 0) & (rhs < 0)), rest + rhs, rest);
}

Tensor integerPower(const Tensor &base, const Tensor &exponent) {
  Tensor result = like(base, 1), square = base;
  // Any larger power of a base beyond 1 has overflowed.
  constexpr int kExponentBits = 7;
  for (int bit = 0; bit < kExponentBits; ++bit) {
    Tensor isSet = castTo(shiftRight(exponent, like(exponent, bit)) & 1, ElementType::Bool);
    result = result * where(isSet, square, like(base, 1));
    square = square * square;
  }
  Tensor vanishes = (exponent < 0) | ((exponent > 0) & equal(base, like(base, 0)));
  return where(vanishes & ~equal(abs(base), like(base, 1)), like(base, 0), result);
}

Tensor relu(const Tensor &x) { return maximum(x, like(x, 0)); }

Tensor leakyRelu(const Tensor &x, const Tensor &slope) { return where(x < 0, x * slope, x); }

Tensor elu(const Tensor &x, double alpha) {
  return where(x < 0, alpha * expm1(minimum(x, like(x, 0))), x);
}

Tensor hardSwish(const Tensor &x) { return x * clip(x * (1. / 6) + 0.5, 0, 1); }

Tensor clip(const Tensor &x, double low, double high) {
  return minimum(maximum(x, like(x, low)), like(x, high));
}

// No formula here lets `exp` overflow: a device may assume that infinities do not occur.
Tensor sigmoid(const Tensor &x) {
  Tensor small = exp(-abs(x));
  return where(x < 0, small, like(x, 1)) / (1 + small);
}

Tensor softplus(const Tensor &x) { return relu(x) + log1p(exp(-abs(x))); }

Tensor gelu(const Tensor &x) { return 0.5 * x * (1 + erf(x * (1 / std::numbers::sqrt2))); }

Tensor tanhGelu(const Tensor &x) {
  constexpr double kScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return 0.5 * x * (1 + tanh(kScale * (x + 0.044715 * x * x * x)));
}

Tensor softmax(const Tensor &x, const Axes &axes) {
  Tensor e = exp(x - reduce(Reduction::Max, x, axes));
  return e * (1 / reduce(Reduction::Sum, e, axes));
}

Tensor logSoftmax(const Tensor &x, const Axes &axes) {
  Tensor shifted = x - reduce(Reduction::Max, x, axes);
  return shifted - log(reduce(Reduction::Sum, exp(shifted), axes));
}

Standardized standardize(const Tensor &x, const Axes &axes, double epsilon) {
  // Two passes: the mean of squares less the squared mean cancels to nothing for large values.
  Tensor average = mean(x, axes), centered = x - average;
  Tensor inverseDeviation = 1 / sqrt(mean(centered * centered, axes) + epsilon);
  return {centered * inverseDeviation, average, inverseDeviation};
}

Tensor sumNearbySquares(const Tensor &x, const Axes &axes, int64_t size) {
  if (size < 1 || size > INT32_MAX)
    refuse("the size must be a positive 32-bit number, but is {0}", size);
  Shape shape = x.getShape();
  shape.insert(shape.end(), axes.size(), size);
  Indices all = indicesOf(shape), indices = pick(all, allAxes(x.getRank()));
  for (size_t i = 0; i < axes.size(); ++i) {
    Size &index = indices[x.resolveAxis(axes[i])];
    index = index + all[x.getRank() + i] - (size - 1) / 2;
  }
  Tensor window = view(x, shape, indices, 0);
  return reduceWindow(Reduction::Sum, window * window, std::ssize(axes));
}

Tensor matmul(const Tensor &lhs, const Tensor &rhs) {
  if (lhs.getRank() == 0 || rhs.getRank() == 0)
    refuse("cannot multiply {0} by {1}: a matrix product takes no scalar", toString(lhs.getShape()),
           toString(rhs.getShape()));
  if (lhs.getRank() == 1)
    return squeeze(matmul(unsqueeze(lhs, {0}), rhs), {rhs.getRank() == 1 ? -1 : -2});
  if (rhs.getRank() == 1)
    return squeeze(matmul(lhs, unsqueeze(rhs, {1})), {-1});
  auto batchOf = [](const Tensor &x) {
    return Shape(x.getShape().begin(), x.getShape().end() - 2);
  };
  Shape batch = broadcastShapes(lhs.getBuilder(), batchOf(lhs), batchOf(rhs));
  auto row = static_cast<int64_t>(batch.size());
  int64_t column = row + 1, depth = row + 2;

  // An operand leaves out the batch loops along which it repeats, so those count as rows or
  // columns.
  auto prepare = [&](const Tensor &x, const Tensor &other, int64_t first, int64_t second) {
    Shape shape = batch;
    Axes loops, repeated;
    for (int64_t loop = 0; loop < row; ++loop) {
      int64_t axis = loop - row - 2;
      auto repeats = [&](const Tensor &t) { return axis < -t.getRank() || t.getExtent(axis) == 1; };
      if (repeats(x) && (!repeats(other) || first != row)) {
        shape[loop] = 1;
        repeated.push_back(loop);
      } else {
        loops.push_back(loop);
      }
    }
    shape.insert(shape.end(), {x.getExtent(-2), x.getExtent(-1)});
    loops.insert(loops.end(), {first, second});
    if (static_cast<int64_t>(repeated.size()) == row && x.getRank() == 2)
      return std::pair(x, loops);
    return std::pair(squeeze(broadcastTo(x, shape), repeated), loops);
  };
  auto [left, leftLoops] = prepare(lhs, rhs, row, depth);
  auto [right, rightLoops] = prepare(rhs, lhs, depth, column);
  return contract(left, leftLoops, right, rightLoops, allAxes(depth));
}

} // namespace modelc
