// Builds random formulas twice: as Sizes, which simplify, and as plain integers at a few points.
// Whatever a Size claims must hold at each of those points.
#include "dialects/Base/Size.h"
#include "dialects/Base/Shape.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <random>

namespace modelc {
namespace {

constexpr size_t kPoints = 16;
using Samples = std::array<int64_t, kPoints>;

struct Formula {
  Size size;
  Samples values{};
  std::string text;
};

int countSeeds() { return std::getenv("MODELC_TEST_ALL") ? 100000 : 4000; }

int64_t mod(int64_t lhs, int64_t rhs) { return (lhs % rhs + rhs) % rhs; }
int64_t floorDiv(int64_t lhs, int64_t rhs) { return (lhs - mod(lhs, rhs)) / rhs; }
int64_t ceilDiv(int64_t lhs, int64_t rhs) { return -floorDiv(-lhs, rhs); }

class Generator {
public:
  explicit Generator(int seed) : random(seed) {
    for (const char *name : {"a", "b"}) {
      int64_t low = draw(1, 3), high = low + draw(1, 9);
      Formula symbol{Size::symbol(name, low, high), {}, name};
      symbol.text = symbol.size.str(/*withRanges=*/true);
      for (int64_t &value : symbol.values)
        value = drawNearEnds(low, high);
      symbols.push_back(symbol);
    }
    for (int id = 0; id < 3; ++id) {
      Formula extent = drawExtent();
      Formula index{Size::index(id, extent.size), {}, ""};
      index.text = "d" + std::to_string(id) + "<" + extent.text;
      for (size_t point = 0; point < kPoints; ++point)
        index.values[point] = drawNearEnds(0, extent.values[point] - 1);
      extents.push_back(extent);
      indices.push_back(index);
    }
  }

  /// Positive, and without indices.
  Formula drawExtent() {
    Formula symbol = symbols[draw(0, 1)];
    switch (draw(0, 7)) {
    case 0:
      return symbol;
    case 1:
      return combine(symbol, '*', draw(0, 1) ? symbols[draw(0, 1)] : constant(draw(2, 4)));
    case 2:
      return combine(symbol, '+', constant(draw(1, 3)));
    case 3:
      return combine(combine(symbol, '+', constant(1)), '/', constant(2));
    default:
      return constant(draw(1, 12));
    }
  }

  Formula drawFormula(int depth) {
    if (depth == 0)
      return draw(0, 2) ? indices[draw(0, 2)] : draw(0, 1) ? drawExtent() : constant(draw(-9, 9));
    Formula lhs = drawFormula(depth - 1);
    char op = "++-*//%%^<>LL"[draw(0, 12)];
    // A row-major offset, which most of the rules for division are about.
    if (int64_t id = draw(0, 2); op == 'L')
      return combine(combine(lhs, '*', extents[id]), '+', indices[id]);
    if (op == '/' || op == '%' || op == '^') {
      Formula divisor = draw(0, 1) ? extents[draw(0, 2)] : drawExtent();
      bool negate = op != '^' && draw(0, 9) == 0;
      return combine(lhs, op, negate ? combine(constant(0), '-', divisor) : divisor);
    }
    return combine(lhs, op, drawFormula(op == '*' ? 0 : static_cast<int>(draw(0, depth - 1))));
  }

  /// Reads the canonical form without any of its own arithmetic.
  int64_t evaluate(const Size &size, size_t point) const {
    int64_t sum = size.getConstantTerm();
    for (const Term &term : size.getTerms()) {
      int64_t product = term.coefficient;
      for (const AtomRef &atom : term.factors)
        product *= evaluate(*atom, point);
      sum += product;
    }
    return sum;
  }

  int64_t evaluate(const Atom &atom, size_t point) const {
    if (atom.isLeaf())
      return (atom.kind == Atom::Kind::Index ? indices[atom.id] : symbols[atom.name == "b"])
          .values[point];
    static const std::map<Atom::Kind, char> kOperators = {{Atom::Kind::FloorDiv, '/'},
                                                          {Atom::Kind::Mod, '%'},
                                                          {Atom::Kind::Min, '<'},
                                                          {Atom::Kind::Max, '>'}};
    return apply(evaluate(atom.lhs, point), kOperators.at(atom.kind), evaluate(atom.rhs, point));
  }

  std::vector<Formula> symbols, extents, indices;

private:
  int64_t draw(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % static_cast<uint64_t>(high - low + 1));
  }

  /// A wrong bound shows at the ends of a range.
  int64_t drawNearEnds(int64_t low, int64_t high) {
    return draw(0, 1) ? draw(low, high) : draw(0, 1) ? low : high;
  }

  static Formula constant(int64_t value) {
    Formula formula{value, {}, std::to_string(value)};
    formula.values.fill(value);
    return formula;
  }

  template <typename T>
  static T apply(const T &lhs, char op, const T &rhs) {
    using std::max, std::min;
    switch (op) {
    case '+':
      return lhs + rhs;
    case '-':
      return lhs - rhs;
    case '*':
      return lhs * rhs;
    case '/':
      return floorDiv(lhs, rhs);
    case '^':
      return ceilDiv(lhs, rhs);
    case '%':
      return mod(lhs, rhs);
    case '<':
      return min(lhs, rhs);
    default:
      return max(lhs, rhs);
    }
  }

  static Formula combine(const Formula &lhs, char op, const Formula &rhs) {
    Formula result{apply(lhs.size, op, rhs.size), {}, ""};
    result.text = "(" + lhs.text + " " + op + " " + rhs.text + ")";
    for (size_t point = 0; point < kPoints; ++point)
      result.values[point] = apply(lhs.values[point], op, rhs.values[point]);
    return result;
  }

  std::mt19937_64 random;
};

TEST(Size, SimplifyingKeepsValuesAndBoundsHold) {
  for (int seed = 0; seed < countSeeds(); ++seed) {
    Generator generator(seed);
    Formula formula = generator.drawFormula(1 + seed % 4);
    const Size &size = formula.size;
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + formula.text + " = " + size.str());
    Size recombined = recombine(size);
    Interval bounds = size.getBounds();
    for (size_t point = 0; point < kPoints; ++point) {
      int64_t value = formula.values[point];
      ASSERT_EQ(generator.evaluate(size, point), value);
      ASSERT_EQ(generator.evaluate(recombined, point), value);
      ASSERT_LE(bounds.min, value);
      ASSERT_GE(bounds.max, value);
    }
    // Each is false at one point, by the least margin, so no proof of it may be found.
    auto [least, most] = std::ranges::minmax(formula.values);
    ASSERT_FALSE(isNonNegative(size - least - 1));
    ASSERT_FALSE(isNonNegative(most - 1 - size));
    Size known = size.substitute([&](const Atom &leaf) { return generator.evaluate(leaf, 0); });
    ASSERT_EQ(known.asConstant(), formula.values[0]);
  }
}

TEST(Size, DelinearizeUndoesLinearize) {
  for (int seed = 0; seed < countSeeds() / 10; ++seed) {
    Generator generator(seed);
    Shape shape;
    Indices indices;
    for (size_t axis = 0; axis < generator.indices.size(); ++axis) {
      shape.push_back(generator.extents[axis].size);
      indices.push_back(generator.indices[axis].size);
    }
    Indices back = delinearize(linearize(indices, shape), shape);
    for (size_t axis = 0; axis < shape.size(); ++axis)
      for (size_t point = 0; point < kPoints; ++point)
        ASSERT_EQ(generator.evaluate(back[axis], point), generator.indices[axis].values[point])
            << "seed " << seed << ": " << back[axis].str();
  }
}

TEST(Size, SymbolsCancel) {
  Size batch = Size::symbol("batch", 1, 8), seq = Size::symbol("seq", 1, 512);
  EXPECT_EQ(floorDiv(batch * seq * 768, batch * 64).str(), (seq * 12).str());
  Size row = Size::index(0, batch), column = Size::index(1, seq);
  EXPECT_EQ(floorDiv(row * seq + column, seq).str(), "d0");
  EXPECT_EQ(mod(row * seq + column, seq).str(), "d1");
  EXPECT_EQ(recombine(floorDiv(column, 7) * 7 + mod(column, 7)).str(), "d1");
}

} // namespace
} // namespace modelc
