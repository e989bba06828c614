#include "compiler/Import/Onnx/Scores.h"

#include "compiler/Import/Onnx/Lists.h"

#include <cmath>

namespace modelc::onnx_import {

Tensor toFeatures(const Tensor &x) {
  if (x.getRank() != 1 && x.getRank() != 2)
    refuse("the input needs one or two axes, but has the shape {0}", toString(x.getShape()));
  return castTo(x.getRank() == 1 ? unsqueeze(x, {0}) : x, ElementType::Float32);
}

Tensor transformScores(std::string_view name, const Tensor &scores) {
  if (name == "SOFTMAX_ZERO") {
    Tensor isZero = abs(scores) <= 1e-7;
    return where(isZero, like(scores, 0),
                 softmax(where(isZero, like(scores, -INFINITY), scores), {1}));
  }
  return name == "SOFTMAX" ? softmax(scores, {1}) : name == "LOGISTIC" ? sigmoid(scores) : scores;
}

Tensor getLabels(Node &n, std::string_view attribute) {
  if (n.has("classlabels_strings"))
    refuse("its labels are strings, which are not supported");
  return makeList(n.builder, n.getInts(attribute));
}

Tensor pickLabels(const Tensor &labels, const Tensor &scores) {
  labels.getBuilder().requireEqual(labels.getExtent(0), scores.getExtent(1),
                                   "the labels and the scores differ in number");
  return take(labels, findExtreme(Reduction::Max, scores, 1), 0, OutOfRange::Impossible);
}

} // namespace modelc::onnx_import
