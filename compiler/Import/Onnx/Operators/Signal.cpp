// Fourier transforms and filter banks. The window functions come from their standard bodies.
#include "compiler/Builder/Ops/Fourier.h"
#include "compiler/Import/Onnx/Operators.h"

namespace modelc::onnx_import {
namespace {

Size getScalarSize(Node &n, size_t input) {
  Shape sizes = n.getShape(input);
  if (sizes.size() != 1)
    refuse("input {0} must be a scalar", input);
  return sizes[0];
}

/// The last axis holds the real part and, if it has room, the imaginary one.
Complex toComplex(const Tensor &x) {
  if (x.getRank() < 2 || (x.getExtent(-1) != 1 && x.getExtent(-1) != 2))
    refuse("the last of at least two axes must be 1 or 2, but the shape is {0}",
           toString(x.getShape()));
  auto part = [&](int64_t which) { return squeeze(slice(x, -1, which, 1), {-1}); };
  return {part(0), x.getExtent(-1) == 2 ? part(1) : Tensor()};
}

Tensor fromComplex(const Complex &x) {
  Tensor real = unsqueeze(x.real, {-1});
  return x.imaginary ? concat({real, unsqueeze(x.imaginary, {-1})}, -1) : real;
}

Size countBins(const Size &length, bool isOneSided) {
  return isOneSided ? floorDiv(length, 2) + 1 : length;
}

Tensor buildDft(Node &n) {
  Axes given = n.hasInput(2) ? n.getIntegers(2) : Axes{n.getInt("axis", n.opset < 20 ? 1 : -2)};
  int64_t last = n[0].getRank() - 1;
  if (given.size() != 1 || n[0].resolveAxis(given[0]) == last)
    refuse("it needs one axis, which cannot be the last");
  Axes swap = allAxes(n[0].getRank());
  std::swap(swap[n[0].resolveAxis(given[0])], swap[last - 1]);
  Complex x = toComplex(transpose(n[0], swap));
  bool isInverse = n.getInt("inverse", 0) != 0, isOneSided = n.getInt("onesided", 0) != 0;
  Size extent = x.real.getExtent(-1);
  Size length = n.hasInput(1)             ? getScalarSize(n, 1)
                : isInverse && isOneSided ? max(2 * (extent - 1), 0)
                                          : extent;
  Complex y = !isInverse   ? fourier(x, length, countBins(length, isOneSided))
              : isOneSided ? Complex{inverseRealFourier(x, length), {}}
                           : inverseFourier(x, length);
  return transpose(fromComplex(y), swap);
}

Tensor buildStft(Node &n) {
  // PyTorch exports a real signal without its last axis.
  Tensor signal = n[0].getRank() == 2 ? unsqueeze(n[0], {2}) : n[0];
  if (signal.getRank() != 3 || (!n.hasInput(2) && !n.hasInput(3)))
    refuse("it needs a signal of three axes, and a window or a frame length");
  Size step = getScalarSize(n, 1), length = n.hasInput(3) ? getScalarSize(n, 3) : n[2].getExtent(0);
  n.builder.require(step - 1, "the step must be positive");
  Size room = signal.getExtent(1) - length;
  n.builder.require(room, "the signal is shorter than a frame");
  Shape shape = {signal.getExtent(0), floorDiv(max(room, 0), step) + 1, length,
                 signal.getExtent(2)};
  Indices at = indicesOf(shape);
  Tensor frames = view(signal, shape, {at[0], at[1] * step + at[2], at[3]});
  if (n.hasInput(2))
    frames = frames * alongAxis(n[2], shape, 2);
  Size bins = countBins(length, n.getInt("onesided", 1) != 0);
  return fromComplex(fourier(toComplex(frames), length, bins));
}

Tensor buildMelWeightMatrix(Node &n) {
  Size length = getScalarSize(n, 1), filters = getScalarSize(n, 0);
  auto scalar = [&](size_t input) { return reshape(castTo(n[input], ElementType::Float32), {}); };
  auto table = [&](const Shape &shape, const Size &formula) {
    return n.builder.fromIndices(ElementType::Float32, shape, formula);
  };
  // The mel scale, less a constant factor that would cancel.
  Tensor low = log1p(scalar(3) / 700), high = log1p(scalar(4) / 700);
  Shape edges = {filters + 2}, shape = {countBins(length, true), filters};
  Tensor mels = low + table(edges, indicesOf(edges)[0]) * ((high - low) / table({}, filters + 2));
  Tensor bins = floor(700 * expm1(mels) * table({}, length + 1) / scalar(2));
  Tensor left = slice(bins, 0, 0, filters), peak = slice(bins, 0, 1, filters);
  Tensor right = slice(bins, 0, 2, filters), bin = table(shape, indicesOf(shape)[0]);
  Tensor foot = where(bin < peak, left, right);
  Tensor weights = where((bin > left) & (bin < right), (bin - foot) / (peak - foot), like(bin, 0));
  return castTo(where(equal(bin, peak), like(bin, 1), weights),
                n.has("output_datatype") ? n.getElementType("output_datatype")
                                         : ElementType::Float32);
}

} // namespace

Operators getSignalOperators() {
  return {
      {"DFT", 17, buildDft},
      {"MelWeightMatrix", 17, buildMelWeightMatrix},
      {"STFT", 17, buildStft},
  };
}

} // namespace modelc::onnx_import
