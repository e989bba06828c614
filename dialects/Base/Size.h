// A Size is an integer known as a formula: a polynomial, in one canonical form, over atoms.
//
//   Size b = Size::symbol("batch", 1, 8), s = Size::symbol("seq", 1, 512);
//   floorDiv(b * s * 768, b * 64) == s * 12
//
// A constant is the polynomial with no atom, so static shapes need no code of their own. Equal
// formulas compare equal; unequal ones may still have equal values.
//
// Index arithmetic uses the same class. An index is an atom that runs from 0 to its extent, which
// may itself be symbolic. That is what lets a reshape cost nothing inside a kernel:
//
//   Size row = Size::index(0, b), column = Size::index(1, s);
//   floorDiv(row * s + column, s) == row
//   mod(row * s + column, s) == column
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace modelc {

/// Inclusive bounds. Arithmetic on them saturates.
struct Interval {
  int64_t min = 0;
  int64_t max = 0;
};

struct Atom;
using AtomRef = std::shared_ptr<const Atom>;

struct Term {
  int64_t coefficient = 0;
  /// Sorted, with repeats for powers.
  std::vector<AtomRef> factors;
};

class Size {
public:
  Size(int64_t constant = 0) : constant(constant) {}

  /// A size of the model that is known only at run time.
  static Size symbol(std::string name, int64_t min, int64_t max);
  /// A position in [0, extent). It prints as `d<id>`.
  static Size index(int id, const Size &extent);
  static Size fromAtom(AtomRef atom);
  static Size fromTerms(std::vector<Term> terms, int64_t constant = 0);

  bool isConstant() const { return !terms; }
  std::optional<int64_t> asConstant() const;
  /// The atom, if the size is exactly one.
  const Atom *asAtom() const;
  int64_t getConstantTerm() const { return constant; }
  std::span<const Term> getTerms() const;

  Interval getBounds() const;
  /// The same with other bounds for the symbols and indices, term by term.
  Interval getBounds(const std::function<Interval(const Atom &)> &boundLeaf) const;
  int64_t getMax() const { return getBounds().max; }
  bool hasIndex() const;
  bool usesIndex(int id) const;
  /// Visits the symbols and indices, at any depth, but not those in an index's extent.
  void forEachLeaf(const std::function<void(const Atom &)> &visit) const;

  /// Replaces, all at once, the symbols and indices for which `replace` gives a size.
  Size substitute(const std::function<std::optional<Size>(const Atom &)> &replace) const;
  /// Replaces index `i` by `values[i]`.
  Size substituteIndices(std::span<const Size> values) const;

  uint64_t hash() const;
  std::string str(bool withRanges = false) const;

  friend Size operator+(const Size &lhs, const Size &rhs);
  friend Size operator*(const Size &lhs, const Size &rhs);
  friend Size operator-(const Size &size) { return size * -1; }
  friend Size operator-(const Size &lhs, const Size &rhs) { return lhs + -rhs; }
  friend bool operator==(const Size &lhs, const Size &rhs) { return compare(lhs, rhs) == 0; }
  /// An arbitrary but repeatable order, for canonical forms and maps.
  static int compare(const Size &lhs, const Size &rhs);

private:
  int64_t constant;
  std::shared_ptr<const std::vector<Term>> terms;
};

struct Atom {
  enum class Kind : uint8_t { Symbol, Index, FloorDiv, Mod, Min, Max };

  Kind kind = Kind::Symbol;
  std::string name;
  int id = 0;
  /// The operands. An index keeps its extent in `lhs`.
  Size lhs, rhs;
  Interval bounds;
  bool hasIndex = false;
  uint64_t hash = 0;

  bool isLeaf() const { return kind == Kind::Symbol || kind == Kind::Index; }
  /// Makes a compound atom as it is given, with no simplification.
  static Size create(Kind kind, const Size &lhs, const Size &rhs, Interval bounds);
  static int compare(const Atom &lhs, const Atom &rhs);
};

struct SizeOrder {
  bool operator()(const Size &lhs, const Size &rhs) const { return Size::compare(lhs, rhs) < 0; }
};

/// Rounds down. A zero divisor gives zero.
Size floorDiv(const Size &numerator, const Size &divisor);
Size ceilDiv(const Size &numerator, const Size &divisor);
/// Has the divisor's sign.
Size mod(const Size &numerator, const Size &divisor);
Size min(const Size &lhs, const Size &rhs);
Size max(const Size &lhs, const Size &rhs);
Size applyOperator(Atom::Kind kind, const Size &lhs, const Size &rhs);

/// True only with proof. False means "perhaps not".
bool isNonNegative(const Size &size);
inline bool isMultipleOf(const Size &size, const Size &divisor) { return mod(size, divisor) == 0; }

/// Undoes divisions that add up again, as in `(x floordiv 7) * 7 + x mod 7`.
Size recombine(const Size &size);

/// The terms of a size that share the same index atoms: `indices * coefficient`.
struct IndexGroup {
  std::vector<AtomRef> indices;
  Size coefficient;
};
std::vector<IndexGroup> groupByIndices(const Size &size);

} // namespace modelc
