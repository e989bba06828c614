#pragma once

#include "dialects/Base/Size.h"

#include "bundle_generated.h"

#include <map>

namespace modelc {

/// Writes sizes into a bundle's lists of symbols and expressions, sharing equal parts.
class ExpressionTable {
public:
  explicit ExpressionTable(schema::BundleT &bundle) : bundle(bundle) {}

  /// The index of the expression.
  uint32_t add(const Size &size);
  /// The index of the symbol that this size is.
  uint32_t addSymbol(const Size &symbol) {
    uint32_t expression = add(symbol);
    return bundle.expressions[expression]->value;
  }

private:
  uint32_t addNew(const Size &size);
  uint32_t addAtom(const Atom &atom);
  uint32_t append(schema::Operator op, int64_t value, uint32_t lhs = 0, uint32_t rhs = 0);

  schema::BundleT &bundle;
  std::map<Size, uint32_t, SizeOrder> known;
};

} // namespace modelc
