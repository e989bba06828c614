// What a bundle's expressions mean.

#ifndef MODELC_SCHEMA_ARITHMETIC_H
#define MODELC_SCHEMA_ARITHMETIC_H

#include "bundle_generated.h"

#include <algorithm>
#include <cstdint>

namespace modelc::format {

/// Applies a binary operator. It is defined for all operands: overflow wraps.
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
  case schema::Operator::Constant:
  case schema::Operator::Symbol:
  case schema::Operator::Room:
    break;
  }
  return 0;
}

inline bool isLeaf(const schema::Expression &node) {
  return node.op() == schema::Operator::Constant || node.op() == schema::Operator::Symbol ||
         node.op() == schema::Operator::Room;
}

/// The value of one node, given those of the symbols, their rooms and the nodes before it.
inline int64_t evaluate(const schema::Expression &node, const int64_t *symbols,
                        const int64_t *rooms, const int64_t *earlier) {
  if (node.op() == schema::Operator::Constant)
    return node.value();
  if (isLeaf(node))
    return (node.op() == schema::Operator::Symbol ? symbols : rooms)[node.value()];
  return apply(node.op(), earlier[node.lhs()], earlier[node.rhs()]);
}

} // namespace modelc::format

#endif // MODELC_SCHEMA_ARITHMETIC_H
