#include "compiler/Builder/Ops/Indexing.h"
#include "compiler/Builder/Ops/Interpolation.h"
#include "compiler/Builder/Ops/Resample.h"
#include "compiler/Builder/Sizes/ComputedSizes.h"
#include "compiler/Import/Onnx/Operators.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace modelc::onnx_import {
namespace {

using Coordinates = Resampling::Coordinates;
using Filter = Resampling::Filter;

template <typename Value>
Value choose(Node &n, std::string_view attribute,
             const std::vector<std::pair<std::string, Value>> &choices) {
  std::vector<std::string> names;
  llvm::append_range(names, llvm::make_first_range(choices));
  return choices[llvm::find(names, n.getChoice(attribute, names)) - names.begin()].second;
}

struct Method : Resampling {
  bool crops = false;
};

Method parseMethod(Node &n, bool isLegacy) {
  Method method;
  method.filter = choose<Filter>(n, "mode",
                                 {{"nearest", Filter::RoundHalfDown},
                                  {"linear", Filter::Linear},
                                  {"bilinear", Filter::Linear},
                                  {"cubic", Filter::Cubic}});
  if (isLegacy) {
    method.coordinates = Coordinates::Asymmetric;
    method.filter = method.filter == Filter::RoundHalfDown ? Filter::Legacy : method.filter;
    return method;
  }
  auto nearest = choose<Filter>(n, "nearest_mode",
                                {{"round_prefer_floor", Filter::RoundHalfDown},
                                 {"round_prefer_ceil", Filter::RoundHalfUp},
                                 {"floor", Filter::Floor},
                                 {"ceil", Filter::Ceil}});
  method.filter = method.filter == Filter::RoundHalfDown ? nearest : method.filter;
  method.coordinates = choose<Coordinates>(n, "coordinate_transformation_mode",
                                           {{"half_pixel", Coordinates::HalfPixel},
                                            {"half_pixel_symmetric", Coordinates::Symmetric},
                                            {"pytorch_half_pixel", Coordinates::PytorchHalfPixel},
                                            {"tf_half_pixel_for_nn", Coordinates::ShiftedHalf},
                                            {"align_corners", Coordinates::AlignCorners},
                                            {"asymmetric", Coordinates::Asymmetric},
                                            {"tf_crop_and_resize", Coordinates::AlignCorners}});
  method.crops = n.getString("coordinate_transformation_mode", "") == "tf_crop_and_resize";
  method.cubicCoefficient = n.getFloat("cubic_coeff_a", -0.75);
  method.excludeOutside = n.getInt("exclude_outside", 0) != 0;
  method.antialias = n.getInt("antialias", 0) != 0;
  return method;
}

/// What becomes of one axis.
struct Change {
  int64_t axis;
  Size extent;
  Fraction scale;
  /// In place of that, a float32 scalar that is known only at run time.
  Tensor liveScale;
};
using Changes = std::vector<Change>;

Change scaleByFraction(const Tensor &x, int64_t axis, const Fraction &scale) {
  x.getBuilder().require(scale.numerator - 1, "a scale must be positive");
  return {axis, floorDiv(x.getExtent(axis) * scale.numerator, scale.denominator), scale};
}

/// For a symbolic extent, the scale is taken as the fraction that it stands for.
Change scaleByNumber(const Tensor &x, int64_t axis, double scale) {
  const Size &extent = x.getExtent(axis);
  std::optional<Fraction> fraction = toFraction(scale);
  if (!fraction || !isNonNegative(fraction->numerator - 1) ||
      scale * static_cast<double>(extent.getMax()) > INT32_MAX)
    refuse("the scale {0} is out of range", scale);
  if (extent.isConstant())
    return {axis,
            static_cast<int64_t>(static_cast<float>(scale) * static_cast<float>(extent.getMax())),
            *fraction};
  if (static_cast<float>(static_cast<double>(fraction->numerator.getMax()) /
                         static_cast<double>(fraction->denominator.getMax())) != scale)
    refuse("the symbolic size {0} cannot be scaled by {1}\n  note: fix that size with --dim",
           extent.str(), scale);
  return scaleByFraction(x, axis, *fraction);
}

void keepAspectRatio(const Tensor &x, Changes &changes, bool takesLargest) {
  Fraction scale = changes[0].scale;
  for (const Change &change : llvm::drop_begin(changes)) {
    const Fraction &other = change.scale;
    Size lead = other.numerator * scale.denominator - scale.numerator * other.denominator;
    Size wins = min(max(takesLargest ? lead : -lead, 0), 1);
    scale = {scale.numerator + wins * (other.numerator - scale.numerator),
             scale.denominator + wins * (other.denominator - scale.denominator)};
  }
  // The bounds that the choice above hides.
  for (Size *part : {&scale.numerator, &scale.denominator}) {
    int64_t most = 1;
    for (const Change &change : changes)
      most = std::max({most, change.extent.getMax(), x.getExtent(change.axis).getMax()});
    *part = max(min(*part, most), 1);
  }
  for (Change &change : changes)
    change = {change.axis,
              Fraction{x.getExtent(change.axis) * scale.numerator, scale.denominator}.roundHalfUp(),
              scale};
}

/// If the batch and the channels of an image have sizes that are not known, they must stay as they
/// are.
Shape readExtents(const Tensor &x, const Axes &axes, const Tensor &given) {
  std::vector<std::optional<Size>> known = findKnownSizes(given);
  if (known.size() != axes.size())
    refuse("there are {0} scales or sizes for {1} axes", known.size(), axes.size());
  std::vector<Tensor> parts;
  for (auto [i, axis] : llvm::enumerate(axes)) {
    Tensor &part = parts.emplace_back(slice(flatten(given), 0, static_cast<int64_t>(i), 1));
    if (known[i] || x.getRank() < 4 || x.resolveAxis(axis) >= 2 || known.back())
      continue;
    const Size &extent = x.getExtent(axis);
    x.getBuilder().requireEqual(
        computeSizes(part, "size" + std::to_string(i), {.most = extent.getMax() + 1})[0], extent,
        "sizes from data can change only the axes after the second");
    part = castTo(x.getBuilder().sizes({extent}), given.getType());
  }
  return requireExtents(x.getBuilder(), computeSizes(concat(parts, 0), "size"));
}

Changes scaleByTensor(const Tensor &x, const Axes &axes, const Tensor &given) {
  Shape before;
  for (int64_t axis : axes)
    before.push_back(x.getExtent(axis));
  requireShape(given, {std::ssize(axes)}, "the scales");
  Tensor scales = castTo(given, ElementType::Float32);
  Tensor extents = floor(castTo(x.getBuilder().sizes(before), ElementType::Float32) * scales);
  // Some scales may be a constant 1, whatever the others come from.
  std::vector<std::optional<Size>> ones = findKnownSizes(equal(scales, like(scales, 1)));
  std::vector<Tensor> parts;
  for (int64_t i : allAxes(axes.size()))
    parts.push_back(ones[i] == Size(1) ? x.getBuilder().sizes({before[i]})
                                       : castTo(slice(extents, 0, i, 1), ElementType::Int64));
  Shape after = readExtents(x, axes, concat(parts, 0));
  Changes changes;
  for (int64_t i : allAxes(axes.size()))
    changes.push_back({x.resolveAxis(axes[i]), after[i],
                       Fraction{after[i], max(before[i], 1)}.simplify(),
                       after[i] == before[i] ? Tensor() : view(scales, {}, {i})});
  return changes;
}

/// Where each output lies in the input, for a scale that is known only at run time.
Tensor locate(const Change &change, const Size &before, Coordinates kind) {
  Builder &builder = change.liveScale.getBuilder();
  const Tensor &scale = change.liveScale;
  Tensor at =
      builder.fromIndices(ElementType::Float32, {change.extent}, Size::index(0, change.extent));
  Tensor from = toFloat(builder, before), to = toFloat(builder, change.extent);
  Tensor centred = (at + 0.5) / scale - 0.5;
  switch (kind) {
  case Coordinates::Asymmetric:
    return at / scale;
  case Coordinates::ShiftedHalf:
    return (at + 0.5) / scale;
  case Coordinates::AlignCorners:
    return at * (from - 1) / maximum(to - 1, like(to, 1));
  case Coordinates::PytorchHalfPixel:
    return where(to > 1, centred, like(at, 0));
  case Coordinates::Symmetric:
    return centred + from / 2 * (1 - to / (scale * from));
  default:
    return centred;
  }
}

Changes parseChanges(Node &n, size_t scalesInput, const Method &method) {
  Tensor x = n[0];
  Axes axes = n.getInts("axes", allAxes(x.getRank()));
  std::string policy =
      n.getChoice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  Changes changes;
  auto addEach = [&](const auto &values, auto change) {
    if (values.size() != axes.size())
      refuse("there are {0} scales or sizes for {1} axes", values.size(), axes.size());
    for (auto [axis, value] : llvm::zip(axes, values))
      changes.push_back(change(x, x.resolveAxis(axis), value));
  };
  if (n.has("scales")) {
    addEach(n.getFloats("scales"), scaleByNumber);
  } else if (n.hasInput(scalesInput) && countElements(n[scalesInput].getShape()) != 0) {
    if (std::optional<std::vector<Fraction>> formulas = n.getFractions(scalesInput))
      addEach(*formulas, scaleByFraction);
    else if (n[scalesInput].getKnown() || method.antialias || method.crops ||
             method.filter == Filter::Legacy)
      addEach(n.getNumbers(scalesInput), scaleByNumber);
    else
      changes = scaleByTensor(x, axes, n[scalesInput]);
  } else {
    addEach(readExtents(x, axes, n[3]), [](const Tensor &image, int64_t axis, const Size &extent) {
      return Change{axis, extent, Fraction{extent, max(image.getExtent(axis), 1)}.simplify()};
    });
    if (policy != "stretch" && !changes.empty())
      keepAspectRatio(x, changes, policy == "not_smaller");
  }
  return changes;
}

Tensor cropAndResize(Tensor x, const Tensor &region, const Changes &changes,
                     const Resampling &method, double outside) {
  Builder &builder = x.getBuilder();
  Tensor bounds = reshape(castTo(region, ElementType::Float32), {2, std::ssize(changes)});
  std::vector<Tensor> misses;
  for (auto [i, change] : llvm::enumerate(changes)) {
    Tensor own = slice(bounds, 1, static_cast<int64_t>(i), 1);
    Tensor start = reshape(slice(own, 0, 0, 1), {}), end = reshape(slice(own, 0, 1, 1), {});
    Tensor at =
        builder.fromIndices(ElementType::Float32, {change.extent}, Size::index(0, change.extent));
    Tensor steps = toFloat(builder, change.extent - 1);
    Tensor last = toFloat(builder, x.getExtent(change.axis) - 1);
    // The last output is set apart, so that no rounding can push it past the edge.
    Tensor coordinates = where(at < steps, start * last + at * (end - start) * last / steps,
                               where(steps > 0, end, 0.5 * (start + end)) * last);
    x = resampleAt(x, change.axis, coordinates, change.scale, method);
    misses.push_back((coordinates < 0) | (coordinates > last));
  }
  for (auto [change, missed] : llvm::zip(changes, misses))
    x = where(alongAxis(missed, x.getShape(), change.axis), like(x, outside), x);
  return x;
}

Tensor roundToType(const Tensor &x, ElementType type) {
  double count = std::ldexp(1, getBitWidth(type) - (isSignedInteger(type) ? 1 : 0));
  double highest = std::floor(std::nextafter(static_cast<float>(count), 0.0F));
  return castTo(clip(roundEven(x), isSignedInteger(type) ? -count : 0, highest), type);
}

Tensor buildResize(Node &n, bool isLegacy) {
  Method method = parseMethod(n, isLegacy);
  Changes changes = parseChanges(n, isLegacy ? 1 : 2, method);
  double outside = n.getFloat("extrapolation_value", 0);
  bool needsFloats = !isFloat(n[0].getType()) && !method.isNearest();
  Tensor x = needsFloats ? castTo(n[0], ElementType::Float32) : n[0];
  if (method.crops)
    x = cropAndResize(x, n[1], changes, method, outside);
  for (const Change &change : method.crops ? Changes() : changes) {
    x = change.liveScale ? resampleAt(x, change.axis,
                                      locate(change, x.getExtent(change.axis), method.coordinates),
                                      change.scale, method)
                         : resample(x, change.axis, change.extent, change.scale, method);
  }
  return needsFloats ? roundToType(x, n[0].getType()) : x;
}

} // namespace

Operators getResizeOperators() {
  return {
      {"Resize", 10, [](Node &n) { return buildResize(n, n.opset < 11); }},
      {"Upsample", 7, [](Node &n) { return buildResize(n, true); }},
  };
}

} // namespace modelc::onnx_import
