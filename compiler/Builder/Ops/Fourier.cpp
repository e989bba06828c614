// A short transform is a product with a matrix of roots of unity. A long one is split by a factor
// of its length, as Cooley and Tukey do, until the parts are short. A length that is symbolic, or
// has a large prime factor, becomes Bluestein's convolution, done with transforms of a power of
// two.
#include "compiler/Builder/Ops/Fourier.h"

#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Numerics/Floats.h"
#include "compiler/Builder/Ops/Layers.h"

#include <numbers>

namespace modelc {
namespace {

/// Up to here one product is cheaper than several passes over the data.
constexpr int64_t kMaxDirect = 256;
constexpr int64_t kMaxFactor = 32;
/// The same for a length that cannot be split. Many signals share the cost of making the matrix.
constexpr int64_t kMaxUnsplit = 512, kMaxUnsplitForMany = 2048, kManySignals = 16;
/// Keeps the indices of Bluestein's convolution within 32 bits.
constexpr int64_t kMaxChirpLength = 1 << 27;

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

/// exp(-2 pi i * steps / length), where `steps` is a formula of the indices of `shape`.
Complex getRoots(const Tensor &x, const Shape &shape, const Size &steps, const Size &length) {
  Builder &builder = x.getBuilder();
  // Whole turns are dropped exactly, before anything is rounded.
  Size half = floorDiv(length, 2), phase = mod(steps + half, length) - half;
  Tensor angle = builder.fromIndices(getWorkingFloat(x), shape, phase) /
                 builder.fromIndices(getWorkingFloat(x), {}, length) * (-2 * std::numbers::pi);
  return {relabel(cos(angle), x.getType()), relabel(sin(angle), x.getType())};
}

/// exp(-2 pi i * row * column / length)
Complex getRoots(const Tensor &x, const Shape &shape, const Size &length) {
  Indices at = indicesOf(shape);
  return getRoots(x, shape, at[0] * at[1], length);
}

struct PowerOfTwo {
  Size exponent, value;
};

/// The least that is at least `size`, and at least 64, which keeps the formula short.
PowerOfTwo roundUpToPower(const Size &size) {
  PowerOfTwo power = {6, 64};
  for (int64_t exponent = 6; int64_t{1} << exponent < size.getMax(); ++exponent) {
    Size exceeds = min(floorDiv(max(size - 1, 0), int64_t{1} << exponent), 1);
    power = {max(power.exponent, exceeds * (exponent + 1)),
             max(power.value, exceeds * (int64_t{2} << exponent))};
  }
  return power;
}

/// Stockham's transform of [signals, length], with one pass of radix 2 in each iteration of a loop.
Complex transformByHalves(const Complex &x, const PowerOfTwo &length) {
  Builder &builder = x.real.getBuilder();
  Shape line = {length.value}, shape = {2, x.real.getExtent(0), length.value};
  Indices at = indicesOf(shape);
  Complex roots = getRoots(x.real, line, indicesOf(line)[0], length.value);
  auto scalar = [&](const Size &size) { return builder.known(ElementType::Int32, {}, {size}); };
  auto joinHalves = [&](const Tensor &trip, const Tensors &carried) {
    // The transforms so far are `span` long, and this pass joins them in pairs.
    Tensor pass = castTo(trip, ElementType::Int32), span = shiftLeft(scalar(1), pass);
    Tensor place = builder.fromIndices(ElementType::Int32, shape, at[2]);
    Tensor even = shiftLeft(shiftRight(place, pass + 1), pass) + (place & (span - 1));
    Tensor odd = even + scalar(floorDiv(length.value, 2));
    Tensor turn = shiftLeft(place & (2 * span - 1), scalar(length.exponent - 1) - pass);
    auto read = [&](const Size &part, const Tensor &position) {
      return gather(carried[0], shape, {part, at[1], 0}, {{2, position}}, OutOfRange::Impossible);
    };
    Complex root =
        forBoth(roots, [&](auto &part) { return take(part, turn, 0, OutOfRange::Impossible); });
    Tensor crossed = root.imaginary * read(1 - at[0], odd);
    Tensor isReal = builder.fromIndices(ElementType::Int32, shape, at[0]) < 1;
    return Trip{
        {read(at[0], even) + root.real * read(at[0], odd) + where(isReal, -crossed, crossed)}};
  };
  Loop loop = {.limit = builder.known(ElementType::Int64, {}, {length.exponent}),
               .initial = {concat({unsqueeze(x.real, {0}), unsqueeze(x.imaginary, {0})}, 0)}};
  Tensor both = repeat(builder, loop, joinHalves).carried[0];
  return {squeeze(slice(both, 0, 0, 1), {0}), squeeze(slice(both, 0, 1, 1), {0})};
}

/// With the chirp c[k] = exp(-pi i k^2 / length), the transform of `x` is c times the convolution
/// of x c with the conjugate of c.
Complex transformByChirp(const Complex &x, const Size &bins) {
  Size signals = x.real.getExtent(0), length = max(x.real.getExtent(1), 1);
  if (length.getMax() > kMaxChirpLength)
    refuse("a transform of length {0} is too long, unless that is a product of small numbers",
           length.str());
  PowerOfTwo padded = roundUpToPower(2 * length - 2);
  Size k = indicesOf(Shape{length})[0];
  Complex chirp = getRoots(x.real, {length}, k * k, 2 * length);
  auto getChirp = [&](const Shape &shape, const Size &index) {
    return forBoth(chirp, [&](auto &part) { return view(part, shape, {index}, 0); });
  };
  Shape shape = {signals, padded.value}, row = {1, padded.value};
  Indices at = indicesOf(shape);
  Complex scaled = multiply(forBoth(x, [&](auto &part) { return view(part, shape, at, 0); }),
                            getChirp(shape, at[1]), operator*);
  Complex filter = conjugate(getChirp(row, min(at[1], padded.value - at[1])));
  // The filter is transformed as one more signal.
  Complex spectra = transformByHalves(
      {concat({scaled.real, filter.real}, 0), concat({scaled.imaginary, filter.imaginary}, 0)},
      padded);
  Complex product = multiply(
      forBoth(spectra, [&](auto &part) { return slice(part, 0, 0, signals); }),
      forBoth(spectra, [&](auto &part) { return view(part, shape, {signals, at[1]}); }), operator*);
  Tensor count = relabel(x.real.getBuilder().fromIndices(ElementType::Float32, {}, padded.value),
                         x.real.getType());
  Complex sums = forBoth(transformByHalves(conjugate(product), padded),
                         [&](auto &part) { return slice(part, 1, 0, bins) / count; });
  shape = {signals, bins};
  return multiply(conjugate(sums), getChirp(shape, indicesOf(shape)[1]), operator*);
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
  if (factor == 1 &&
      length.getMax() > (signals.getMax() < kManySignals ? kMaxUnsplit : kMaxUnsplitForMany))
    return transformByChirp(x, bins);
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
