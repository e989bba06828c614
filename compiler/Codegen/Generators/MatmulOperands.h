// A dispatch's contractions as batches of matrices, and the layouts that its tiling names. A
// convolution's window is only a view, so its operand is never spelled out in memory (implicit
// GEMM).
#pragma once

#include "compiler/Codegen/Generators/Frame.h"

namespace modelc {

struct MatmulOperands {
  MatmulOperands(TileBuilder &t, Frame &frame);

  /// The number of steps in each sum.
  Size depth;
  /// [batch, rows, depth], which all the contractions share.
  mlir::Value lhs;
  /// For each contraction: [batch, depth, columns]; what its sums start from; and its result.
  Tiles rhs, starts, results;
  /// The type in which the operands are multiplied, and that of the accumulators.
  mlir::Type arithmetic, accumulator;

  /// How threads load the operands: one step, or with a stage that many steps, shared evenly.
  Form lhsLoaded, rhsLoaded;
  /// With a stage, the operands in shared memory.
  Form lhsStaged, rhsStaged;
  Form accumulators;
};

} // namespace modelc
