// A short transform is a product with a matrix of roots of unity. A long one is split by a factor
// of its length, as Cooley and Tukey do, until the parts are short. Weak point: a length that is
// symbolic, or has a large prime factor, costs its square.
#include "compiler/Builder/Ops/Fourier.h"

#include "compiler/Builder/Numerics/Floats.h"
#include "compiler/Builder/Ops/Layers.h"

#include <numbers>

namespace modelc {
namespace {

/// Up to here one product is cheaper than several passes over the data.
constexpr int64_t kMaxDirect = 256;
constexpr int64_t kMaxFactor = 32;

Complex forBoth(const Complex &x, const std::function<Tensor(const Tensor &)> &change) {
  return {change(x.real), x.imaginary ? change(x.imaginary) : Tensor()};
}

Complex multiply(const Complex &x, const Complex &y,
                 Tensor (*product)(const Tensor &, const Tensor &)) {
  Complex result = {product(x.real, y.real), product(x.real, y.imaginary)};
  if (!x.imaginary)
    return result;
  return {result.real - product(x.imaginary, y.imaginary),
          result.imaginary + product(x.imaginary, y.real)};
}

Complex conjugate(const Complex &x) { return {x.real, x.imaginary ? -x.imaginary : Tensor()}; }

/// exp(-2 pi i * row * column / length)
Complex getRoots(const Tensor &x, const Shape &shape, const Size &length) {
  Builder &builder = x.getBuilder();
  Indices at = indicesOf(shape);
  if ((at[0] * at[1] + length).getMax() > INT32_MAX)
    refuse("a transform of length {0} is too long, unless that is a product of small numbers",
           length.str());
  // Whole turns are dropped exactly, before anything is rounded.
  Size half = floorDiv(length, 2), phase = mod(at[0] * at[1] + half, length) - half;
  Tensor angle = builder.fromIndices(getWorkingFloat(x), shape, phase) /
                 builder.fromIndices(getWorkingFloat(x), {}, length) * (-2 * std::numbers::pi);
  return {relabel(cos(angle), x.getType()), relabel(sin(angle), x.getType())};
}

/// 1 where the transform is better left whole.
int64_t chooseFactor(const Size &length) {
  int64_t whole = length.asConstant().value_or(0);
  for (int64_t factor = kMaxFactor; whole > kMaxDirect && factor > 1; --factor)
    if (whole % factor == 0)
      return factor;
  for (int64_t factor = kMaxFactor; whole > kMaxDirect && factor * factor <= whole; ++factor)
    if (whole % factor == 0)
      return factor;
  return 1;
}

/// `x` is [signals, length].
Complex transformRows(const Complex &x, const Size &bins) {
  Size signals = x.real.getExtent(0), length = x.real.getExtent(1);
  int64_t factor = chooseFactor(length);
  if (factor == 1)
    return multiply(x, getRoots(x.real, {length, bins}, length), matmul);
  Size rest = floorDiv(length, factor);
  Complex grid = forBoth(x, [&](auto &part) { return reshape(part, {signals, factor, rest}); });
  grid = multiply(grid, getRoots(x.real, {factor, factor}, factor),
                  [](const Tensor &values, const Tensor &roots) { return matmul(roots, values); });
  grid = multiply(grid, getRoots(x.real, {factor, rest}, length), operator*);
  grid = forBoth(grid, [&](auto &part) { return reshape(part, {signals * factor, rest}); });
  return forBoth(transformRows(grid, rest), [&](auto &part) {
    Indices at = indicesOf(Shape{signals, bins});
    return view(part, {signals, bins},
                {at[0] * factor + mod(at[1], factor), floorDiv(at[1], factor)});
  });
}

Shape withLastExtent(const Tensor &x, const Size &extent) {
  Shape shape = x.getShape();
  shape.back() = extent;
  return shape;
}

} // namespace

Complex fourier(const Complex &signal, const Size &length, const Size &bins) {
  if (!isFloat(signal.real.getType()))
    refuse("the signal is {0}, but a floating-point type is needed",
           getName(signal.real.getType()));
  signal.real.getBuilder().require(length - 1, "a transform cannot have a length of 0");
  if (length.getMax() > INT32_MAX)
    refuse("a transform of length {0} is too long", length.str());
  Shape padded = withLastExtent(signal.real, length);
  Complex rows = forBoth(signal, [&](auto &part) {
    return reshape(view(part, padded, indicesOf(padded), /*pad=*/0),
                   {countElements(withLastExtent(part, 1)), length});
  });
  return forBoth(transformRows(rows, bins),
                 [&](auto &part) { return reshape(part, withLastExtent(signal.real, bins)); });
}

Complex inverseFourier(const Complex &spectrum, const Size &length) {
  Tensor count = spectrum.real.getBuilder().fromIndices(ElementType::Float32, {}, length);
  return forBoth(conjugate(fourier(conjugate(spectrum), length, length)),
                 [&](auto &part) { return part / relabel(count, part.getType()); });
}

Tensor inverseRealFourier(const Complex &spectrum, const Size &length) {
  Shape shape = withLastExtent(spectrum.real, length);
  Indices at = indicesOf(shape);
  Size bin = at.back();
  at.back() = min(bin, length - bin);
  Complex whole = forBoth(spectrum, [&](auto &part) { return view(part, shape, at, /*pad=*/0); });
  if (whole.imaginary) {
    Tensor side = whole.real.getBuilder().fromIndices(ElementType::Int32, shape, length - 2 * bin);
    whole.imaginary = where(side < 0, -whole.imaginary, whole.imaginary);
  }
  return inverseFourier(whole, length).real;
}

} // namespace modelc
