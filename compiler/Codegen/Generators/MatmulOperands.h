// A dispatch's contractions as batches of matrices, and the layouts that its tiling names. A
// convolution's window is only a view, so its operand is never spelled out in memory (implicit
// GEMM).
#pragma once

#include "compiler/Codegen/Generators/Frame.h"
#include "compiler/Codegen/Generators/Staging.h"

namespace modelc {

class MatmulOperands {
public:
  MatmulOperands(TileBuilder &t, Frame &frame);

  /// Adds `steps` steps, from step `first` on, to the accumulators of each contraction. `edge` is
  /// what lies beyond the last step.
  Tiles multiply(const Size &first, int64_t steps, tile::Edge edge, Tiles sums);

  /// A window's taps get a loop of their own, so that the loop inside has no test for padding. The
  /// body takes a tap's first step and its number of steps.
  using TapBody = llvm::function_ref<Tiles(const Size &, const Size &, const Tiles &)>;
  Tiles forEachTap(const Tiles &sums, TapBody body);

  /// They share their row operand.
  llvm::SmallVector<mlir::linalg::GenericOp, 2> matmuls;
  /// The steps of each sum that this workgroup takes.
  Size depth;
  /// The steps that are multiplied at once, and those that a team takes in one turn.
  int64_t run = 1, turn = 1;
  std::optional<Staging> staging;
  Form accumulators;
  mlir::Type accumulator;

private:
  mlir::Value view(mlir::linalg::GenericOp matmul, unsigned operand, size_t along);

  TileBuilder &t;
  Frame &frame;
  /// The type in which the operands are multiplied.
  mlir::Type arithmetic;
  /// [batch, rows, depth], and for each contraction [batch, depth, columns].
  mlir::Value lhs;
  Tiles rhs;
  /// The same, for contractions that are scaled by blocks.
  mlir::Value lhsScales;
  Tiles rhsScales;
  Size taps = 1;
  bool isLhsAlongSum = true, isRhsAlongSum = false;
  tile::Edge columnEdge = tile::Edge::Clamp;
};

} // namespace modelc
