#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// Whether the tensor has a buffer of its own, outside the arena.
bool isExternal(mlir::Value value);

/// The bindings that a dispatch with these tensors needs, if one reaches all its weights and one
/// all that it has in the arena. `needsArena` counts the arena even if none of them is there.
int64_t countBindings(llvm::ArrayRef<mlir::Value> tensors, bool canFail, bool needsArena);

/// Whether the dispatch can bind one more tensor, and each of its own whole, wherever they lie.
bool hasSpareBinding(graph::DispatchOp dispatch);

/// A dispatch that copies a stored tensor. Narrow elements become words, since no kernel stores
/// less.
graph::DispatchOp createCopyDispatch(mlir::OpBuilder &builder, mlir::Value value);

/// Gives such a copy its original element type again, inside a dispatch that reads it.
mlir::Value narrowCopy(mlir::OpBuilder &builder, mlir::Value copy, mlir::Type element);

} // namespace modelc
