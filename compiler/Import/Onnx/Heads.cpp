#include "compiler/Import/Onnx/Heads.h"

#include "compiler/Builder/Numerics/Floats.h"

namespace modelc::onnx_import {

void requireRank(const Tensor &x, int64_t rank, const char *what) {
  if (x.getRank() != rank)
    refuse("{0} must have {1} axes, but has the shape {2}", what, rank, toString(x.getShape()));
}

int64_t countHeads(Node &n, std::string_view attribute) {
  int64_t heads = n.getInt(attribute);
  if (heads < 1 || heads > INT32_MAX)
    refuse("'{0}' must be a positive 32-bit number, but is {1}", attribute, heads);
  return heads;
}

Tensor splitHeads(const Tensor &x, const Size &heads) {
  requireRank(x, 3, "a query, key or value");
  return transpose(
      reshape(x, {x.getExtent(0), x.getExtent(1), heads, floorDiv(x.getExtent(2), heads)}),
      {0, 2, 1, 3});
}

Tensor joinHeads(const Tensor &x) {
  return reshape(transpose(x, {0, 2, 1, 3}),
                 {x.getExtent(0), x.getExtent(2), x.getExtent(1) * x.getExtent(3)});
}

Tensor multiplyHeads(const Tensor &lhs, const Tensor &rhs) {
  Shape shape = lhs.getShape();
  const Size &heads = rhs.getExtent(1);
  Tensor grouped = reshape(lhs, {shape[0], heads, floorDiv(shape[1], heads) * shape[2], shape[3]});
  shape[3] = rhs.getExtent(3);
  return reshape(matmul(grouped, rhs), shape);
}

Tensor score(const Tensor &query, const Tensor &key, std::optional<double> scale) {
  using enum ElementType;
  requireRank(key, 4, "the key");
  Tensor scores = multiplyHeads(query, transpose(key, {0, 1, 3, 2}));
  if (!isFloat(scores.getType()))
    refuse("the query is {0}, but a floating-point type is needed", getName(scores.getType()));
  if (scale)
    return scores * *scale;
  Tensor features = query.getBuilder().known(Int64, {}, {query.getExtent(3)});
  features = castTo(features, getWorkingFloat(query));
  return scores * relabel(1 / sqrt(features), scores.getType());
}

Tensor capScores(Node &n, const Tensor &scores) {
  double cap = n.getFloat("softcap", 0);
  return cap > 0 ? cap * tanh(scores * (1 / cap)) : scores;
}

} // namespace modelc::onnx_import
