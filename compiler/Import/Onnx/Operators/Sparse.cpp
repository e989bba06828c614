// The operators of the domain "modelc", which docs/front-ends/sparse.md defines.
#include "compiler/Builder/Ops/Sparse.h"
#include "compiler/Builder/Ops/Indexing.h"
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Import/Onnx/Operators.h"

namespace modelc::onnx_import {
namespace {

using enum ElementType;

constexpr const char *kDomain = "modelc";

Tensor buildSparseMatMul(Node &n) { return multiplySparse({n[1], n[2], n.getOptional(3)}, n[0]); }

Tensor buildSparseLinear(Node &n) {
  SparseRows weights(n[1], n[2], n.getOptional(3));
  Shape shape = n[0].getShape();
  Size depth = n[0].getExtent(-1);
  shape.pop_back();
  Tensor columns = transpose(reshape(n[0], {countElements(shape), depth}), {1, 0});
  shape.push_back(weights.rows);
  return reshape(transpose(multiplySparse(weights, columns), {1, 0}), shape);
}

Results buildMaskedTopK(Node &n) {
  Tensor scores = n[0];
  if (scores.getRank() != 2 || !isFloat(scores.getType()) || scores.getType() == Float64)
    refuse("the scores must be a matrix of floats of up to 32 bits");
  int64_t count = n.getInt("k");
  if (count < 1)
    refuse("k is {0}, but must be positive", count);
  n.builder.require(scores.getExtent(1) - count, "k is above the number of columns");
  SparseRows mask(n[1], n[2]);
  n.builder.requireEqual(mask.rows, scores.getExtent(0), "the mask and the scores differ in rows");
  mask.rows = scores.getExtent(0);
  // The key of minus infinity is above the lowest integer.
  Tensor keys = toSortKeys(scores);
  auto [top, isLeft] = findTopExcept(keys, markEntries(mask, scores.getExtent(1)), count);
  return {where(isLeft, takeAlongLast(scores, top),
                like(scores, -std::numeric_limits<double>::infinity())),
          castTo(where(isLeft, top, like(top, -1)), Int64)};
}

} // namespace

Operators getSparseOperators() {
  return {
      {"MaskedTopK", 1, buildMaskedTopK, kDomain},
      {"SparseLinear", 1, buildSparseLinear, kDomain},
      {"SparseMatMul", 1, buildSparseMatMul, kDomain},
      {"SpikeMatMul", 1, [](Node &n) { return multiplySkippingZeros(n[0], n[1]); }, kDomain},
  };
}

} // namespace modelc::onnx_import
