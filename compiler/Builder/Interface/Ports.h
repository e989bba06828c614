// A tensor as its bytes lie in memory, for the ports that do more than `addInput` and `addOutput`.
// Its "bits" are float32 for float32, and otherwise what `encode` gives.
#pragma once

#include "compiler/Builder/Core/GraphState.h"

namespace modelc {

/// The `name`, `type` and `shape` that the user sees.
mlir::NamedAttrList describePort(mlir::OpBuilder &ops, const std::string &name, ElementType type,
                                 const Shape &shape);

/// Adds an argument that holds elements of `type`, and gives their bits.
Tensor addArgument(Builder &builder, ElementType type, const Shape &shape,
                   mlir::NamedAttribute description);
/// Like `addInput`, but decodes nothing, for a reader that wants only a few of the elements.
Tensor addInputBits(Builder &builder, const std::string &name, ElementType type,
                    const Shape &shape);
/// Adds a result that holds `bits` as elements of `type`.
void addResult(const Tensor &bits, ElementType type, mlir::NamedAttribute description);

Tensor toBits(const Tensor &x);
Tensor fromBits(const Tensor &bits, ElementType type);

} // namespace modelc
