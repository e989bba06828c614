// Scalar ops applied to a block of elements at once, so that interpreting them costs little.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

#include <bit>
#include <vector>

namespace modelc {

/// One value for each element of a block: an integer, sign-extended, or the bits of a float.
using Column = std::vector<int64_t>;

inline float toFloat(int64_t value) { return std::bit_cast<float>(static_cast<int32_t>(value)); }
inline int64_t fromFloat(float value) { return std::bit_cast<int32_t>(value); }

/// How a column holds this constant.
int64_t toColumnValue(mlir::TypedAttr constant);

bool canEvaluateScalarOp(mlir::Operation *op);
Column evaluateScalarOp(mlir::Operation *op, llvm::ArrayRef<const Column *> operands, size_t count);

} // namespace modelc
