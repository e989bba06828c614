// The canonical polynomial form: construction, order, sums and products.
#include "dialects/Base/Size.h"

#include <algorithm>
#include <map>

namespace modelc {
namespace {

// Constants wrap, as the 64-bit integers of a model do.
int64_t wrappingAdd(int64_t lhs, int64_t rhs) {
  return static_cast<int64_t>(static_cast<uint64_t>(lhs) + static_cast<uint64_t>(rhs));
}
int64_t wrappingMultiply(int64_t lhs, int64_t rhs) {
  return static_cast<int64_t>(static_cast<uint64_t>(lhs) * static_cast<uint64_t>(rhs));
}

// Not llvm::hash_combine: its seed may change between runs, and hashes decide the order of terms.
uint64_t mix(uint64_t seed, uint64_t value) {
  seed = (seed ^ value) * 0x9E3779B97F4A7C15ULL;
  return seed ^ (seed >> 29);
}

template <typename T>
int order(const T &lhs, const T &rhs) {
  return lhs < rhs ? -1 : (rhs < lhs ? 1 : 0);
}

/// Higher degrees come first, so the first term is the leading one for division.
int compareFactors(const std::vector<AtomRef> &lhs, const std::vector<AtomRef> &rhs) {
  if (lhs.size() != rhs.size())
    return order(rhs.size(), lhs.size());
  for (size_t i = 0; i < lhs.size(); ++i)
    if (int result = Atom::compare(*lhs[i], *rhs[i]))
      return result;
  return 0;
}

Size finish(Atom atom) {
  atom.hash = mix(mix(static_cast<uint64_t>(atom.kind) + 1, atom.id), atom.lhs.hash());
  atom.hash = mix(mix(mix(atom.hash, atom.rhs.hash()), atom.bounds.min), atom.bounds.max);
  for (char c : atom.name)
    atom.hash = mix(atom.hash, static_cast<unsigned char>(c));
  return Size::fromAtom(std::make_shared<const Atom>(std::move(atom)));
}

using Replacer = std::function<std::optional<Size>(const Atom &)>;

Size substituteIn(const Size &size, const Replacer &replace, std::map<const Atom *, Size> &done) {
  int64_t constant = size.getConstantTerm();
  std::vector<Term> terms;
  for (const Term &term : size.getTerms()) {
    Size product = term.coefficient;
    for (const AtomRef &atom : term.factors) {
      auto found = done.find(atom.get());
      if (found == done.end()) {
        Size result = Size::fromAtom(atom);
        if (atom->isLeaf()) {
          result = replace(*atom).value_or(result);
        } else {
          Size lhs = substituteIn(atom->lhs, replace, done);
          Size rhs = substituteIn(atom->rhs, replace, done);
          if (lhs != atom->lhs || rhs != atom->rhs)
            result = applyOperator(atom->kind, lhs, rhs);
        }
        found = done.emplace(atom.get(), result).first;
      }
      product = product * found->second;
    }
    constant = wrappingAdd(constant, product.getConstantTerm());
    terms.insert(terms.end(), product.getTerms().begin(), product.getTerms().end());
  }
  return Size::fromTerms(std::move(terms), constant);
}

} // namespace

Size Atom::create(Kind kind, const Size &lhs, const Size &rhs, Interval bounds) {
  if (bounds.min == bounds.max)
    return bounds.min;
  return finish({.kind = kind,
                 .lhs = lhs,
                 .rhs = rhs,
                 .bounds = bounds,
                 .hasIndex = lhs.hasIndex() || rhs.hasIndex()});
}

int Atom::compare(const Atom &lhs, const Atom &rhs) {
  if (&lhs == &rhs)
    return 0;
  if (int result = order(std::tie(lhs.kind, lhs.id, lhs.name, lhs.hash),
                         std::tie(rhs.kind, rhs.id, rhs.name, rhs.hash)))
    return result;
  if (int result = Size::compare(lhs.lhs, rhs.lhs))
    return result;
  return Size::compare(lhs.rhs, rhs.rhs);
}

Size Size::symbol(std::string name, int64_t min, int64_t max) {
  if (min == max)
    return min;
  return finish({.kind = Atom::Kind::Symbol, .name = std::move(name), .bounds = {min, max}});
}

Size Size::index(int id, const Size &extent) {
  int64_t largest = extent.getMax();
  if (largest <= 1)
    return 0;
  return finish({.kind = Atom::Kind::Index,
                 .id = id,
                 .lhs = extent,
                 .bounds = {0, largest - 1},
                 .hasIndex = true});
}

Size Size::fromAtom(AtomRef atom) { return fromTerms({{1, {std::move(atom)}}}); }

Size Size::fromTerms(std::vector<Term> terms, int64_t constant) {
  for (Term &term : terms)
    std::ranges::sort(term.factors, [](const AtomRef &lhs, const AtomRef &rhs) {
      return Atom::compare(*lhs, *rhs) < 0;
    });
  std::ranges::sort(terms, [](const Term &lhs, const Term &rhs) {
    return compareFactors(lhs.factors, rhs.factors) < 0;
  });
  Size result(constant);
  std::vector<Term> merged;
  for (Term &term : terms) {
    if (term.factors.empty())
      result.constant = wrappingAdd(result.constant, term.coefficient);
    else if (!merged.empty() && compareFactors(merged.back().factors, term.factors) == 0)
      merged.back().coefficient = wrappingAdd(merged.back().coefficient, term.coefficient);
    else
      merged.push_back(std::move(term));
  }
  std::erase_if(merged, [](const Term &term) { return term.coefficient == 0; });
  if (!merged.empty())
    result.terms = std::make_shared<const std::vector<Term>>(std::move(merged));
  return result;
}

std::optional<int64_t> Size::asConstant() const {
  return isConstant() ? std::optional(constant) : std::nullopt;
}

const Atom *Size::asAtom() const {
  if (constant != 0 || getTerms().size() != 1)
    return nullptr;
  const Term &term = terms->front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

std::span<const Term> Size::getTerms() const {
  return terms ? std::span<const Term>(*terms) : std::span<const Term>();
}

bool Size::hasIndex() const {
  for (const Term &term : getTerms())
    for (const AtomRef &atom : term.factors)
      if (atom->hasIndex)
        return true;
  return false;
}

bool Size::usesIndex(int id) const {
  for (const Term &term : getTerms())
    for (const AtomRef &atom : term.factors) {
      if (!atom->hasIndex)
        continue;
      if (atom->isLeaf() ? atom->id == id : atom->lhs.usesIndex(id) || atom->rhs.usesIndex(id))
        return true;
    }
  return false;
}

void Size::forEachLeaf(const std::function<void(const Atom &)> &visit) const {
  for (const Term &term : getTerms())
    for (const AtomRef &atom : term.factors) {
      if (atom->isLeaf()) {
        visit(*atom);
      } else {
        atom->lhs.forEachLeaf(visit);
        atom->rhs.forEachLeaf(visit);
      }
    }
}

Size Size::substitute(const Replacer &replace) const {
  std::map<const Atom *, Size> done;
  return substituteIn(*this, replace, done);
}

Size Size::substituteIndices(std::span<const Size> values) const {
  return substitute([&](const Atom &atom) -> std::optional<Size> {
    if (atom.kind != Atom::Kind::Index)
      return std::nullopt;
    return values[atom.id];
  });
}

uint64_t Size::hash() const {
  uint64_t result = mix(1, constant);
  for (const Term &term : getTerms()) {
    result = mix(result, term.coefficient);
    for (const AtomRef &atom : term.factors)
      result = mix(result, atom->hash);
  }
  return result;
}

int Size::compare(const Size &lhs, const Size &rhs) {
  if (lhs.terms != rhs.terms) {
    std::span<const Term> left = lhs.getTerms(), right = rhs.getTerms();
    if (left.size() != right.size())
      return order(right.size(), left.size());
    for (size_t i = 0; i < left.size(); ++i) {
      if (int result = compareFactors(left[i].factors, right[i].factors))
        return result;
      if (int result = order(left[i].coefficient, right[i].coefficient))
        return result;
    }
  }
  return order(lhs.constant, rhs.constant);
}

Size operator+(const Size &lhs, const Size &rhs) {
  int64_t constant = wrappingAdd(lhs.constant, rhs.constant);
  if (lhs.isConstant() || rhs.isConstant()) {
    Size result = lhs.isConstant() ? rhs : lhs;
    result.constant = constant;
    return result;
  }
  std::vector<Term> terms = *lhs.terms;
  terms.insert(terms.end(), rhs.terms->begin(), rhs.terms->end());
  return Size::fromTerms(std::move(terms), constant);
}

Size operator*(const Size &lhs, const Size &rhs) {
  if (lhs == 1 || rhs == 0)
    return rhs;
  if (rhs == 1 || lhs == 0)
    return lhs;
  std::vector<Term> terms;
  for (const Term &right : rhs.getTerms())
    terms.push_back({wrappingMultiply(lhs.constant, right.coefficient), right.factors});
  for (const Term &left : lhs.getTerms()) {
    terms.push_back({wrappingMultiply(left.coefficient, rhs.constant), left.factors});
    for (const Term &right : rhs.getTerms()) {
      Term product{wrappingMultiply(left.coefficient, right.coefficient), left.factors};
      product.factors.insert(product.factors.end(), right.factors.begin(), right.factors.end());
      terms.push_back(std::move(product));
    }
  }
  return Size::fromTerms(std::move(terms), wrappingMultiply(lhs.constant, rhs.constant));
}

Size applyOperator(Atom::Kind kind, const Size &lhs, const Size &rhs) {
  switch (kind) {
  case Atom::Kind::FloorDiv:
    return floorDiv(lhs, rhs);
  case Atom::Kind::Mod:
    return mod(lhs, rhs);
  case Atom::Kind::Min:
    return min(lhs, rhs);
  default:
    return max(lhs, rhs);
  }
}

std::vector<IndexGroup> groupByIndices(const Size &size) {
  std::vector<IndexGroup> groups = {{{}, size.getConstantTerm()}};
  for (const Term &term : size.getTerms()) {
    std::vector<AtomRef> indices, sizes;
    for (const AtomRef &atom : term.factors)
      (atom->hasIndex ? indices : sizes).push_back(atom);
    Size coefficient =
        sizes.empty() ? term.coefficient : Size::fromTerms({{term.coefficient, std::move(sizes)}});
    auto group = std::ranges::find_if(groups, [&](const IndexGroup &candidate) {
      return compareFactors(candidate.indices, indices) == 0;
    });
    if (group == groups.end())
      groups.push_back({std::move(indices), coefficient});
    else
      group->coefficient = group->coefficient + coefficient;
  }
  return groups;
}

} // namespace modelc
