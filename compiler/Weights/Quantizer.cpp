#include "compiler/Weights/Quantizer.h"

#include "Float16.h"

#include <algorithm>

namespace modelc {
namespace {

/// Adding this leaves no fraction bits, which rounds without a call into the C library.
constexpr float kRounder = 0x1.8p23f;
/// A block below this is stored as zeros, which keeps reciprocals finite.
constexpr float kNegligible = 0x1p-100f;

float toCode(float steps, float lowest, float highest) {
  return (std::clamp(steps, lowest, highest) + kRounder) - kRounder;
}

} // namespace

void Quantizer::add(const Column &values) {
  for (int64_t value : values) {
    block.push_back(toFloat(value));
    finite = finite && std::isfinite(block.back());
    position = position + 1 == lineLength ? 0 : position + 1;
    if (finite && (position == 0 || std::ssize(block) == blockLength))
      finishBlock();
    if (!finite)
      return block.clear();
  }
}

/// With so few codes it pays to give the spare one, -8, to the extreme weight, and to try clipping
/// that a little. For each choice of codes, least squares gives the scale.
float Quantizer::searchScale(float extreme) const {
  float best = extreme / -8, bestGain = 0;
  for (float reach : {7.0f, 7.4f, 7.7f, 8.0f, 8.3f, 8.7f, 9.2f}) {
    float products = 0, squares = 0, inverse = 1 / extreme;
    for (float weight : block) {
      float share = weight * inverse, code = toCode(share * -reach, -8, 7);
      products += code * share;
      squares += code * code;
    }
    if (float gain = products * products / squares; gain > bestGain) {
      bestGain = gain;
      best = products / squares * extreme;
    }
  }
  return best;
}

void Quantizer::finishBlock() {
  float extreme = *std::ranges::max_element(block, {}, [](float x) { return std::abs(x); });
  float highest = bits == 8 ? 127 : 7, scale = 0;
  if (std::abs(extreme) >= kNegligible)
    scale = bits == 8 ? std::abs(extreme) / highest : searchScale(extreme);
  // Blocks have many scales, so those are made to fit f16.
  if (bits == 4 && std::abs(scale) >= kLeastNormalHalf && std::abs(scale) <= kLargestHalf)
    scale = widenHalf(narrowToHalf(scale));
  float inverse = scale == 0 ? 0 : 1 / scale;
  for (float weight : block)
    codes.push_back(
        static_cast<char>(static_cast<int>(toCode(weight * inverse, -highest - 1, highest))));
  scales.push_back(scale);
  block.clear();
}

std::optional<std::vector<uint16_t>> Quantizer::getHalfScales() const {
  float largest = 0;
  for (float scale : scales)
    largest = std::max(largest, std::abs(scale));
  // A device may take a subnormal scale for zero, so such a block must be small beside the others.
  if (bits != 4 || largest > kLargestHalf || largest < 64 * kLeastNormalHalf)
    return std::nullopt;
  std::vector<uint16_t> halves(scales.size());
  std::ranges::transform(scales, halves.begin(), narrowToHalf);
  return halves;
}

} // namespace modelc
