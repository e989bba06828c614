#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// Whether the tensor has a buffer of its own, outside the arena.
bool isExternal(mlir::Value value);

/// A dispatch that copies a stored tensor. Narrow elements become words, since no kernel stores
/// less.
graph::DispatchOp createCopyDispatch(mlir::OpBuilder &builder, mlir::Value value);

/// Gives such a copy its original element type again, inside a dispatch that reads it.
mlir::Value narrowCopy(mlir::OpBuilder &builder, mlir::Value copy, mlir::Type element);

} // namespace modelc
