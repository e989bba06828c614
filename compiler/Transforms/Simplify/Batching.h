// Does the work of many ops of one form in one op, whose tensors have one more axis in front.
#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

struct BatchOperand {
  mlir::Value value;
  /// False if all the ops share the value, which then lacks the new axis.
  bool isBatched;
};

/// `varies` tells for each operand whether it will be batched.
bool canBatch(mlir::Operation *op, llvm::function_ref<bool(mlir::Value)> varies);

/// The results of `count` ops like `op`.
llvm::SmallVector<mlir::Value> createBatch(mlir::OpBuilder &builder, mlir::Operation *op,
                                           const Size &count,
                                           llvm::ArrayRef<BatchOperand> operands);

/// The operand with the new axis, even if it is shared.
mlir::Value spreadOverBatch(mlir::OpBuilder &builder, const BatchOperand &operand,
                            const Size &count);

Shape withLeading(const Size &first, Shape rest);
/// The indices of such a shape, without the first.
Indices getInnerIndices(const Shape &batched);

} // namespace modelc
