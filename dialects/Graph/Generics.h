// The forms of `linalg.generic` that the graph uses, and its loops as symbolic sizes.
#pragma once

#include "dialects/Graph/Graph.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace modelc::graph {

/// The extent of each loop.
Shape getLoopExtents(mlir::linalg::GenericOp generic);

/// Linalg's verifier sees only `?`. This one demands that all operands agree on each loop's
/// extent, and that every index is a loop or a zero.
mlir::LogicalResult verifyExtents(mlir::linalg::GenericOp generic);

/// Where `operand` is read when the loops stand at `loops`.
Indices getOperandIndices(mlir::linalg::GenericOp generic, mlir::OpOperand *operand,
                          const Indices &loops);

/// The inverse of `getOperandIndices`. Loops that the operand lacks are zero.
Indices getLoopIndices(mlir::linalg::GenericOp generic, mlir::OpOperand *operand,
                       const Indices &indices);

Axes getReductionLoops(mlir::linalg::GenericOp generic);
Size countReductionSteps(mlir::linalg::GenericOp generic);

/// A reduction of up to this many steps, such as a 7x7 window, gets no loop.
constexpr int64_t kMaxUnrolledSteps = 49;

/// One result, and every operand read at the result's own indices.
bool isElementwise(mlir::Operation *op);

/// A sum of products of two inputs, or one that is scaled by blocks.
bool isContraction(mlir::Operation *op);

/// A sum of the dot products of two inputs of packed bytes, each times a scale of either. The
/// scales are the third and the fourth input. The last loop runs over the words that share them.
bool isScaledByBlocks(mlir::Operation *op);
constexpr int64_t kWordsInBlock = 8;

/// A reduction of one input over some of its axes, which stay in the result with an extent of 1.
bool isRowReduction(mlir::Operation *op);

/// A generic with a reduction loop.
bool isReduction(mlir::Operation *op);

/// The dispatch's first generic that `matches`, or null.
mlir::linalg::GenericOp findOp(DispatchOp dispatch, bool (*matches)(mlir::Operation *));

/// All of those.
llvm::SmallVector<mlir::linalg::GenericOp, 2> findOps(DispatchOp dispatch,
                                                      bool (*matches)(mlir::Operation *));

/// Clones the body for these arguments, and gives what it yields.
llvm::SmallVector<mlir::Value> inlineBody(mlir::OpBuilder &builder, mlir::linalg::GenericOp generic,
                                          mlir::ValueRange arguments);

using ScalarBody = llvm::function_ref<mlir::Value(mlir::OpBuilder &, mlir::ValueRange)>;

/// An elementwise generic over inputs of this shape.
mlir::Value createElementwise(mlir::OpBuilder &builder, mlir::Location location, const Shape &shape,
                              mlir::Type element, mlir::ValueRange inputs, ScalarBody body);

/// Combines the elements of each row, along the last axis, which stays with an extent of 1.
mlir::Value createRowReduction(mlir::OpBuilder &builder, mlir::Location location, mlir::Value input,
                               mlir::TypedAttr start, ScalarBody combine);

template <typename Op>
mlir::Value createRowReduction(mlir::OpBuilder &builder, mlir::Location location, mlir::Value input,
                               mlir::TypedAttr start) {
  return createRowReduction(builder, location, input, start,
                            [&](mlir::OpBuilder &nested, mlir::ValueRange x) {
                              return Op::create(nested, location, x[0], x[1]);
                            });
}

/// How deeply divisions, minima and maxima of indices nest in the formulas.
int getNesting(const Indices &indices);
/// Each level can multiply a formula's length, so one read composes views only up to here.
constexpr int kMaxNesting = 8;

} // namespace modelc::graph
