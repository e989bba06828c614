// What lies between the scores of attention and its logits: views, scales and masks.
#pragma once

#include "dialects/Graph/Generics.h"

namespace modelc {

/// On an elementwise op between the two: the number of its mask operand, and the constant with
/// which that operand leaves the scores as they are.
constexpr llvm::StringLiteral kNeutralMaskAttribute = "graph.neutral_mask";

/// The view that gives the value, unless it pads.
graph::ViewInterface getPlainView(mlir::Value value);

/// Whether the value is a matmul's result, or a view or an elementwise function of one.
bool hasScores(mlir::Value value, int steps = 16);

/// Whether the op shifts its operand `scores` by an amount that does not depend on it, replaces it,
/// or scales it moderately.
bool keepsMask(mlir::Value value, mlir::Value scores);

/// The operand that masks `scores`, and the constant with which it changes none. Null if there is
/// no such constant.
std::pair<mlir::Value, mlir::TypedAttr> findNeutralMask(mlir::Value value, mlir::Value scores);

} // namespace modelc
