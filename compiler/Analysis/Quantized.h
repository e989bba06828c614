// What the passes on quantised numbers share.
#pragma once

#include "dialects/Graph/Generics.h"

namespace modelc {

/// The generic for `(codes - zero) * scale`. `scale` may be null.
mlir::Value createDequantization(mlir::OpBuilder &builder, mlir::Location location,
                                 mlir::Value codes, mlir::Value zero, mlir::Value scale);

/// Gives the op's users that generic instead.
void expandDequantization(graph::DequantizeOp op);

/// The value of a splat, seen through views that add no pad, or null.
mlir::TypedAttr getUniformValue(mlir::Value tensor);

/// On a generic, a unit attribute: it turns a word of 4-bit weights into one of bytes.
constexpr llvm::StringLiteral kWidensNibblesAttribute = "graph.widens_nibbles";

/// Whether the op is a generic that gathers bytes into words, for `graph.dot`.
bool packsBytes(mlir::Operation *op);

} // namespace modelc
