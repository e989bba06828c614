// The primitive operations on tensors. Elementwise ones broadcast as NumPy does, and take operands
// of one element type.
#pragma once

#include "compiler/Builder/Core/Builder.h"

namespace modelc {

//===- Elementwise --------------------------------------------------------===//

/// A scalar of the same element type as `x`.
Tensor like(const Tensor &x, double value);

Tensor operator+(const Tensor &lhs, const Tensor &rhs);
Tensor operator-(const Tensor &lhs, const Tensor &rhs);
Tensor operator*(const Tensor &lhs, const Tensor &rhs);
/// Integers round toward zero, and give zero for a zero divisor.
Tensor operator/(const Tensor &lhs, const Tensor &rhs);
/// Has the sign of `lhs`, as C's `%` and `fmod` have.
Tensor operator%(const Tensor &lhs, const Tensor &rhs);
Tensor operator-(const Tensor &x);
Tensor operator<(const Tensor &lhs, const Tensor &rhs);
Tensor operator<=(const Tensor &lhs, const Tensor &rhs);
inline Tensor operator>(const Tensor &lhs, const Tensor &rhs) { return rhs < lhs; }
inline Tensor operator>=(const Tensor &lhs, const Tensor &rhs) { return rhs <= lhs; }
Tensor equal(const Tensor &lhs, const Tensor &rhs);
/// These four are logical on bools, and bitwise on integers.
Tensor operator&(const Tensor &lhs, const Tensor &rhs);
Tensor operator|(const Tensor &lhs, const Tensor &rhs);
Tensor operator^(const Tensor &lhs, const Tensor &rhs);
Tensor operator~(const Tensor &x);
Tensor shiftLeft(const Tensor &x, const Tensor &bits);
Tensor shiftRight(const Tensor &x, const Tensor &bits);
/// A NaN in either operand wins.
Tensor minimum(const Tensor &lhs, const Tensor &rhs);
Tensor maximum(const Tensor &lhs, const Tensor &rhs);
Tensor where(const Tensor &condition, const Tensor &ifTrue, const Tensor &ifFalse);
Tensor pow(const Tensor &base, const Tensor &exponent);
Tensor abs(const Tensor &x);
Tensor exp(const Tensor &x);
Tensor expm1(const Tensor &x);
Tensor log(const Tensor &x);
Tensor log1p(const Tensor &x);
Tensor sqrt(const Tensor &x);
Tensor erf(const Tensor &x);
Tensor tanh(const Tensor &x);
Tensor sin(const Tensor &x);
Tensor cos(const Tensor &x);
Tensor floor(const Tensor &x);
Tensor ceil(const Tensor &x);
Tensor roundEven(const Tensor &x);
Tensor isNaN(const Tensor &x);
Tensor castTo(const Tensor &x, ElementType type);
/// Changes the type, but not the values that are computed: between floats, with no rounding, or
/// between integers that are both 64 bits wide or both narrower.
Tensor relabel(const Tensor &x, ElementType type);
/// Between float32 and uint32.
Tensor bitcast(const Tensor &x, ElementType type);

#define MODELC_WITH_NUMBER(OP)                                                                     \
  inline Tensor operator OP(const Tensor &lhs, double rhs) { return lhs OP like(lhs, rhs); }       \
  inline Tensor operator OP(double lhs, const Tensor &rhs) { return like(rhs, lhs) OP rhs; }
MODELC_WITH_NUMBER(+)
MODELC_WITH_NUMBER(-)
MODELC_WITH_NUMBER(*)
MODELC_WITH_NUMBER(/)
MODELC_WITH_NUMBER(<)
MODELC_WITH_NUMBER(<=)
MODELC_WITH_NUMBER(>)
MODELC_WITH_NUMBER(>=)
MODELC_WITH_NUMBER(&)
MODELC_WITH_NUMBER(|)
#undef MODELC_WITH_NUMBER

//===- Movement -----------------------------------------------------------===//

/// The element at `indicesOf(shape)` is the one of `x` at `indices`. With `pad`, the indices may
/// leave `x`; without it, the caller answers for them.
Tensor view(const Tensor &x, const Shape &shape, const Indices &indices,
            std::optional<double> pad = std::nullopt);
Tensor reshape(const Tensor &x, const Shape &shape);
Tensor transpose(const Tensor &x, const Axes &permutation);
/// `count` elements along an axis. The caller answers for the range.
Tensor slice(const Tensor &x, int64_t axis, const Size &start, const Size &count, int64_t step = 1);
Tensor reverse(const Tensor &x, int64_t axis);
Tensor concat(const std::vector<Tensor> &parts, int64_t axis);
Tensor squeeze(const Tensor &x, const Axes &axes);
/// `axes` are positions in the result.
Tensor unsqueeze(const Tensor &x, const Axes &axes);

/// Refuses any other shape. `name` says which tensor it is.
void requireShape(const Tensor &x, const Shape &shape, std::string_view name);

Shape broadcastShapes(Builder &builder, const Shape &lhs, const Shape &rhs);
Tensor broadcastTo(const Tensor &x, const Shape &shape);
/// A vector, spread along `axis` of `shape`.
Tensor alongAxis(const Tensor &vector, const Shape &shape, int64_t axis);

/// A data-dependent index: along `axis` of the source, and with the gather's result shape.
struct Position {
  int64_t axis;
  Tensor values;
};
/// Integers as int32. One that does not fit stays out of any axis's range.
Tensor narrowPositions(const Tensor &positions);
enum class OutOfRange : uint8_t { Fail, Impossible };
/// Like `view`, but `positions` replace some of `indices`. A negative one counts from the end.
Tensor gather(const Tensor &x, const Shape &shape, Indices indices,
              const std::vector<Position> &positions, OutOfRange outOfRange = OutOfRange::Fail);
/// Replaces an axis of `x` by the axes of `positions`.
Tensor take(const Tensor &x, const Tensor &positions, int64_t axis,
            OutOfRange outOfRange = OutOfRange::Fail);

//===- Reductions ---------------------------------------------------------===//

enum class Reduction : uint8_t { Sum, Product, Min, Max };

/// The reduced axes stay, with an extent of 1.
Tensor reduce(Reduction kind, const Tensor &x, const Axes &axes);
Tensor mean(const Tensor &x, const Axes &axes);
/// Reduces the last `count` axes, which disappear.
Tensor reduceWindow(Reduction kind, const Tensor &x, int64_t count);
/// The int64 position of the first minimum or maximum. The axis disappears.
Tensor findExtreme(Reduction kind, const Tensor &x, int64_t axis);

/// A sum of products, as in einsum: each list names the loop of each axis, and loops that the
/// result lacks are summed. A matrix product is `contract(a, {0, 2}, b, {2, 1}, {0, 1})`.
Tensor contract(const Tensor &lhs, const Axes &lhsLoops, const Tensor &rhs, const Axes &rhsLoops,
                const Axes &resultLoops);

} // namespace modelc
