#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Ops/Einsum.h"
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Import/Onnx/Operators.h"

#include <cmath>

namespace modelc::onnx_import {
namespace {

Tensor buildGemm(Node &n) {
  if (n[0].getRank() != 2 || n[1].getRank() != 2)
    refuse("the operands must be matrices, but have the shapes {0} and {1}",
           toString(n[0].getShape()), toString(n[1].getShape()));
  auto scale = [&](const Tensor &x, double factor) {
    if (!isFloat(x.getType()) && (factor != std::trunc(factor) || std::abs(factor) > INT32_MAX))
      refuse("integers cannot be scaled by {0}", factor);
    return factor == 1 ? x : x * factor;
  };
  Axes left = n.getInt("transA", 0) ? Axes{2, 0} : Axes{0, 2};
  Axes right = n.getInt("transB", 0) ? Axes{1, 2} : Axes{2, 1};
  Tensor product = scale(contract(n[0], left, n[1], right, {0, 1}), n.getFloat("alpha", 1));
  double beta = n.getFloat("beta", 1);
  if (!n.hasInput(2) || beta == 0)
    return product;
  return product + broadcastTo(scale(n[2], beta), product.getShape());
}

/// Gaussian elimination with the largest pivot, on every matrix at once.
Tensor buildDet(Node &n) {
  Tensor x = n[0];
  Size order = x.getExtent(-1);
  n.builder.requireEqual(x.getExtent(-2), order,
                         "the matrices of " + toString(x.getShape()) + " are not square");
  Shape batch = pick(x.getShape(), allAxes(x.getRank() - 2)),
        shape = {countElements(batch), order, order};
  auto eliminate = [&](const Tensor &step, const Tensors &carried) {
    const Tensor &a = carried[0];
    Tensor k = castTo(step, ElementType::Int32), row = countAlong(n.builder, {order}, 0);
    Tensor candidates = where(row < k, like(a, -1), abs(take(a, k, 2, OutOfRange::Impossible)));
    Tensor best =
        unsqueeze(castTo(findExtreme(Reduction::Max, candidates, 1), ElementType::Int32), {1});
    Tensor source = where(equal(row, k), best, where(equal(row, best), k, row));
    Tensor swapped =
        gather(a, shape, indicesOf(shape), {{1, unsqueeze(source, {2})}}, OutOfRange::Impossible);
    Tensor pivotRow = take(swapped, k, 1, OutOfRange::Impossible);
    Tensor pivot = unsqueeze(take(pivotRow, k, 1, OutOfRange::Impossible), {1});
    Tensor factors = where((row > k) & (abs(pivot) > 0),
                           take(swapped, k, 2, OutOfRange::Impossible) / pivot, like(a, 0));
    return Trip{{swapped - unsqueeze(factors, {2}) * unsqueeze(pivotRow, {1}),
                 carried[1] * where(equal(best, k), pivot, -pivot)}};
  };
  Loop loop{.limit = n.builder.sizes({order}),
            .initial = {reshape(x, shape), n.builder.full(x.getType(), {shape[0], 1}, 1)}};
  return reshape(repeat(n.builder, loop, eliminate).carried[1], batch);
}

} // namespace

Operators getProductOperators() {
  return {
      {"Det", 11, buildDet},
      {"Einsum", 12, [](Node &n) { return einsum(n.getString("equation"), n.getInputs()); }},
      {"Gemm", 7, buildGemm},
      {"MatMul", 1, [](Node &n) { return matmul(n[0], n[1]); }},
  };
}

} // namespace modelc::onnx_import
