// Resizing is separable: along one axis, each output is a weighted sum of a few inputs.
#include "compiler/Builder/Ops/Resample.h"

#include "compiler/Builder/Numerics/Floats.h"
#include "compiler/Builder/Ops/Interpolation.h"

namespace modelc {
namespace {

using Coordinates = Resampling::Coordinates;
using Filter = Resampling::Filter;

Fraction locate(const Size &position, const Size &from, const Size &to, const Fraction &scale,
                Coordinates coordinates) {
  const auto &[grown, original] = scale;
  Fraction centre = {(2 * position + 1) * original - grown, 2 * grown};
  switch (coordinates) {
  case Coordinates::HalfPixel:
    return centre;
  case Coordinates::Symmetric:
    return {centre.numerator + from * grown - to * original, centre.denominator};
  case Coordinates::PytorchHalfPixel:
    return {centre.numerator * min(to - 1, 1), centre.denominator};
  case Coordinates::ShiftedHalf:
    return {centre.numerator + grown, centre.denominator};
  case Coordinates::AlignCorners:
    return {position * (from - 1), max(to - 1, 1)};
  default:
    return {position * original, grown};
  }
}

/// 1 where the axis gets shorter, else 0.
Size shrinks(const Fraction &scale) { return min(max(scale.denominator - scale.numerator, 0), 1); }

Size pickNearest(const Fraction &at, Filter filter, const Fraction &scale) {
  switch (filter) {
  case Filter::RoundHalfDown:
    return at.roundHalfDown();
  case Filter::RoundHalfUp:
    return at.roundHalfUp();
  case Filter::Ceil:
    return at.roundUp();
  case Filter::Legacy:
    return floorDiv(at.numerator + shrinks(scale) * (at.denominator - 1), at.denominator);
  default:
    return at.roundDown();
  }
}

Tensor pickNearest(const Tensor &at, Filter filter) {
  switch (filter) {
  case Filter::RoundHalfDown:
    return ceil(at - 0.5);
  case Filter::RoundHalfUp:
    return floor(at + 0.5);
  case Filter::Ceil:
    return ceil(at);
  default:
    return floor(at);
  }
}

/// A filter as a table, with a row for each output and a column for each tap.
class FilterTable {
public:
  FilterTable(const Size &from, const Size &to, const Fraction &scale, const Resampling &method)
      : from(from), method(method) {
    if (method.antialias && shrinks(scale) != 0)
      squeezed = {min(scale.numerator, scale.denominator), scale.denominator};
    Size reach = ceilDiv((method.filter == Filter::Cubic ? 2 : 1) * squeezed.denominator,
                         max(squeezed.numerator, 1));
    shape = {to, 2 * reach};
    step = indicesOf(shape)[1] + 1 - reach;
  }

  Shape shape;
  /// How far a tap is from the last input that is not after the output.
  Size step;

  /// `offsets` say how far each output is past that input, and `taps` where each tap is.
  Tensor getWeights(const Tensor &offsets, const Tensor &taps) const {
    Builder &builder = offsets.getBuilder();
    auto number = [&](const Size &size) {
      return builder.fromIndices(offsets.getType(), {}, size);
    };
    Tensor distance = (builder.fromIndices(offsets.getType(), shape, step) - offsets) *
                      (number(squeezed.numerator) / number(squeezed.denominator));
    Tensor weights = method.filter == Filter::Cubic ? weighCubic(distance, method.cubicCoefficient)
                                                    : weighLinear(distance);
    if (method.excludeOutside)
      weights = dropOutside({{taps, weights}}, from)[0].weight;
    bool sumsToOne = !method.excludeOutside && squeezed.numerator == squeezed.denominator;
    return sumsToOne ? weights : weights / reduce(Reduction::Sum, weights, {1});
  }

private:
  Size from;
  Resampling method;
  Fraction squeezed = {1};
};

/// `samples` has the result's axes and then one for the taps.
Tensor applyWeights(const Tensor &samples, int64_t axis, const Tensor &weights) {
  constexpr int64_t kMaxUnrolled = 4;
  if (!isFloat(samples.getType()))
    refuse("only nearest resizing is supported for {0}", getName(samples.getType()));
  Indices at = indicesOf(samples.getShape());
  Tensor spread =
      view(relabel(weights, samples.getType()), samples.getShape(), {at[axis], at.back()});
  int64_t taps = weights.getExtent(1).asConstant().value_or(INT64_MAX);
  if (taps > kMaxUnrolled)
    return reduceWindow(Reduction::Sum, samples * spread, 1);
  // A sum that is written out can join its neighbours' kernel.
  Shape shape = pick(samples.getShape(), allAxes(samples.getRank() - 1));
  Tensor sum;
  for (int64_t tap = 0; tap < taps; ++tap) {
    Indices indices = indicesOf(shape);
    indices.emplace_back(tap);
    Tensor term = view(samples, shape, indices) * view(spread, shape, indices);
    sum = sum ? sum + term : term;
  }
  return sum;
}

} // namespace

Tensor resample(const Tensor &x, int64_t axis, const Size &extent, const Fraction &scale,
                const Resampling &method) {
  Builder &builder = x.getBuilder();
  axis = x.resolveAxis(axis);
  Size from = x.getExtent(axis);
  if (from == extent && scale.numerator == scale.denominator)
    return x;
  builder.require(max(from - 1, -extent), "an empty axis cannot be resized");
  Shape shape = x.getShape();
  shape[axis] = extent;
  if (extent == 0)
    return builder.full(x.getType(), shape, 0);
  Fraction at = locate(Size::index(0, extent), from, extent, scale, method.coordinates).simplify();
  if ((2 * (at.numerator + at.denominator)).getMax() > INT32_MAX)
    refuse("resizing {0} to {1} needs more than 32 bits", from.str(), extent.str());
  // `position` is a formula of the output's position and the tap, which is on an axis of its own.
  auto read = [&](const Size &position) {
    Indices all = indicesOf(shape), indices = pick(all, allAxes(x.getRank()));
    indices[axis] = max(min(position, from - 1), 0).substituteIndices({{all[axis], all.back()}});
    return view(x, shape, indices);
  };
  if (method.isNearest())
    return read(pickNearest(at, method.filter, scale));

  FilterTable filter(from, extent, scale, method);
  auto table = [&](const Size &formula) {
    return builder.fromIndices(getWorkingFloat(x), filter.shape, formula);
  };
  Size tap = at.roundDown() + filter.step;
  Tensor offsets = table(mod(at.numerator, at.denominator)) /
                   builder.fromIndices(getWorkingFloat(x), {}, at.denominator);
  shape.push_back(filter.shape[1]);
  return applyWeights(read(tap), axis, filter.getWeights(offsets, table(tap)));
}

Tensor resampleAt(const Tensor &x, int64_t axis, const Tensor &coordinates, const Fraction &scale,
                  const Resampling &method) {
  axis = x.resolveAxis(axis);
  const Size &from = x.getExtent(axis);
  if (method.isNearest())
    return take(x, clampToPosition(pickNearest(coordinates, method.filter), from), axis,
                OutOfRange::Impossible);
  FilterTable filter(from, coordinates.getExtent(0), scale, method);
  Tensor column = unsqueeze(coordinates, {1}), left = floor(column);
  Tensor taps = left + x.getBuilder().fromIndices(ElementType::Float32, filter.shape, filter.step);
  Tensor samples = take(x, clampToPosition(taps, from), axis, OutOfRange::Impossible);
  Axes tapsLast = allAxes(samples.getRank());
  std::rotate(tapsLast.begin() + axis + 1, tapsLast.begin() + axis + 2, tapsLast.end());
  return applyWeights(transpose(samples, tapsLast), axis, filter.getWeights(column - left, taps));
}

} // namespace modelc
