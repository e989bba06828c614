// Operators that look along whole axes.
#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Ops/Fourier.h"
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Import/TFLite/Operators.h"

#include <set>

namespace modelc::tflite {
namespace {

using enum ElementType;

Tensor reduceWith(Node &n, const std::function<Tensor(const Tensor &, const Axes &)> &apply) {
  Tensor x = n[0];
  if (x.getRank() == 0)
    return x;
  std::set<int64_t> distinct;
  for (int64_t axis : n.getIntegers(1))
    distinct.insert(x.resolveAxis(axis));
  Axes axes(distinct.begin(), distinct.end());
  Tensor result = axes.empty() ? x : apply(x, axes);
  return n.get<ReducerOptions>().keep_axes() ? result : squeeze(result, axes);
}

auto reduction(Reduction kind) {
  return [kind](Node &n) { return reduceWith(n, std::bind_front(reduce, kind)); };
}

auto position(Reduction kind) {
  return [kind](Node &n) { return findExtreme(kind, n.getRaw(0), n.getInteger(1)); };
}

Results buildTopK(Node &n) {
  Tensor x = n.getCodes(0);
  const Size &length = x.getExtent(-1);
  Size count = readSize(n.getRaw(1), "k", length.getMax());
  n.builder.require(min(count, length - count),
                    "k=" + count.str() + " does not fit an axis of " + length.str());
  Tensor positions = findTop(x, max(count, 0), /*largest=*/true);
  return {takeAlongLast(x, positions), positions};
}

Tensor buildL2Normalization(Node &n) {
  constexpr double kLeastNorm = 1e-6;
  Tensor x = n[0], norm = sqrt(reduce(Reduction::Sum, x * x, {-1}));
  return activate(x / maximum(norm, like(norm, kLeastNorm)), n.get<L2NormOptions>().activation());
}

Tensor buildLocalResponse(Node &n) {
  const auto &options = n.get<LocalResponseNormalizationOptions>();
  Tensor x = n[0], sums = sumNearbySquares(x, {-1}, int64_t{2} * options.radius() + 1);
  return x * pow(options.bias() + options.alpha() * sums, like(x, -options.beta()));
}

Tensor buildFourier(Node &n) {
  Shape lengths = n.getShape(1);
  if (lengths.size() != 2)
    refuse("it needs two lengths, but has {0}", lengths.size());
  n.builder.require(min(lengths[0], lengths[1]) - 1, "the lengths must be positive");
  Complex rows = fourier({n[0], {}}, lengths[1], floorDiv(lengths[1], 2) + 1);
  Complex both = fourier({swapWithLast(rows.real, -2), swapWithLast(rows.imaginary, -2)},
                         lengths[0], lengths[0]);
  return n.builder.list({swapWithLast(both.real, -2), swapWithLast(both.imaginary, -2)});
}

} // namespace

Operators getReductionOperators() {
  return {
      {"ARG_MAX", position(Reduction::Max)},
      {"ARG_MIN", position(Reduction::Min)},
      {"CUMSUM",
       [](Node &n) {
         const auto &o = n.get<CumsumOptions>();
         return accumulate(Reduction::Sum, n[0], n.getInteger(1), o.exclusive(), o.reverse());
       }},
      {"L2_NORMALIZATION", buildL2Normalization},
      {"LOCAL_RESPONSE_NORMALIZATION", buildLocalResponse},
      {"LOG_SOFTMAX", [](Node &n) { return logSoftmax(n[0], {-1}); }},
      {"MEAN", [](Node &n) { return reduceWith(n, mean); }},
      {"REDUCE_ALL", reduction(Reduction::Min)},
      {"REDUCE_ANY", reduction(Reduction::Max)},
      {"REDUCE_MAX", reduction(Reduction::Max)},
      {"REDUCE_MIN", reduction(Reduction::Min)},
      {"REDUCE_PROD", reduction(Reduction::Product)},
      {"RFFT2D", buildFourier},
      {"SOFTMAX",
       [](Node &n) {
         float beta = n.get<SoftmaxOptions>().beta();
         return softmax(beta == 1 ? n[0] : n[0] * beta, {-1});
       }},
      {"SUM", reduction(Reduction::Sum)},
      {"TOPK_V2", buildTopK},
  };
}

} // namespace modelc::tflite
