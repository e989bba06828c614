// The two matmuls of attention, in the layouts that its tiling names:
//
//   scores [queries, keys]  = Q [queries, depth]      x K [depth, keys]
//   sums   [queries, width] = weights [queries, keys] x V [keys, width]
#pragma once

#include "compiler/Codegen/Generators/Frame.h"
#include "compiler/Codegen/Generators/Staging.h"

namespace modelc {

class AttentionOperands {
public:
  AttentionOperands(TileBuilder &t, Frame &frame);

  /// These take one block of keys, from `key` on. `edge` is what lies beyond the last key.
  /// Without `isMasked`, the caller vouches that the mask changes none of the block's scores.
  mlir::Value readLogits(const Size &key, tile::Edge edge, bool isMasked);
  mlir::Value addValues(mlir::Value weights, const Size &key, tile::Edge edge, mlir::Value sums,
                        mlir::Value decay);

  /// How the threads hold a block's scores.
  const Spread keys;
  const Form block;

private:
  mlir::Value readQueries(const Size &step, int64_t steps, tile::Edge edge);
  mlir::Value multiplyScores(const Size &key, tile::Edge edge);
  mlir::Value multiplyAcrossLanes(const Size &key, tile::Edge edge);
  mlir::Value addValuesDirectly(mlir::Value weights, const Size &key, tile::Edge edge,
                                mlir::Value sums);
  mlir::Value zeros(const Form &form) { return t.splat(t.ops.getF32FloatAttr(0), form); }

  TileBuilder &t;
  Frame &frame;
  graph::AttentionTilingAttr tiling;
  /// What the operands are multiplied in.
  mlir::Type arithmetic;
  mlir::Value logits, values;
  /// The result of the matmul that the logits come from, and its operands as matrices. Null where
  /// the scores are stored.
  mlir::Value scores, queryMatrix, keyMatrix, starts;
  Size depth;
  /// Where they are read only once.
  mlir::Value heldQueries;
  std::optional<Staging> first, second;
};

} // namespace modelc
