// What can be proved about a size's value, and min and max, which rest on such proofs.
#include "dialects/Base/Size.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>

namespace modelc {
namespace {

int64_t saturatingAdd(int64_t lhs, int64_t rhs) {
  int64_t result = 0;
  if (!llvm::AddOverflow(lhs, rhs, result))
    return result;
  return lhs < 0 ? INT64_MIN : INT64_MAX;
}

int64_t saturatingMultiply(int64_t lhs, int64_t rhs) {
  int64_t result = 0;
  if (!llvm::MulOverflow(lhs, rhs, result))
    return result;
  return (lhs < 0) != (rhs < 0) ? INT64_MIN : INT64_MAX;
}

Interval operator+(Interval lhs, Interval rhs) {
  return {saturatingAdd(lhs.min, rhs.min), saturatingAdd(lhs.max, rhs.max)};
}

Interval operator*(Interval lhs, Interval rhs) {
  auto [low, high] =
      std::minmax({saturatingMultiply(lhs.min, rhs.min), saturatingMultiply(lhs.min, rhs.max),
                   saturatingMultiply(lhs.max, rhs.min), saturatingMultiply(lhs.max, rhs.max)});
  return {low, high};
}

Interval boundProduct(Interval first, const std::vector<AtomRef> &factors) {
  for (const AtomRef &atom : factors)
    first = first * atom->bounds;
  return first;
}

Size boundAbove(const Size &size);

Size boundAbove(const Atom &atom) {
  switch (atom.kind) {
  case Atom::Kind::Index:
    return atom.lhs - 1;
  case Atom::Kind::Mod:
    return !atom.rhs.hasIndex() && atom.rhs.getBounds().min >= 0 ? atom.rhs - 1 : atom.bounds.max;
  case Atom::Kind::FloorDiv:
    if (atom.rhs.hasIndex() || atom.rhs.getBounds().min < 0)
      return atom.bounds.max;
    // Written so that the bound of `x floordiv d` for x < n * d comes out as n - 1.
    if (Size limit = boundAbove(atom.lhs) + 1; isMultipleOf(limit, atom.rhs))
      return floorDiv(limit, atom.rhs) - 1;
    return floorDiv(boundAbove(atom.lhs), atom.rhs);
  case Atom::Kind::Min:
    return boundAbove(atom.lhs.hasIndex() ? atom.rhs : atom.lhs);
  default:
    return max(boundAbove(atom.lhs), boundAbove(atom.rhs));
  }
}

/// A formula with no index that is never below `size`.
Size boundAbove(const Size &size) {
  Size sum;
  for (const IndexGroup &group : groupByIndices(size)) {
    Interval sign = group.coefficient.getBounds();
    bool growing = sign.min >= 0 && std::ranges::all_of(group.indices, [](const AtomRef &atom) {
                     return atom->bounds.min >= 0;
                   });
    if (!growing && !group.indices.empty()) {
      sum = sum + boundProduct(sign, group.indices).max;
      continue;
    }
    Size product = group.coefficient;
    for (const AtomRef &atom : group.indices)
      product = product * boundAbove(*atom);
    sum = sum + product;
  }
  return sum;
}

bool hasOperand(const Size &size, Atom::Kind kind, const Size &operand) {
  const Atom *atom = size.asAtom();
  return atom && atom->kind == kind && (atom->lhs == operand || atom->rhs == operand);
}

bool isAtMost(const Size &lhs, const Size &rhs) {
  // The first test also covers constants so far apart that their difference would wrap.
  Interval left = lhs.getBounds(), right = rhs.getBounds();
  if (left.max <= right.min)
    return true;
  if (left.min > right.max)
    return false;
  return hasOperand(lhs, Atom::Kind::Min, rhs) || hasOperand(rhs, Atom::Kind::Max, lhs) ||
         isNonNegative(rhs - lhs);
}

int64_t divideDown(int64_t numerator, int64_t divisor) {
  return numerator / divisor - (numerator % divisor < 0 ? 1 : 0);
}

Interval boundOperator(const Atom &atom, Interval lhs, Interval rhs) {
  if (atom.kind == Atom::Kind::Min)
    return {std::min(lhs.min, rhs.min), std::min(lhs.max, rhs.max)};
  if (atom.kind == Atom::Kind::Max)
    return {std::max(lhs.min, rhs.min), std::max(lhs.max, rhs.max)};
  if (rhs.min <= 0)
    return atom.bounds;
  auto [low, high] = std::minmax({divideDown(lhs.min, rhs.min), divideDown(lhs.min, rhs.max),
                                  divideDown(lhs.max, rhs.min), divideDown(lhs.max, rhs.max)});
  if (atom.kind == Atom::Kind::FloorDiv)
    return {low, high};
  return low == high ? lhs + Interval{-low, -low} * rhs : Interval{0, rhs.max - 1};
}

Size createSymmetric(Atom::Kind kind, const Size &lhs, const Size &rhs, Interval bounds) {
  return Size::compare(lhs, rhs) < 0 ? Atom::create(kind, lhs, rhs, bounds)
                                     : Atom::create(kind, rhs, lhs, bounds);
}

} // namespace

Interval Size::getBounds() const {
  Interval sum;
  if (!hasIndex()) {
    sum = {constant, constant};
    for (const Term &term : getTerms())
      sum = sum + boundProduct({term.coefficient, term.coefficient}, term.factors);
    return sum;
  }
  // Term by term, `i * w - i` would seem able to go below zero.
  for (const IndexGroup &group : groupByIndices(*this))
    sum = sum + boundProduct(group.coefficient.getBounds(), group.indices);
  return sum;
}

Interval Size::getBounds(const std::function<Interval(const Atom &)> &boundLeaf) const {
  Interval sum = {constant, constant};
  for (const Term &term : getTerms()) {
    Interval product = {term.coefficient, term.coefficient};
    for (const AtomRef &atom : term.factors) {
      Interval own = atom->isLeaf() ? boundLeaf(*atom)
                                    : boundOperator(*atom, atom->lhs.getBounds(boundLeaf),
                                                    atom->rhs.getBounds(boundLeaf));
      // What the simplifier has proved about the atom still holds.
      product = product * Interval{std::min(std::max(own.min, atom->bounds.min), atom->bounds.max),
                                   std::min(std::max(own.max, atom->bounds.min), atom->bounds.max)};
    }
    sum = sum + product;
  }
  return sum;
}

bool isNonNegative(const Size &size) {
  Interval bounds = size.getBounds();
  if (bounds.min >= 0 || bounds.max < 0 || !size.hasIndex())
    return bounds.min >= 0;
  return boundAbove(-size).getMax() <= 0;
}

Size min(const Size &lhs, const Size &rhs) {
  if (isAtMost(lhs, rhs))
    return lhs;
  if (isAtMost(rhs, lhs))
    return rhs;
  Interval left = lhs.getBounds(), right = rhs.getBounds();
  return createSymmetric(Atom::Kind::Min, lhs, rhs,
                         {std::min(left.min, right.min), std::min(left.max, right.max)});
}

Size max(const Size &lhs, const Size &rhs) {
  if (isAtMost(lhs, rhs))
    return rhs;
  if (isAtMost(rhs, lhs))
    return lhs;
  Interval left = lhs.getBounds(), right = rhs.getBounds();
  return createSymmetric(Atom::Kind::Max, lhs, rhs,
                         {std::max(left.min, right.min), std::max(left.max, right.max)});
}

} // namespace modelc
