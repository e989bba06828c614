#include "compiler/Import/Onnx/FloatSizes.h"

#include "compiler/Builder/Core/Limits.h"
#include "compiler/Builder/Numerics/Floats.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <map>

namespace modelc::onnx_import {

/// A value for each symbol.
using Point = std::map<std::string, int64_t>;

struct FloatSizes::Element {
  Fraction value;
  /// What the model computes, with its rounding.
  std::function<double(const Point &)> replay;
  std::map<std::string, Interval> symbols;
  /// Whether no step can have rounded.
  bool isExact = false;
  int steps = 1;
};

namespace {

using Element = FloatSizes::Element;
using ElementRef = FloatSizes::ElementRef;
using Elements = FloatSizes::Elements;

constexpr int kMaxSteps = 64;
constexpr uint64_t kMaxReplays = 1 << 14;
/// Each size at which the fraction rounds the other way adds a term to the formula.
constexpr int kMaxCorrections = 16;

bool isWideFloat(ElementType type) {
  return type == ElementType::Float32 || type == ElementType::Float64;
}

double roundTo(ElementType type, double value) {
  return type == ElementType::Float32 ? static_cast<float>(value) : value;
}

bool isWithin(const Size &size, int64_t limit) {
  Interval bounds = size.getBounds();
  return bounds.min >= -limit && bounds.max <= limit;
}

bool fitsInFloat(const Fraction &value) {
  auto denominator = static_cast<uint64_t>(value.denominator.asConstant().value_or(0));
  return std::has_single_bit(denominator) && isWithin(value.numerator, 1 << 24);
}

int64_t evaluate(const Size &size, const Point &point) {
  return size
      .substitute([&](const Atom &atom) -> std::optional<Size> {
        return atom.isLeaf() ? std::optional<Size>(point.at(atom.name)) : std::nullopt;
      })
      .getConstantTerm();
}

ElementRef share(Element element) {
  if (element.steps > kMaxSteps || !measureFormula(element.value.numerator) ||
      !measureFormula(element.value.denominator) || !isWithin(element.value.numerator, INT32_MAX) ||
      !isWithin(element.value.denominator, INT32_MAX))
    return nullptr;
  element.isExact = element.isExact && fitsInFloat(element.value);
  return std::make_shared<const Element>(std::move(element));
}

ElementRef fromSize(const Size &size, ElementType type) {
  Element element{.value = {size}, .isExact = true};
  element.replay = [=](const Point &point) {
    return roundTo(type, static_cast<double>(evaluate(size, point)));
  };
  size.forEachLeaf([&](const Atom &symbol) { element.symbols[symbol.name] = symbol.bounds; });
  return share(std::move(element));
}

/// `wasRounded` is for a float64 constant that is held as float32.
ElementRef fromNumber(double number, ElementType type, bool wasRounded = false) {
  std::optional<Fraction> value = toFraction(number);
  if (!value)
    return nullptr;
  double near = static_cast<double>(value->numerator.getMax()) /
                static_cast<double>(value->denominator.getMax());
  if (static_cast<float>(near) != static_cast<float>(number))
    return nullptr;
  double meant = wasRounded ? roundTo(type, near) : number;
  return share({*value, [=](const Point &) { return meant; }, {}, near == number});
}

struct Arithmetic {
  /// Takes the numerators over a common denominator, and that denominator.
  Fraction (*exact)(const Size &, const Size &, const Size &);
  double (*rounded)(double, double);
};

const Arithmetic *findArithmetic(const std::string &name) {
  using S = const Size &;
  static const std::map<std::string, Arithmetic> table = {
      {"Add",
       {[](S a, S b, S d) { return Fraction{a + b, d}; },
        [](double a, double b) { return a + b; }}},
      {"Sub",
       {[](S a, S b, S d) { return Fraction{a - b, d}; },
        [](double a, double b) { return a - b; }}},
      {"Mul",
       {[](S a, S b, S d) { return Fraction{floorDiv(a * b, d), d}; },
        [](double a, double b) { return a * b; }}},
      {"Div",
       {[](S a, S b, S) { return b.getMax() < 0 ? Fraction{-a, -b} : Fraction{a, b}; },
        [](double a, double b) { return a / b; }}},
      {"Min",
       {[](S a, S b, S d) { return Fraction{min(a, b), d}; },
        [](double a, double b) { return std::min(a, b); }}},
      {"Max",
       {[](S a, S b, S d) { return Fraction{max(a, b), d}; },
        [](double a, double b) { return std::max(a, b); }}},
  };
  auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

ElementRef combine(const Arithmetic &op, const ElementRef &lhs, const ElementRef &rhs,
                   ElementType type) {
  if (!lhs || !rhs)
    return nullptr;
  const Fraction &a = lhs->value, &b = rhs->value;
  Size left = a.numerator * b.denominator, right = b.numerator * a.denominator;
  Size common = a.denominator * b.denominator;
  if (!isWithin(left, INT32_MAX) || !isWithin(right, INT32_MAX))
    return nullptr;
  Fraction value = op.exact(left, right, common);
  if (!isNonNegative(value.denominator - 1))
    return nullptr;
  Element element = {value.simplify(),
                     [=](const Point &point) {
                       return roundTo(type, op.rounded(lhs->replay(point), rhs->replay(point)));
                     },
                     lhs->symbols, lhs->isExact && rhs->isExact, lhs->steps + rhs->steps};
  element.symbols.insert(rhs->symbols.begin(), rhs->symbols.end());
  return share(std::move(element));
}

struct Rounding {
  Size (*exact)(const Fraction &);
  double (*rounded)(double);
};

/// A cast to an integer goes by the name "Cast".
const Rounding *findRounding(const std::string &name) {
  using F = const Fraction &;
  static const std::map<std::string, Rounding> table = {
      {"Floor", {[](F x) { return x.roundDown(); }, [](double x) { return std::floor(x); }}},
      {"Ceil", {[](F x) { return x.roundUp(); }, [](double x) { return std::ceil(x); }}},
      {"Cast",
       {[](F x) {
          return floorDiv(max(x.numerator, 0), x.denominator) -
                 floorDiv(max(-x.numerator, 0), x.denominator);
        },
        [](double x) { return std::trunc(x); }}},
      {"Round",
       {[](F x) {
          // Only at a tie do the two differ, and then the even one is taken.
          Size down = x.roundHalfDown();
          return down + (x.roundHalfUp() - down) * mod(down, 2);
        },
        [](double x) { return std::nearbyint(x); }}},
  };
  auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

std::optional<Size> makeWhole(Builder &builder, const ElementRef &element,
                              const Rounding &rounding) {
  if (!element)
    return std::nullopt;
  Size guess = rounding.exact(element->value), result = guess;
  if (element->isExact)
    return guess;
  uint64_t points = 1;
  for (const auto &[name, range] : element->symbols)
    points = llvm::SaturatingMultiply<uint64_t>(points, range.max - range.min + 1);
  if (points > kMaxReplays)
    return std::nullopt;
  spendSteps(builder, static_cast<int64_t>(points) * element->steps);
  int corrections = 0;
  for (int64_t number = 0; std::cmp_less(number, points); ++number) {
    Point point;
    int64_t rest = number;
    for (const auto &[name, range] : element->symbols) {
      point[name] = range.min + rest % (range.max - range.min + 1);
      rest /= range.max - range.min + 1;
    }
    double error =
        rounding.rounded(element->replay(point)) - static_cast<double>(evaluate(guess, point));
    if (error == 0)
      continue;
    if (std::abs(error) != 1 || ++corrections > kMaxCorrections)
      return std::nullopt;
    Size distance;
    for (const auto &[name, range] : element->symbols) {
      Size offset = Size::symbol(name, range.min, range.max) - point[name];
      distance = distance + max(offset, -offset);
    }
    result = result + static_cast<int64_t>(error) * (1 - min(max(distance, 0), 1));
  }
  // Each correction widens the bounds, though at most one applies.
  Interval bounds = guess.getBounds();
  int64_t lowest = bounds.min == 0 ? 0 : bounds.min - 1;
  return corrections ? max(min(result, bounds.max + 1), lowest) : guess;
}

/// How many of the operator's first inputs it only rearranges.
size_t countMovedInputs(const std::string &name, size_t inputs) {
  if (name == "Concat")
    return inputs;
  return llvm::is_contained({"Expand", "Flatten", "Gather", "Reshape", "Slice", "Split", "Squeeze",
                             "Tile", "Transpose", "Unsqueeze"},
                            name)
             ? 1
             : 0;
}

/// `first`, `first + 1`... in the tensor's shape. Moving these shows where its elements would go.
Tensor numberElements(const Tensor &tensor, size_t first) {
  const Shape &shape = tensor.getShape();
  return tensor.getBuilder().fromIndices(
      ElementType::Int32, shape, linearize(indicesOf(shape), shape) + static_cast<int64_t>(first));
}

Elements lookUp(const Elements &elements, const Tensor &numbers) {
  Elements found;
  for (const Scalar &scalar : numbers.getKnown().value_or(std::vector<Scalar>())) {
    std::optional<int64_t> number = std::get<Size>(scalar).asConstant();
    found.push_back(number ? elements[*number] : nullptr);
  }
  return found;
}

} // namespace

bool FloatSizes::isFollowed(const Tensor &tensor) const {
  return tensor && followed.contains(&tensor.getState());
}

Elements FloatSizes::getElements(const Tensor &tensor) const {
  if (isFollowed(tensor))
    return followed.at(&tensor.getState()).second;
  Elements elements;
  for (const Scalar &scalar : tensor.getKnown().value_or(std::vector<Scalar>()))
    elements.push_back(
        isFloat(tensor.getType())
            ? fromNumber(std::get<double>(scalar), tensor.getType(), !isComputedAsDouble(tensor))
            : fromSize(std::get<Size>(scalar), ElementType::Float64));
  return elements;
}

void FloatSizes::remember(const Tensor &tensor, Elements elements) {
  if (!elements.empty() && !tensor.getKnown())
    followed.try_emplace(&tensor.getState(), tensor, std::move(elements));
}

Elements FloatSizes::broadcast(const Tensor &tensor, const Shape &shape) const {
  Elements elements = getElements(tensor);
  return elements.empty() ? elements
                          : lookUp(elements, broadcastTo(numberElements(tensor, 0), shape));
}

void FloatSizes::followCast(const Tensor &input, Tensor &result) {
  ElementType type = result.getType();
  if (result.getKnown() || !(isWideFloat(type) || isFollowed(input)))
    return;
  Elements elements = getElements(input);
  if (isWideFloat(type)) {
    // Multiplying by one rounds to the new type.
    for (ElementRef &element : elements)
      element = combine(*findArithmetic("Mul"), element, fromNumber(1, type), type);
    return remember(result, std::move(elements));
  }
  if (type != ElementType::Int64 && type != ElementType::Int32)
    return;
  std::vector<Scalar> sizes;
  for (const ElementRef &element : elements) {
    std::optional<Size> size = makeWhole(result.getBuilder(), element, *findRounding("Cast"));
    if (!size)
      return;
    sizes.emplace_back(*size);
  }
  result = result.getBuilder().known(type, result.getShape(), std::move(sizes));
}

void FloatSizes::followMovement(size_t moved, Tensors inputs, const Tensors &results,
                                const std::function<Tensors(Tensors)> &rebuild) {
  Elements all;
  for (Tensor &input : llvm::MutableArrayRef(inputs).take_front(moved)) {
    Elements own = getElements(input);
    if (countElements(input.getShape()) != std::ssize(own))
      return;
    input = numberElements(input, all.size());
    llvm::append_range(all, own);
  }
  for (auto [result, numbers] : llvm::zip(results, rebuild(std::move(inputs))))
    remember(result, lookUp(all, numbers));
}

void FloatSizes::follow(const std::string &name, const Tensors &inputs, Tensors &results,
                        const std::function<Tensors(Tensors)> &rebuild) {
  if (name == "Cast" || name == "CastLike")
    return followCast(inputs[0], results[0]);
  if (llvm::none_of(inputs, [&](const Tensor &input) { return isFollowed(input); }))
    return;
  if (size_t moved = countMovedInputs(name, inputs.size()))
    return followMovement(moved, inputs, results, rebuild);
  Elements elements;
  if (const Arithmetic *op = findArithmetic(name); op && inputs.size() == 2) {
    Elements lhs = broadcast(inputs[0], results[0].getShape());
    for (auto [a, b] : llvm::zip(lhs, broadcast(inputs[1], results[0].getShape())))
      elements.push_back(combine(*op, a, b, results[0].getType()));
  } else if (const Rounding *rounding = findRounding(name)) {
    for (const ElementRef &element : getElements(inputs[0])) {
      std::optional<Size> size = makeWhole(inputs[0].getBuilder(), element, *rounding);
      elements.push_back(size ? fromSize(*size, results[0].getType()) : nullptr);
    }
  }
  if (!elements.empty())
    remember(results[0], std::move(elements));
}

std::optional<std::vector<Fraction>> FloatSizes::getFractions(const Tensor &tensor) const {
  if (!isFollowed(tensor))
    return std::nullopt;
  std::vector<Fraction> fractions;
  for (const ElementRef &element : getElements(tensor)) {
    if (!element)
      return std::nullopt;
    fractions.push_back(element->value);
  }
  return fractions;
}

} // namespace modelc::onnx_import
