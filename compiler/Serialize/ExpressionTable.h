// The bundle's table of expressions, in which equal formulas are one node.
#pragma once

#include "dialects/Base/Size.h"

#include "bundle_generated.h"

#include <map>

namespace modelc {

class ExpressionTable {
public:
  explicit ExpressionTable(schema::BundleT &bundle) : bundle(bundle) {}

  uint32_t add(const Size &size);
  /// The index of a symbol, not of its expression.
  uint32_t addSymbol(const Size &symbol);

  /// A number, or a node of the table. Unlike a Size it is never multiplied out, so the offsets of
  /// thousands of tensors can build on each other.
  struct Operand {
    int64_t value;
    bool isNode = false;
  };
  Operand getOperand(const Size &size);
  Operand combine(schema::Operator op, Operand lhs, Operand rhs);
  uint32_t getNode(Operand operand);
  /// For a field of the schema that ends in "_now".
  static flatbuffers::Optional<uint32_t> unlessConstant(Operand operand);

  /// A node that is shared with nothing.
  uint32_t append(schema::Operator op, int64_t value, uint32_t lhs = 0, uint32_t rhs = 0);

  uint32_t size() const { return bundle.expressions.size(); }
  /// Forgets the nodes of earlier programs, so that a run has to evaluate only its own.
  void startProgram();

private:
  uint32_t addNew(const Size &size);
  uint32_t addAtom(const Atom &atom);

  schema::BundleT &bundle;
  std::map<Size, uint32_t, SizeOrder> known, symbols;
  std::optional<std::map<Size, uint32_t, SizeOrder>> shared;
  std::map<std::tuple<schema::Operator, uint32_t, uint32_t>, uint32_t> combined;
};

} // namespace modelc
