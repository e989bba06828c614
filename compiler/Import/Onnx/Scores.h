// What the models of ai.onnx.ml share. Features and scores have a row for each sample.
#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace modelc::onnx_import {

/// A float32 matrix. A vector is one sample.
Tensor toFeatures(const Tensor &x);

/// Applies the node's `post_transform`.
Tensor transformScores(Node &n, const Tensor &scores);

/// The integer labels in `attribute`. Refuses strings.
Tensor getLabels(Node &n, std::string_view attribute);
/// The label of each row's highest score.
Tensor pickLabels(const Tensor &labels, const Tensor &scores);

} // namespace modelc::onnx_import
