#include "dialects/Base/Rooms.h"

#include <algorithm>

namespace modelc {
namespace {

constexpr std::string_view kRoomSuffix = "#room";

Size boundTerms(const Size &size, const SymbolBound &bound);

Size boundAtom(const Atom &atom, const SymbolBound &bound) {
  switch (atom.kind) {
  case Atom::Kind::Symbol:
    return bound(atom);
  case Atom::Kind::Min:
    return min(boundTerms(atom.lhs, bound), boundTerms(atom.rhs, bound));
  case Atom::Kind::Max:
    return max(boundTerms(atom.lhs, bound), boundTerms(atom.rhs, bound));
  case Atom::Kind::FloorDiv:
    if (int64_t least = atom.rhs.getBounds().min; least > 0)
      return max(floorDiv(boundTerms(atom.lhs, bound), least),
                 atom.rhs.isConstant() ? INT32_MIN : 0);
    return atom.bounds.max;
  default:
    return atom.bounds.max;
  }
}

Size boundTerms(const Size &size, const SymbolBound &bound) {
  Size sum = size.getConstantTerm();
  for (const Term &term : size.getTerms()) {
    auto isPositive = [](const AtomRef &atom) { return atom->bounds.min >= 0; };
    if (term.coefficient < 0 ||
        (term.factors.size() > 1 && !std::ranges::all_of(term.factors, isPositive))) {
      sum = sum + Size::fromTerms({term}).getMax();
      continue;
    }
    Size product = term.coefficient;
    for (const AtomRef &atom : term.factors)
      product = product * boundAtom(*atom, bound);
    sum = sum + product;
  }
  return sum;
}

} // namespace

Size getRoom(const Atom &symbol) {
  return Size::symbol(getRoomOwner(symbol) ? symbol.name : symbol.name + std::string(kRoomSuffix),
                      symbol.bounds.min, symbol.bounds.max);
}

std::optional<Size> getRoomOwner(const Atom &symbol) {
  if (!symbol.name.ends_with(kRoomSuffix))
    return std::nullopt;
  return Size::symbol(symbol.name.substr(0, symbol.name.size() - kRoomSuffix.size()),
                      symbol.bounds.min, symbol.bounds.max);
}

Size boundFromAbove(const Size &size, const SymbolBound &bound) {
  Size formula = max(min(boundTerms(size, bound), size.getMax()), 0);
  return evaluateAtMaxima(formula) == size.getMax() ? formula : size.getMax();
}

int64_t evaluateAtMaxima(const Size &size) {
  return size.substitute([](const Atom &leaf) { return leaf.bounds.max; }).getConstantTerm();
}

} // namespace modelc
