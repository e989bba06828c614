#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Numerics/Floats.h"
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

/// All the square matrices of `x`, along one axis.
Tensor listMatrices(const Tensor &x) {
  Size order = x.getExtent(-1);
  x.getBuilder().requireEqual(x.getExtent(-2), order,
                              "the matrices of " + toString(x.getShape()) + " are not square");
  return reshape(x, {countElements(pick(x.getShape(), allAxes(x.getRank() - 2))), order, order});
}

/// A step of Gaussian elimination, on every matrix at once: the row with the largest entry in
/// column `k`, of those from `k` on, moves to row `k`.
struct Pivoting {
  Pivoting(const Tensor &a, const Tensor &step)
      : k(castTo(step, ElementType::Int32)), row(countAlong(a.getBuilder(), {a.getExtent(1)}, 0)) {
    Tensor candidates = where(row < k, like(a, -1), abs(take(a, k, 2, OutOfRange::Impossible)));
    best = unsqueeze(castTo(findExtreme(Reduction::Max, candidates, 1), ElementType::Int32), {1});
    Tensor source = where(equal(row, k), best, where(equal(row, best), k, row));
    swapped = gather(a, a.getShape(), indicesOf(a.getShape()), {{1, unsqueeze(source, {2})}},
                     OutOfRange::Impossible);
    pivotRow = take(swapped, k, 1, OutOfRange::Impossible);
    column = take(swapped, k, 2, OutOfRange::Impossible);
    pivot = unsqueeze(take(pivotRow, k, 1, OutOfRange::Impossible), {1});
  }

  Tensor k, row, best, swapped, pivotRow, column, pivot;
};

Tensor buildDet(Node &n) {
  Tensor x = listMatrices(n[0]);
  auto eliminate = [&](const Tensor &step, const Tensors &carried) {
    Pivoting p(carried[0], step);
    Tensor factors = where((p.row > p.k) & (abs(p.pivot) > 0), p.column / p.pivot, like(x, 0));
    return Trip{{p.swapped - unsqueeze(factors, {2}) * unsqueeze(p.pivotRow, {1}),
                 carried[1] * where(equal(p.best, p.k), p.pivot, -p.pivot)}};
  };
  Loop loop{.limit = n.builder.sizes({x.getExtent(1)}),
            .initial = {x, n.builder.full(x.getType(), {x.getExtent(0), 1}, 1)}};
  return reshape(repeat(n.builder, loop, eliminate).carried[1],
                 pick(n[0].getShape(), allAxes(n[0].getRank() - 2)));
}

/// Gauss-Jordan elimination turns `[x, identity]` into `[identity, inverse]`.
Tensor buildInverse(Node &n) {
  Tensor x = castTo(listMatrices(n[0]), getWorkingFloat(n[0]));
  const Shape &shape = x.getShape();
  Tensor identity =
      castTo(equal(countAlong(n.builder, shape, 1), countAlong(n.builder, shape, 2)), x.getType());
  auto eliminate = [&](const Tensor &step, const Tensors &carried) {
    Pivoting p(carried[0], step);
    Tensor scaled = unsqueeze(p.pivotRow / p.pivot, {1});
    return Trip{{where(unsqueeze(equal(p.row, p.k), {1}), scaled,
                       p.swapped - unsqueeze(p.column, {2}) * scaled)}};
  };
  Loop loop{.limit = n.builder.sizes({shape[1]}), .initial = {concat({x, identity}, 2)}};
  Tensor inverse = slice(repeat(n.builder, loop, eliminate).carried[0], 2, shape[1], shape[1]);
  return castTo(reshape(inverse, n[0].getShape()), n[0].getType());
}

/// From the differences themselves: a matmul would lose the digits of close pairs.
Tensor buildDistances(Node &n) {
  if (n[0].getRank() != 2 || n[1].getRank() != 2)
    refuse("the operands must be matrices, but have the shapes {0} and {1}",
           toString(n[0].getShape()), toString(n[1].getShape()));
  n.builder.requireEqual(n[0].getExtent(1), n[1].getExtent(1), "the rows differ in length");
  Tensor difference = unsqueeze(n[0], {1}) - n[1];
  Tensor squares = reduceWindow(Reduction::Sum, difference * difference, 1);
  return n.getChoice("metric", {"sqeuclidean", "euclidean"}) == "euclidean" ? sqrt(squares)
                                                                            : squares;
}

} // namespace

Operators getProductOperators() {
  return {
      {"CDist", 1, buildDistances, kMicrosoft},
      {"Det", 11, buildDet},
      {"Einsum", 12, [](Node &n) { return einsum(n.getString("equation"), n.getInputs()); }},
      {"Gemm", 7, buildGemm},
      {"Inverse", 1, buildInverse, kMicrosoft},
      {"MatMul", 1, [](Node &n) { return matmul(n[0], n[1]); }},
  };
}

} // namespace modelc::onnx_import
