// What the models of ai.onnx.ml share. Features and scores have a row for each sample.
#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace modelc::onnx_import {

/// A float32 matrix. A vector is one sample.
Tensor toFeatures(const Tensor &x);

/// The supported values of `post_transform`, in the order of their numbers.
inline std::vector<std::string> getTransforms() {
  return {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"};
}
inline std::string getTransform(Node &n) { return n.getChoice("post_transform", getTransforms()); }
Tensor transformScores(std::string_view name, const Tensor &scores);
inline Tensor transformScores(Node &n, const Tensor &scores) {
  return transformScores(getTransform(n), scores);
}

/// The integer labels in `attribute`. Refuses strings.
Tensor getLabels(Node &n, std::string_view attribute);
/// The label of each row's highest score.
Tensor pickLabels(const Tensor &labels, const Tensor &scores);

} // namespace modelc::onnx_import
