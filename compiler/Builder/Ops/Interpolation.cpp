#include "compiler/Builder/Ops/Interpolation.h"

#include "compiler/Builder/Core/GraphState.h"

#include <numeric>

namespace modelc {

Tensor weighLinear(const Tensor &distance) { return maximum(1 - abs(distance), like(distance, 0)); }

Tensor weighCubic(const Tensor &distance, double a) {
  Tensor d = minimum(abs(distance), like(distance, 2));
  return where(d < 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * (d - 2) * (d - 2));
}

Tensor spreadCoordinates(const Tensor &coordinates, const Shape &shape) {
  return coordinates.getBuilder().getGraph().isGenerous ? broadcastTo(coordinates, shape)
                                                        : coordinates;
}

Taps getLinearTaps(const Tensor &coordinate) {
  Tensor left = floor(coordinate), offset = coordinate - left;
  return {{left, 1 - offset}, {left + 1, offset}};
}

Taps getCubicTaps(const Tensor &coordinate, double a) {
  Tensor left = floor(coordinate), offset = coordinate - left;
  Taps taps;
  for (int step = -1; step <= 2; ++step)
    taps.push_back({left + step, weighCubic(offset - step, a)});
  return taps;
}

Taps dropOutside(Taps taps, const Size &extent) {
  for (auto &[coordinate, weight] : taps) {
    Tensor end = relabel(toFloat(weight.getBuilder(), extent), coordinate.getType());
    weight = where((coordinate < 0) | (coordinate >= end), like(weight, 0), weight);
  }
  return taps;
}

Tensor toFloat(Builder &builder, const Size &size) {
  return builder.fromIndices(ElementType::Float32, {}, size);
}

Tensor clampToPosition(const Tensor &coordinate, const Size &extent) {
  // Written so that a NaN gives 0.
  Tensor limited = where(coordinate > 0, minimum(coordinate, like(coordinate, 0x1p31 - 128)),
                         like(coordinate, 0));
  return minimum(castTo(limited, ElementType::Int32),
                 coordinate.getBuilder().fromIndices(ElementType::Int32, {}, extent - 1));
}

std::vector<Tensor> readTaps(const Tensor &x, const Shape &shape, const Indices &leading,
                             const std::vector<Taps> &taps,
                             const std::vector<Position> &positions) {
  constexpr size_t kMaxReads = 256;
  if (!isFloat(x.getType()))
    refuse("the input is {0}, but a floating-point type is needed", getName(x.getType()));
  struct Read {
    std::vector<Position> positions;
    Tensor weight;
  };
  std::vector<Read> reads = {{positions, {}}};
  auto axis = static_cast<int64_t>(leading.size());
  for (const Taps &choices : taps) {
    if (reads.size() * choices.size() > kMaxReads)
      refuse("interpolating along {0} axes needs more than {1} reads", taps.size(), kMaxReads);
    std::vector<Read> longer;
    for (const Tap &tap : choices) {
      Position position = {axis, clampToPosition(tap.coordinate, x.getExtent(axis))};
      for (Read read : reads) {
        read.positions.push_back(position);
        read.weight = read.weight ? read.weight * tap.weight : tap.weight;
        longer.push_back(std::move(read));
      }
    }
    reads = std::move(longer);
    ++axis;
  }
  Indices indices = leading;
  indices.resize(x.getRank());
  std::vector<Tensor> terms;
  for (const Read &read : reads) {
    Tensor value = gather(x, shape, indices, read.positions,
                          positions.empty() ? OutOfRange::Impossible : OutOfRange::Fail);
    // An infinity that has no weight must not make a NaN.
    Tensor weight = broadcastTo(relabel(read.weight, x.getType()), shape);
    terms.push_back(where(equal(weight, like(x, 0)), like(x, 0), value * weight));
  }
  return terms;
}

Tensor interpolate(const Tensor &x, const Shape &shape, const Indices &leading,
                   const std::vector<Taps> &taps, const std::vector<Position> &positions) {
  std::vector<Tensor> terms = readTaps(x, shape, leading, taps, positions);
  return std::accumulate(terms.begin() + 1, terms.end(), terms[0]);
}

} // namespace modelc
