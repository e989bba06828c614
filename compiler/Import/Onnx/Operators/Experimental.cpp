// The experimental operators of ONNX's first opsets, which converters from Core ML and Keras wrote.
#include "compiler/Import/Onnx/Heads.h"
#include "compiler/Import/Onnx/Lists.h"
#include "compiler/Import/Onnx/Operators.h"

namespace modelc::onnx_import {
namespace {

Tensor buildImageScaler(Node &n) {
  requireRank(n[0], 4, "the image");
  Tensor scaled = n.getFloat("scale", 1) * n[0];
  if (!n.has("bias"))
    return scaled;
  Tensor bias = castTo(makeList(n.builder, n.getFloats("bias")), n[0].getType());
  return scaled + alongAxis(bias, n[0].getShape(), 1);
}

/// `border` is left, top, right and bottom. With `scale`, a height and a width, only the first two
/// count.
Tensor buildCrop(Node &n) {
  Tensor x = n[0];
  requireRank(x, 4, "the image");
  Axes border = n.getInts("border"), extents = n.getInts("scale", Axes());
  auto isOutOfRange = [](int64_t value) { return value < 0 || value > INT32_MAX; };
  if (border.size() != 4 || std::ranges::any_of(border, isOutOfRange))
    refuse("the border needs four numbers that are not negative");
  if ((!extents.empty() && extents.size() != 2) || std::ranges::any_of(extents, isOutOfRange))
    refuse("the scale needs a height and a width");
  for (int64_t axis : {2, 3}) {
    Size start = border[3 - axis], rest = x.getExtent(axis) - start;
    Size count = extents.empty() ? rest - border[5 - axis] : extents[axis - 2];
    n.builder.require(min(count, rest - count), "the crop reaches outside the image");
    x = slice(x, axis, start, max(count, 0));
  }
  return x;
}

} // namespace

Operators getExperimentalOperators() {
  return {
      {"Affine", 1, [](Node &n) { return n.getFloat("alpha", 1) * n[0] + n.getFloat("beta", 0); }},
      {"Crop", 1, buildCrop},
      {"ImageScaler", 1, buildImageScaler},
      {"ParametricSoftplus", 1,
       [](Node &n) { return n.getFloat("alpha") * softplus(n.getFloat("beta") * n[0]); }},
      {"ScaledTanh", 1,
       [](Node &n) { return n.getFloat("alpha") * tanh(n.getFloat("beta") * n[0]); }},
  };
}

} // namespace modelc::onnx_import
