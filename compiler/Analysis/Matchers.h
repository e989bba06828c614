// Recognises the generics that the Builder makes.
#pragma once

#include "dialects/Graph/Generics.h"

#include "mlir/IR/Matchers.h"

namespace modelc {

/// An operand of an elementwise generic of one scalar operation: a tensor, or a number in its body.
struct ElementwiseOperand {
  mlir::Value tensor;
  mlir::TypedAttr number;

  bool is(double value) const {
    if (auto real = llvm::dyn_cast_or_null<mlir::FloatAttr>(number))
      return real.getValueAsDouble() == value;
    auto whole = llvm::dyn_cast_or_null<mlir::IntegerAttr>(number);
    return whole && static_cast<double>(whole.getInt()) == value;
  }
};

template <typename Op>
struct ElementwiseMatch {
  Op op;
  /// Three, of which those that the op lacks are null. So are all of a failed match.
  std::array<ElementwiseOperand, 3> operands;

  explicit operator bool() const { return op != nullptr; }
  const ElementwiseOperand &operator[](size_t number) const { return operands[number]; }
};

/// Fails for a null value, so matches can be chained.
template <typename Op>
ElementwiseMatch<Op> matchElementwise(mlir::Value value) {
  if (!value || !graph::isElementwise(value.getDefiningOp()))
    return {};
  auto generic = value.getDefiningOp<mlir::linalg::GenericOp>();
  ElementwiseMatch<Op> match{graph::getYielded(*generic.getBody()).template getDefiningOp<Op>()};
  if (!match)
    return {};
  for (auto [scalar, operand] : llvm::zip(match.op->getOperands(), match.operands)) {
    if (auto argument = llvm::dyn_cast<mlir::BlockArgument>(scalar))
      operand.tensor = generic->getOperand(argument.getArgNumber());
    else if (!mlir::matchPattern(scalar, mlir::m_Constant(&operand.number)))
      return {};
  }
  return match;
}

/// Whether a reduction starts from an f32 zero.
inline bool startsAtZero(mlir::linalg::GenericOp reduction) {
  auto start = reduction.getOutputs()[0].getDefiningOp<graph::SplatOp>();
  return start && start.getValue().getType().isF32() &&
         mlir::matchPattern(start.getValue(), mlir::m_AnyZeroFloat());
}

} // namespace modelc
