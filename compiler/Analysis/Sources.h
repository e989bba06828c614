// Walks back from some values to all the floats that they are computed from: through tensors and
// the scalars in generics' bodies, and across dispatches, branches, loops and states.
//
//   // Is `angles` an argument of a sine, or part of one?
//   findSources(findOperands(function, llvm::IsaPred<math::SinOp>), isProduct).contains(angles)
#pragma once

#include "dialects/Graph/Graph.h"

#include "llvm/ADT/DenseSet.h"

namespace modelc {

using OpTest = llvm::function_ref<bool(mlir::Operation *)>;

/// The operands of all ops that match, at any depth.
llvm::SmallVector<mlir::Value> findOperands(mlir::Operation *function, OpTest matches);

/// The walk reaches the results of an op for which `stopsAt` holds, but not its operands.
llvm::DenseSet<mlir::Value> findSources(llvm::SmallVector<mlir::Value> ends, OpTest stopsAt);

/// A sum of products in any form.
bool isProduct(mlir::Operation *op);

/// Whether the least change of a float operand can make the result jump: rounding, a remainder, a
/// comparison, a conversion to an integer or to bits, or the suppression of boxes.
bool isDiscontinuous(mlir::Operation *op);

/// Whether the op is the exponential of a softmax, and not that of an activation function.
bool isSoftmaxExp(mlir::Operation *op);

} // namespace modelc
