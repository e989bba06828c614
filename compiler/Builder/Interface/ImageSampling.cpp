// One small kernel turns the region into an affine map, and a second one samples.
#include "compiler/Builder/Interface/ImageSampling.h"

#include "compiler/Builder/Interface/Ports.h"

#include <numbers>

namespace modelc {
namespace {

using enum ElementType;

/// From a position (u, v), counted from the centre of the result, to one in the picture:
/// x = XPerU * u + XPerV * v + CentreX, and the like for y. The region ends at ReachU and ReachV.
enum MapTerm : uint8_t { XPerU, XPerV, CentreX, YPerU, YPerV, CentreY, ReachU, ReachV, TermCount };

struct Turn {
  Tensor cosine, sine, isSideways;
};

/// Quarter turns are exact, so that they only move pixels.
Turn getTurn(const Tensor &degrees) {
  Tensor quarters = roundEven(degrees / 90);
  Tensor rest = (degrees - quarters * 90) * (std::numbers::pi / 180);
  quarters = quarters - floor(quarters / 4) * 4;
  Tensor isSideways = equal(quarters, like(degrees, 1)) | equal(quarters, like(degrees, 3));
  Tensor sign = where(quarters >= 2, like(degrees, -1), like(degrees, 1));
  return {sign * where(isSideways, -sin(rest), cos(rest)),
          sign * where(isSideways, cos(rest), sin(rest)), isSideways};
}

Tensor computeMap(const Planes &planes, const Tensor &region, const Shape &result) {
  Shape shape = {int64_t{TermCount}};
  auto field = [&](int64_t number) { return spreadField(region, number, shape); };
  auto isSet = [&](int64_t number) { return ~equal(field(number), like(region, 0)); };
  Tensor crops = (field(2) > 0) & (field(3) > 0);
  Tensor width = where(crops, field(2), planes.width);
  Tensor height = where(crops, field(3), planes.height);
  auto centre = [&](int64_t start, const Tensor &extent) {
    return where(crops, field(start), like(region, 0)) + extent * 0.5;
  };
  Turn turn = getTurn(field(4));
  Tensor across = where(turn.isSideways, height, width),
         down = where(turn.isSideways, width, height);
  Tensor stepU = across / static_cast<double>(result[2].getMax());
  Tensor stepV = down / static_cast<double>(result[1].getMax());
  Tensor common = maximum(stepU, stepV);
  stepU = where(isSet(6), common, stepU);
  stepV = where(isSet(6), common, stepV);
  Tensor signedU = where(isSet(5), -stepU, stepU);
  return chooseByIndex({signedU * turn.cosine, stepV * turn.sine, centre(0, width),
                        -signedU * turn.sine, stepV * turn.cosine, centre(1, height),
                        across * 0.5 / stepU, down * 0.5 / stepV});
}

/// The two neighbours of a position along one axis, and the share of the second.
struct Neighbours {
  Tensor first, second, share;
};

Neighbours findNeighbours(const Tensor &position, const Tensor &extent) {
  Tensor centred = position - 0.5, last = extent - 1;
  // Written so that a NaN gives 0.
  Tensor clamped = where(centred > 0, minimum(centred, castTo(last, Float32)), like(centred, 0));
  Tensor first = castTo(floor(clamped), Int32);
  return {first, minimum(first + 1, last), clamped - floor(clamped)};
}

/// An infinite pixel stays infinite, and does not reach a neighbour that gives it no share.
Tensor blend(const Tensor &first, const Tensor &second, const Tensor &share) {
  return where((share <= 0) | equal(first, second), first, first * (1 - share) + second * share);
}

} // namespace

Tensor spreadField(const Tensor &vector, int64_t field, const Shape &shape) {
  return view(vector, shape, {field});
}

Tensor chooseByIndex(const std::vector<Tensor> &choices) {
  const Shape &shape = choices[0].getShape();
  Tensor index = choices[0].getBuilder().fromIndices(Int32, shape, indicesOf(shape)[0]);
  Tensor result = choices[0];
  for (size_t i = 1; i < choices.size(); ++i)
    result = where(index >= static_cast<double>(i), choices[i], result);
  return result;
}

decltype(Planes::read) readStrided(const Tensor &bits, ElementType type, const Tensor &offset,
                                   const Tensor &stride, const Tensor &step,
                                   OutOfRange outOfRange) {
  return [=](const Tensor &row, const Tensor &column) {
    Tensor at = offset + row * stride + column * step;
    return castTo(fromBits(gather(bits, at.getShape(), {0}, {{0, at}}, outOfRange), type), Float32);
  };
}

Tensor samplePlanes(const Planes &planes, const Tensor &region, const Tensor &fill) {
  Builder &builder = region.getBuilder();
  const Shape &shape = planes.columns.getShape();
  Tensor map = computeMap(planes, region, shape);
  auto term = [&](MapTerm number) { return spreadField(map, number, shape); };
  auto fromCentre = [&](int64_t axis) {
    Size twice = Size::index(0, shape[axis]) * 2 + 1 - shape[axis];
    return alongAxis(builder.fromIndices(Float32, {shape[axis]}, twice) * 0.5, shape, axis);
  };
  Tensor u = fromCentre(2), v = fromCentre(1);
  Tensor x = term(XPerU) * u + term(XPerV) * v + term(CentreX);
  Tensor y = term(YPerU) * u + term(YPerV) * v + term(CentreY);
  Tensor inside = (abs(u) <= term(ReachU)) & (abs(v) <= term(ReachV)) & (x >= 0) &
                  (x <= planes.width) & (y >= 0) & (y <= planes.height);

  Neighbours columns = findNeighbours(planes.density ? x * planes.density : x, planes.columns);
  Neighbours rows = findNeighbours(planes.density ? y * planes.density : y, planes.rows);
  auto readRow = [&](const Tensor &row) {
    Tensor first = planes.read(row, columns.first), second = planes.read(row, columns.second);
    return blend(first, second, columns.share);
  };
  Tensor upper = readRow(rows.first), lower = readRow(rows.second);
  return where(inside, blend(upper, lower, rows.share), fill);
}

} // namespace modelc
