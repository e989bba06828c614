// Finds the queries and the keys behind the logits of an attention dispatch.
#pragma once

#include "dialects/Graph/Generics.h"

namespace modelc {

/// The matmul that makes the scores.
struct Scores {
  graph::AttentionOp attention;
  mlir::linalg::GenericOp matmul;
  mlir::OpOperand *queries, *keys;

  /// Nothing if the scores are stored, or are no matrix of queries times one of keys.
  static std::optional<Scores> find(graph::AttentionOp attention);

  Size getDepth() const { return graph::countReductionSteps(matmul); }
  /// Where the matmul's result is read for the logit at `indices`.
  Indices locate(const Indices &indices) const;
  /// Where one of its operands is read for that logit, at this step of the sum.
  Indices locate(mlir::OpOperand *operand, const Indices &indices, const Size &step) const;
};

/// How many neighbouring heads have the same keys and values, as in grouped-query attention.
int64_t countHeadsInGroup(graph::AttentionOp attention);

} // namespace modelc
