#include "compiler/Serialize/ExpressionTable.h"

namespace modelc {

using schema::Operator;

uint32_t ExpressionTable::add(const Size &size) {
  if (auto found = known.find(size); found != known.end())
    return found->second;
  uint32_t index = addNew(size);
  return known[size] = index;
}

uint32_t ExpressionTable::addNew(const Size &size) {
  if (size.isConstant())
    return append(Operator::Constant, size.getConstantTerm());
  if (const Atom *atom = size.asAtom())
    return addAtom(*atom);
  Term first = size.getTerms()[0];
  Size product = Size::fromTerms({first});
  if (product != size) {
    uint32_t lhs = add(product);
    return append(Operator::Add, 0, lhs, add(size - product));
  }
  uint32_t lhs = add(Size::fromAtom(first.factors.back()));
  first.factors.pop_back();
  return append(Operator::Multiply, 0, lhs, add(Size::fromTerms({first})));
}

uint32_t ExpressionTable::addAtom(const Atom &atom) {
  if (atom.isLeaf()) {
    auto &symbol = bundle.symbols.emplace_back(std::make_unique<schema::SymbolT>());
    symbol->name = atom.name;
    symbol->min = atom.bounds.min;
    symbol->max = atom.bounds.max;
    return append(Operator::Symbol, static_cast<int64_t>(bundle.symbols.size()) - 1);
  }
  Operator op = atom.kind == Atom::Kind::FloorDiv ? Operator::FloorDivide
                : atom.kind == Atom::Kind::Mod    ? Operator::Modulo
                : atom.kind == Atom::Kind::Min    ? Operator::Min
                                                  : Operator::Max;
  uint32_t lhs = add(atom.lhs);
  return append(op, 0, lhs, add(atom.rhs));
}

uint32_t ExpressionTable::append(Operator op, int64_t value, uint32_t lhs, uint32_t rhs) {
  auto &expression = bundle.expressions.emplace_back(std::make_unique<schema::ExpressionT>());
  expression->op = op;
  expression->value = value;
  expression->lhs = lhs;
  expression->rhs = rhs;
  return bundle.expressions.size() - 1;
}

} // namespace modelc
