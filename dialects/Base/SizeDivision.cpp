// Division of sizes. Each rule peels off a part of the numerator whose quotient is known exactly;
// what is left becomes an atom. A symbolic divisor is taken not to be zero: where it is, the tensor
// is empty and nobody reads the result.
#include "dialects/Base/Size.h"

#include <algorithm>
#include <numeric>

namespace modelc {
namespace {

int64_t floorDivide(int64_t numerator, int64_t divisor) {
  if (divisor == 0)
    return 0;
  if (divisor == -1)
    return (-Size(numerator)).getConstantTerm();
  int64_t quotient = numerator / divisor;
  return numerator % divisor != 0 && (numerator < 0) != (divisor < 0) ? quotient - 1 : quotient;
}

/// A factor of the number that is not negative, and is its magnitude where that fits.
int64_t getMagnitude(int64_t number) { return number == INT64_MIN ? 1 : std::abs(number); }

/// numerator == quotient * divisor + remainder, with no promise about the remainder's range.
struct Split {
  Size quotient, remainder;
};

Split splitByConstant(const Size &numerator, int64_t divisor) {
  std::vector<Term> quotient, remainder;
  for (const Term &term : numerator.getTerms()) {
    if (term.coefficient % divisor == 0)
      quotient.push_back({term.coefficient / divisor, term.factors});
    else
      remainder.push_back(term);
  }
  int64_t constant = numerator.getConstantTerm();
  int64_t rest = constant % divisor;
  return {Size::fromTerms(std::move(quotient), floorDivide(constant, divisor)),
          Size::fromTerms(std::move(remainder), rest < 0 ? rest + divisor : rest)};
}

std::optional<Size> divideTerm(Term term, const Term &divisor) {
  if (divisor.coefficient != -1 && term.coefficient % divisor.coefficient != 0)
    return std::nullopt;
  term.coefficient = floorDivide(term.coefficient, divisor.coefficient);
  for (const AtomRef &factor : divisor.factors) {
    auto match = std::ranges::find_if(
        term.factors, [&](const AtomRef &atom) { return Atom::compare(*atom, *factor) == 0; });
    if (match == term.factors.end())
      return std::nullopt;
    term.factors.erase(match);
  }
  return Size::fromTerms({std::move(term)});
}

/// Long division of polynomials.
std::optional<Size> divideExactly(Size numerator, const Size &divisor) {
  Size quotient;
  while (!numerator.isConstant()) {
    std::optional<Size> step = divideTerm(numerator.getTerms()[0], divisor.getTerms()[0]);
    if (!step)
      return std::nullopt;
    quotient = quotient + *step;
    numerator = numerator - *step * divisor;
  }
  return numerator == 0 ? std::optional(quotient) : std::nullopt;
}

Split split(const Size &numerator, const Size &divisor) {
  if (divisor.isConstant())
    return splitByConstant(numerator, divisor.getConstantTerm());
  Split result;
  for (const IndexGroup &group : groupByIndices(numerator)) {
    Size indices = Size::fromTerms({{1, group.indices}});
    if (std::optional<Size> quotient = divideExactly(group.coefficient, divisor))
      result.quotient = result.quotient + *quotient * indices;
    else
      result.remainder = result.remainder + group.coefficient * indices;
  }
  return result;
}

bool isBelow(const Size &size, const Size &limit) {
  return isNonNegative(size) && isNonNegative(limit - 1 - size);
}

/// numerator == factor * high + low, where the factor divides the divisor and 0 <= low < factor.
struct Factored {
  int64_t factor;
  Size high, low, divisor;
};

std::optional<Factored> factorOut(const Size &numerator, const Size &divisor) {
  int64_t content = getMagnitude(divisor.getConstantTerm());
  for (const Term &term : divisor.getTerms())
    content = std::gcd(content, getMagnitude(term.coefficient));
  std::vector<int64_t> coefficients;
  for (const Term &term : numerator.getTerms())
    coefficients.push_back(getMagnitude(term.coefficient));
  std::ranges::sort(coefficients, std::greater<>());
  int64_t factor = content;
  for (int64_t coefficient : coefficients) {
    factor = std::gcd(factor, coefficient);
    if (factor <= 1)
      break;
    auto [high, low] = splitByConstant(numerator, factor);
    if (isBelow(low, factor))
      return Factored{factor, high, low, splitByConstant(divisor, factor).quotient};
  }
  return std::nullopt;
}

/// The atom of `atom + constant`, if it has this kind and a positive constant divisor.
const Atom *matchDivision(const Size &size, Atom::Kind kind) {
  if (size.getTerms().size() != 1)
    return nullptr;
  const Term &term = size.getTerms()[0];
  const Atom *atom = term.factors[0].get();
  bool matches = term.coefficient == 1 && term.factors.size() == 1 && atom->kind == kind &&
                 atom->rhs.asConstant().value_or(0) > 0;
  return matches ? atom : nullptr;
}

Interval anySign(const Size &size) {
  Interval bounds = size.getBounds();
  int64_t reach = std::max(bounds.max, bounds.min == INT64_MIN ? INT64_MAX : -bounds.min);
  return {-reach, reach};
}

Interval boundQuotient(const Size &numerator, const Size &divisor) {
  Interval top = numerator.getBounds(), bottom = divisor.getBounds();
  int64_t least = std::max<int64_t>(bottom.min, 1);
  Interval result = {floorDivide(top.min, top.min < 0 ? least : bottom.max),
                     floorDivide(top.max, top.max < 0 ? bottom.max : least)};
  if (bottom.min == 0)
    result = {std::min<int64_t>(result.min, 0), std::max<int64_t>(result.max, 0)};
  return result;
}

int countDivisions(const Size &size) {
  std::vector<const Atom *> seen;
  for (const Term &term : size.getTerms())
    for (const AtomRef &atom : term.factors)
      if (atom->hasIndex && !atom->isLeaf() &&
          std::ranges::none_of(seen, [&](const Atom *s) { return !Atom::compare(*s, *atom); }))
        seen.push_back(atom.get());
  return static_cast<int>(seen.size());
}

/// Rewrites `x mod d` as `x - d * (x floordiv d)`: for one atom, or for all if `only` is null.
Size expandMods(const Size &size, const Atom *only) {
  Size sum = size.getConstantTerm();
  for (const Term &term : size.getTerms()) {
    Size product = term.coefficient;
    for (const AtomRef &atom : term.factors) {
      bool expand = atom->kind == Atom::Kind::Mod && atom->hasIndex &&
                    (!only || Atom::compare(*atom, *only) == 0);
      product = product * (expand ? atom->lhs - atom->rhs * floorDiv(atom->lhs, atom->rhs)
                                  : Size::fromAtom(atom));
    }
    sum = sum + product;
  }
  return sum;
}

} // namespace

Size floorDiv(const Size &numerator, const Size &divisor) {
  if (numerator.isConstant() && divisor.isConstant())
    return floorDivide(numerator.getConstantTerm(), divisor.getConstantTerm());
  if (divisor == 0 || divisor == 1)
    return numerator * divisor;
  if (divisor.getBounds().min < 0)
    return Atom::create(Atom::Kind::FloorDiv, numerator, divisor, anySign(numerator));
  auto [quotient, rest] = split(numerator, divisor);
  if (rest == 0 || isBelow(rest, divisor))
    return quotient;
  if (std::optional<Factored> parts = factorOut(rest, divisor))
    return quotient + floorDiv(parts->high, parts->divisor);
  const Atom *inner = matchDivision(rest, Atom::Kind::FloorDiv);
  if (inner && divisor.isConstant() && (inner->rhs * divisor).getMax() <= INT32_MAX &&
      divisor.getMax() <= INT32_MAX && inner->rhs.getMax() <= INT32_MAX)
    return quotient +
           floorDiv(inner->lhs + inner->rhs * rest.getConstantTerm(), inner->rhs * divisor);
  return quotient + Atom::create(Atom::Kind::FloorDiv, rest, divisor, boundQuotient(rest, divisor));
}

Size ceilDiv(const Size &numerator, const Size &divisor) {
  if (!divisor.isConstant() && isMultipleOf(numerator, divisor))
    return floorDiv(numerator, divisor);
  return floorDiv(numerator + divisor - 1, divisor);
}

Size mod(const Size &numerator, const Size &divisor) {
  if (divisor == 0 || divisor == 1)
    return 0;
  if (numerator.isConstant() && divisor.isConstant())
    return numerator - divisor * floorDiv(numerator, divisor);
  if (divisor.getBounds().min < 0)
    return Atom::create(Atom::Kind::Mod, numerator, divisor, anySign(divisor));
  Size rest = split(numerator, divisor).remainder;
  if (rest == 0 || isBelow(rest, divisor))
    return rest;
  if (std::optional<Factored> parts = factorOut(rest, divisor))
    return mod(parts->high, parts->divisor) * parts->factor + parts->low;
  const Atom *inner = matchDivision(rest, Atom::Kind::Mod);
  if (inner && isMultipleOf(inner->rhs, divisor))
    return mod(inner->lhs + rest.getConstantTerm(), divisor);
  return Atom::create(Atom::Kind::Mod, rest, divisor, {0, divisor.getMax() - 1});
}

Size recombine(const Size &size) {
  int divisions = countDivisions(size);
  if (divisions < 2)
    return size;
  std::vector<const Atom *> candidates = {nullptr};
  for (const Term &term : size.getTerms())
    for (const AtomRef &atom : term.factors)
      if (atom->kind == Atom::Kind::Mod && atom->hasIndex)
        candidates.push_back(atom.get());
  // One expansion at a time keeps more of the bounds, so all at once is the last resort.
  std::ranges::reverse(candidates);
  for (const Atom *candidate : candidates)
    if (Size expanded = expandMods(size, candidate);
        countDivisions(expanded) < divisions && expanded.getTerms().size() < size.getTerms().size())
      return recombine(expanded);
  return size;
}

} // namespace modelc
