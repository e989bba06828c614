// Operators that draw random numbers.
#include "compiler/Builder/Ops/Random.h"
#include "compiler/Builder/Numerics/Floats.h"
#include "compiler/Import/Onnx/Operators.h"

#include <bit>

namespace modelc::onnx_import {
namespace {

using enum ElementType;

uint32_t getSeed(Node &n) {
  return std::bit_cast<uint32_t>(static_cast<float>(n.getFloat("seed", 0)));
}

ElementType getResultType(Node &n, ElementType fallback) {
  return n.has("dtype") ? n.getElementType("dtype") : fallback;
}

Tensor uniform(Node &n, const Shape &shape) {
  double low = n.getFloat("low", 0), high = n.getFloat("high", 1);
  return drawUniform(n.builder, shape, getSeed(n)) * (high - low) + low;
}

Tensor normal(Node &n, const Shape &shape) {
  double scale = n.getFloat("scale", 1), average = n.getFloat("mean", 0);
  return drawNormal(n.builder, shape, getSeed(n)) * scale + average;
}

using Distribution = Tensor (*)(Node &, const Shape &);

auto ofGivenShape(Distribution draw) {
  return [draw](Node &n) {
    Axes shape = n.getInts("shape");
    return castTo(draw(n, {shape.begin(), shape.end()}), getResultType(n, Float32));
  };
}

auto likeInput(Distribution draw) {
  return [draw](Node &n) {
    return castTo(draw(n, n[0].getShape()), getResultType(n, n[0].getType()));
  };
}

Tensor bernoulli(Node &n, const Shape &shape) {
  return drawUniform(n.builder, shape, getSeed(n)) < castTo(n[0], Float32);
}

/// With Gumbel noise added, each logit is the largest as often as its softmax says.
Tensor buildMultinomial(Node &n) {
  if (n[0].getRank() != 2)
    refuse("the input must be [batch, classes], but has the shape {0}", toString(n[0].getShape()));
  Shape shape = {n[0].getExtent(0), n.getInt("sample_size", 1), n[0].getExtent(1)};
  Tensor noise = -log(-log(drawUniform(n.builder, shape, getSeed(n))));
  // Large logits would swallow the noise.
  Tensor logits = castTo(n[0], Float32);
  logits = unsqueeze(logits - reduce(Reduction::Max, logits, {1}), {1});
  return castTo(findExtreme(Reduction::Max, logits + noise, 2), getResultType(n, Int32));
}

bool isKnownFalse(const Tensor &flag) {
  std::optional<std::vector<Scalar>> known = castTo(flag, Bool).getKnown();
  return known && known->size() == 1 && std::get<Size>(known->front()) == 0;
}

Results buildDropout(Node &n) {
  n.ignore({"ratio"});
  auto seed = static_cast<uint32_t>(n.getInt("seed", 0));
  Tensor x = n[0];
  if (!n.hasInput(2) || isKnownFalse(n[2]))
    return {x, n.builder.full(n.opset < 10 ? x.getType() : Bool, x.getShape(), 1)};
  ElementType working = getWorkingFloat(x);
  Tensor ratio =
      n.hasInput(1) ? reshape(castTo(n[1], working), {}) : n.builder.full(working, {}, 0.5);
  Tensor drops = reshape(n[2], {}) & (ratio > 0);
  Tensor kept = ~drops | (drawUniform(n.builder, x.getShape(), seed) >= castTo(ratio, Float32));
  Tensor scaled = castTo(x, working) * castTo(kept, working) / (1 - ratio);
  return {where(drops, castTo(scaled, x.getType()), x), kept};
}

} // namespace

Operators getRandomOperators() {
  return {
      {"Bernoulli", 15, likeInput(bernoulli)},      {"Dropout", 7, buildDropout},
      {"Multinomial", 7, buildMultinomial},         {"RandomNormal", 1, ofGivenShape(normal)},
      {"RandomNormalLike", 1, likeInput(normal)},   {"RandomUniform", 1, ofGivenShape(uniform)},
      {"RandomUniformLike", 1, likeInput(uniform)},
  };
}

} // namespace modelc::onnx_import
