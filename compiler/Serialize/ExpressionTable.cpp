#include "compiler/Serialize/ExpressionTable.h"

#include "compiler/Support/SizeNames.h"
#include "dialects/Base/Rooms.h"

#include "Arithmetic.h"

namespace modelc {

using schema::Operator;

uint32_t ExpressionTable::add(const Size &size) {
  if (auto found = known.find(size); found != known.end())
    return found->second;
  uint32_t index = addNew(size);
  return known[size] = index;
}

uint32_t ExpressionTable::addSymbol(const Size &symbol) {
  auto [number, isNew] = symbols.try_emplace(symbol, bundle.symbols.size());
  if (isNew) {
    auto &table = bundle.symbols.emplace_back(std::make_unique<schema::SymbolT>());
    table->name = getDeclaredName(symbol.asAtom()->name);
    table->min = symbol.getBounds().min;
    table->max = symbol.getMax();
  }
  return number->second;
}

ExpressionTable::Operand ExpressionTable::getOperand(const Size &size) {
  return size.isConstant() ? Operand{size.getConstantTerm()} : Operand{add(size), true};
}

ExpressionTable::Operand ExpressionTable::combine(Operator op, Operand lhs, Operand rhs) {
  if (!lhs.isNode && !rhs.isNode)
    return {format::apply(op, lhs.value, rhs.value)};
  for (auto [one, other] : {std::pair(lhs, rhs), std::pair(rhs, lhs)})
    if (op == Operator::Add && !one.isNode && one.value == 0)
      return other;
  uint32_t left = getNode(lhs), right = getNode(rhs);
  if (left == right && (op == Operator::Min || op == Operator::Max))
    return lhs;
  auto [node, isNew] = combined.try_emplace({op, left, right});
  if (isNew)
    node->second = append(op, 0, left, right);
  return {node->second, true};
}

uint32_t ExpressionTable::getNode(Operand operand) {
  return operand.isNode ? static_cast<uint32_t>(operand.value) : add(operand.value);
}

flatbuffers::Optional<uint32_t> ExpressionTable::unlessConstant(Operand operand) {
  if (!operand.isNode)
    return flatbuffers::nullopt;
  return static_cast<uint32_t>(operand.value);
}

void ExpressionTable::startProgram() {
  if (!shared)
    shared = known;
  known = *shared;
  combined.clear();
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
    std::optional<Size> owner = getRoomOwner(atom);
    return append(
        owner ? Operator::Room : Operator::Symbol,
        addSymbol(owner.value_or(Size::symbol(atom.name, atom.bounds.min, atom.bounds.max))));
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
