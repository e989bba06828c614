#include "compiler/Arithmetic/TexelFormulas.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace modelc::formulas {
namespace {

struct Field {
  int shift, bits;

  double getLargest() const { return (1 << bits) - 1; }
};

/// For the formats of one word. The small floats are an f16's exponent and its first digits.
SmallVector<Field, 4> listFields(const TexelFormat &format) {
  if (format.encoding == TexelFormat::Bytes)
    return {{0, 8}, {8, 8}, {16, 8}, {24, 8}};
  if (format.encoding == TexelFormat::TenBits)
    return {{0, 10}, {10, 10}, {20, 10}, {30, 2}};
  return {{0, 11}, {11, 11}, {22, 10}};
}

constexpr int kHalfBits = 15;

ScalarValue scale(X x, double factor) { return factor == 1 ? x : x * factor; }

/// Written so that a NaN gives 0.
ScalarValue keepWithin(X x, double most) {
  ScalarValue limited = select(x < most, x, x.constant(most));
  return select(x > 0, limited, x.constant(0));
}

ScalarValue encodeSmallFloat(X x, int bits, const HalfPairs &halves) {
  int dropped = kHalfBits - bits, digits = bits - 5;
  ScalarValue kept = keepWithin(x, 0x1p16 - std::ldexp(1, 15 - digits));
  // Adding a power of two with that many more digits rounds the others away.
  ScalarValue normal = select(kept > 0x1p-14, kept, kept.constant(0x1p-14));
  ScalarValue shifter = (normal.bitcast() & 0x7F800000).bitcast() * std::ldexp(1, 23 - digits);
  ScalarValue rounded = (kept + shifter) - shifter;
  return halves.pack(rounded, x.constant(0)) >> dropped;
}

} // namespace

ScalarValues decodeTexel(const TexelFormat &format, ArrayRef<ScalarValue> words,
                         const HalfPairs &halves) {
  double white = format.isColour() ? kWhite : 1;
  ScalarValues channels;
  for (X word : words) {
    if (format.encoding == TexelFormat::Floats) {
      channels.push_back(scale(word.bitcast(), white));
    } else if (format.encoding == TexelFormat::Halves) {
      auto [low, high] = halves.unpack(word);
      channels.append({scale(low, white), scale(high, white)});
    } else {
      for (Field field : listFields(format)) {
        ScalarValue bits = (word >> field.shift) & field.getLargest();
        channels.push_back(
            format.encoding == TexelFormat::ElevenBitFloats
                ? halves.unpack(bits << (kHalfBits - field.bits)).first * white
                : scale(bits.convert<arith::UIToFPOp>(word.getBuilder().getF32Type()),
                        white / field.getLargest()));
      }
    }
  }
  if (format.isReversed)
    std::swap(channels[0], channels[2]);
  return channels;
}

ScalarValues encodeTexel(const TexelFormat &format, ScalarValues channels,
                         const HalfPairs &halves) {
  double white = format.isColour() ? kWhite : 1;
  if (format.isReversed)
    std::swap(channels[0], channels[2]);
  ScalarValues words;
  if (format.encoding == TexelFormat::Floats) {
    for (X channel : ArrayRef(channels).take_front(format.channels))
      words.push_back(scale(channel, 1 / white).bitcast());
  } else if (format.encoding == TexelFormat::Halves) {
    for (int64_t low = 0; low < format.channels; low += 2) {
      ScalarValue first = roundToHalf(scale(channels[low], 1 / white));
      words.push_back(halves.pack(first, roundToHalf(scale(channels[low + 1], 1 / white))));
    }
  } else {
    for (auto [field, channel] : llvm::zip(listFields(format), channels)) {
      ScalarValue bits =
          format.encoding == TexelFormat::ElevenBitFloats
              ? encodeSmallFloat(channel * (1 / white), field.bits, halves)
              : roundEven(scale(keepWithin(channel, white), field.getLargest() / white))
                    .convert<arith::FPToUIOp>(channel.getBuilder().getI32Type());
      words.assign({words.empty() ? bits : words[0] | (bits << field.shift)});
    }
  }
  return words;
}

ScalarValue restoreSrgbByte(X linear) {
  // A power takes a GPU two instructions, and its error is far below the half step that is allowed.
  ScalarValue power = linear.apply<math::PowFOp>(linear.constant(1 / 2.4));
  Value(power).getDefiningOp()->setAttr(kDriversOwnAttribute, linear.getBuilder().getUnitAttr());
  ScalarValue curved = power * (1.055 * kWhite) - 0.055 * kWhite;
  return (select(linear > 0.0031308, curved, linear * (12.92 * kWhite)) + 0.5)
      .apply<math::FloorOp>();
}

} // namespace modelc::formulas
