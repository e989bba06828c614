// What a bundle's expressions mean.

#ifndef MODELC_SCHEMA_ARITHMETIC_H
#define MODELC_SCHEMA_ARITHMETIC_H

#include "bundle_generated.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace modelc::format {

inline int64_t applyToFloats(schema::Operator op, double lhs, double rhs) {
  auto bits = [](double value) { return std::bit_cast<int64_t>(value); };
  switch (op) {
  case schema::Operator::FloatLess:
    return lhs < rhs ? 1 : 0;
  case schema::Operator::FloatAdd:
    return bits(lhs + rhs);
  case schema::Operator::FloatMultiply:
    return bits(lhs * rhs);
  case schema::Operator::FloatDivide:
    return bits(lhs / rhs);
  case schema::Operator::ToInteger:
    return std::isnan(lhs) ? 0 : static_cast<int64_t>(std::clamp(lhs, -0x1p62, 0x1p62));
  case schema::Operator::Narrow:
    return bits(static_cast<float>(lhs));
  case schema::Operator::Floor:
    return bits(std::floor(lhs));
  case schema::Operator::RoundEven:
    return bits(std::nearbyint(lhs));
  case schema::Operator::SquareRoot:
    return bits(std::sqrt(lhs));
  default:
    return 0;
  }
}

/// Applies an operator that is no leaf. It is defined for all operands: overflow wraps.
inline int64_t apply(schema::Operator op, int64_t lhs, int64_t rhs) {
  auto left = static_cast<uint64_t>(lhs);
  auto right = static_cast<uint64_t>(rhs);
  auto roundsUp = [&] { return lhs % rhs != 0 && (lhs < 0) != (rhs < 0); };
  switch (op) {
  case schema::Operator::Add:
    return static_cast<int64_t>(left + right);
  case schema::Operator::Multiply:
    return static_cast<int64_t>(left * right);
  case schema::Operator::FloorDivide:
    // The processor traps on both of these divisors.
    if (rhs == 0 || rhs == -1)
      return static_cast<int64_t>(left * right);
    return lhs / rhs - (roundsUp() ? 1 : 0);
  case schema::Operator::Modulo:
    if (rhs == 0 || rhs == -1)
      return 0;
    return lhs % rhs + (roundsUp() ? rhs : 0);
  case schema::Operator::Min:
    return std::min(lhs, rhs);
  case schema::Operator::Max:
    return std::max(lhs, rhs);
  case schema::Operator::Less:
    return lhs < rhs ? 1 : 0;
  case schema::Operator::ToFloat:
    return std::bit_cast<int64_t>(static_cast<double>(lhs));
  default:
    return applyToFloats(op, std::bit_cast<double>(lhs), std::bit_cast<double>(rhs));
  }
}

inline bool isLeaf(const schema::Expression &node) {
  return node.op() == schema::Operator::Constant || node.op() == schema::Operator::Symbol ||
         node.op() == schema::Operator::Room || node.op() == schema::Operator::Element;
}

/// The value of one node, given those of the symbols, their rooms and the nodes before it. An
/// input's element counts as zero.
inline int64_t evaluate(const schema::Expression &node, const int64_t *symbols,
                        const int64_t *rooms, const int64_t *earlier) {
  if (node.op() == schema::Operator::Constant)
    return node.value();
  if (node.op() == schema::Operator::Element)
    return 0;
  if (isLeaf(node))
    return (node.op() == schema::Operator::Symbol ? symbols : rooms)[node.value()];
  return apply(node.op(), earlier[node.lhs()], earlier[node.rhs()]);
}

} // namespace modelc::format

#endif // MODELC_SCHEMA_ARITHMETIC_H
