// What the attention operators share. Between `splitHeads` and `joinHeads`, a tensor is
// [batch, heads, positions, features], and scores are [batch, heads, queries, keys].
#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace modelc::onnx_import {

void requireRank(const Tensor &x, int64_t rank, const char *what);

int64_t countHeads(Node &n, std::string_view attribute = "num_heads");
Tensor splitHeads(const Tensor &x, const Size &heads);
Tensor joinHeads(const Tensor &x);

/// Several heads of `lhs` may share one head of `rhs`.
Tensor multiplyHeads(const Tensor &lhs, const Tensor &rhs);
/// Queries times keys, times `scale`. Its default is one over the root of the number of features.
Tensor score(const Tensor &query, const Tensor &key, std::optional<double> scale);
/// Brings the scores smoothly within the node's `softcap`, if it has one.
Tensor capScores(Node &n, const Tensor &scores);

} // namespace modelc::onnx_import
