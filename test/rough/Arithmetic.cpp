// lavapipe rounds nearly everything correctly. Results that must be off by a known amount are
// computed in float64, so that its own error does not add to that amount.

#include "Liberties.h"
#include "Modes.h"

#include <limits>

namespace modelc::rough {

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLeastNormalHalf = 0x1p-14;
constexpr double kLargestHalf = 65504;
/// Relative to a float32, one unit in its last place is between one and two times this.
constexpr double kUnit = 0x1p-24;

class Arithmetic {
public:
  explicit Arithmetic(Module &module) : m(module) {}

  Id replace(const Instruction &old) {
    if (std::optional<GLSLstd450> function = m.functionOf(old))
      return replaceFunction(*function, old);
    switch (old.op) {
    case Op::OpFMul:
      noteProduct(old, old.operands[2], old.operands[3]);
      return 0;
    case Op::OpFDiv:
      return isOn("div") ? divideByReciprocal(old) : 0;
    case Op::OpFAdd:
    case Op::OpFSub:
      return isOn("fma") ? contract(old) : 0;
    case Op::OpFConvert:
      return convertHalves(old);
    case Op::OpConvertFToS:
    case Op::OpConvertFToU:
      return isOn("cvt") ? saturate(old) : 0;
    default:
      return 0;
    }
  }

private:
  Id replaceFunction(GLSLstd450 function, const Instruction &old) {
    Id type = old.operands[0], x = old.operands[4];
    if (function == GLSLstd450PackHalf2x16)
      // No execution mode governs its rounding.
      return m.call(function, type, {flush(isOn("trunc") ? truncateToHalf(x) : x)});
    if (function == GLSLstd450UnpackHalf2x16)
      return flush(m.call(function, type, {x}));
    if (m.floatWidth(type) != 32)
      return 0;
    if (function == GLSLstd450Fma && isOn("fma"))
      return m.convert(add(widenProduct(x, old.operands[5]), widen(old.operands[6])), 32);
    if (function == GLSLstd450Sqrt || function == GLSLstd450InverseSqrt)
      return takeRoot(function, x);
    return function == GLSLstd450Exp ? exponentiate(x) : 0;
  }

  Id like(Id value, double constant) { return m.splat(m.typeOf(value), constant); }
  Id add(Id lhs, Id rhs) { return m.apply(Op::OpFAdd, lhs, rhs); }
  Id multiply(Id lhs, Id rhs) { return m.apply(Op::OpFMul, lhs, rhs); }
  Id scale(Id x, double factor) { return multiply(x, like(x, factor)); }
  Id reciprocal(Id x) { return m.apply(Op::OpFDiv, like(x, 1), x); }
  Id abs(Id x) { return m.call(GLSLstd450FAbs, m.typeOf(x), {x}); }
  Id isBelow(Id x, double bound) { return m.compare(Op::OpFOrdLessThan, x, like(x, bound)); }
  Id isAbove(Id x, double bound) { return m.compare(Op::OpFOrdGreaterThan, x, like(x, bound)); }
  Id widen(Id x) { return m.convert(x, 64); }
  /// It is exact.
  Id widenProduct(Id lhs, Id rhs) { return multiply(widen(lhs), widen(rhs)); }

  Id clampMagnitude(Id x, double bound) {
    return m.select(isBelow(x, -bound), like(x, -bound),
                    m.select(isAbove(x, bound), like(x, bound), x));
  }

  /// By its bits, which no assumption about special values can change.
  Id hasMagnitude(Op comparison, Id x, double bound) {
    Id bits = m.bitsOf(x);
    return m.compare(comparison, m.apply(Op::OpBitwiseAnd, bits, like(bits, INT32_MAX)),
                     m.bitsOf(like(x, bound)));
  }

  [[nodiscard]] bool mayContract(const Instruction &old) const {
    return !m.isDecorated(old.operands[1], spv::Decoration::NoContraction);
  }

  void noteProduct(const Instruction &old, Id lhs, Id rhs) {
    if (m.floatWidth(old.operands[0]) == 32 && mayContract(old))
      products[old.operands[1]] = {lhs, rhs};
  }

  /// At most 1.5 units off, of the 2.5 that are allowed even with NoContraction. In float64 only
  /// what an optimiser does: a constant divisor becomes its reciprocal.
  Id divideByReciprocal(const Instruction &old) {
    Id lhs = old.operands[2], rhs = old.operands[3];
    uint32_t width = m.floatWidth(old.operands[0]);
    if (width != 32 && (width != 64 || !mayContract(old) || m.definition(rhs).op != Op::OpConstant))
      return 0;
    Id inverse = reciprocal(rhs);
    noteProduct(old, lhs, inverse);
    return multiply(lhs, inverse);
  }

  Id contract(const Instruction &old) {
    Id lhs = old.operands[2], rhs = old.operands[3];
    Id fused = products.contains(lhs) ? lhs : rhs;
    if (!products.contains(fused) || !mayContract(old))
      return 0;
    Id product = widenProduct(products[fused].first, products[fused].second);
    return m.convert(fused == lhs ? m.apply(old.op, product, widen(rhs))
                                  : m.apply(old.op, widen(lhs), product),
                     32);
  }

  /// Rounds `exact` to float32, after moving it by a relative `error`. A hash of the argument `x`
  /// chooses between up and down, so that equal arguments give equal results.
  Id skew(Id exact, Id error, Id x) {
    Id bits = m.bitsOf(x);
    Id mixed =
        m.apply(Op::OpBitwiseXor, bits, m.apply(Op::OpShiftRightLogical, bits, like(bits, 16)));
    Id hash = m.apply(Op::OpIMul, mixed, like(bits, 0x9E3779B1));
    Id isDown = m.compare(Op::OpSLessThan, hash, like(hash, 0));
    Id factor = add(like(error, 1), m.select(isDown, scale(error, -1), error));
    return m.convert(multiply(exact, factor), 32);
  }

  /// An inverse root may be 2 units off, and a root is as good as the reciprocal of that.
  Id takeRoot(GLSLstd450 function, Id x) {
    if (isOn("finite"))
      x = m.select(isBelow(x, 0), abs(x), x);
    if (!isOn("sqrt"))
      return m.call(function, m.typeOf(x), {x});
    Id wide = widen(x), root = m.call(GLSLstd450Sqrt, m.typeOf(wide), {wide});
    if (function == GLSLstd450Sqrt)
      return skew(root, like(root, 2 * kUnit), x);
    return skew(reciprocal(root), like(root, kUnit), x);
  }

  Id exponentiate(Id x) {
    Id result = isOn("exp") ? skewExponential(x) : m.call(GLSLstd450Exp, m.typeOf(x), {x});
    if (!isOn("finite"))
      return result;
    return m.select(hasMagnitude(Op::OpIEqual, x, kInfinity),
                    like(x, std::numeric_limits<double>::quiet_NaN()), result);
  }

  /// Of the 3 + 2|x| units that are allowed, one is left for the rounding.
  Id skewExponential(Id x) {
    constexpr int kSquarings = 10;
    // Beyond this the result is zero or infinite.
    Id wide = widen(clampMagnitude(x, 105));
    Id small = scale(wide, 1.0 / (1 << kSquarings)), power = like(wide, 1);
    for (int term = 7; term > 0; --term)
      power = add(like(wide, 1), multiply(scale(small, 1.0 / term), power));
    for (int i = 0; i < kSquarings; ++i)
      power = multiply(power, power);
    Id skewed = skew(power, scale(add(abs(wide), like(wide, 1)), 2 * kUnit), x);
    return m.select(hasMagnitude(Op::OpIEqual, x, 0), like(x, 1), skewed);
  }

  /// Makes zeros of the float32 values that would be subnormal in fp16.
  Id flush(Id x) {
    if (!isOn("half") || m.hasMode(spv::ExecutionMode::DenormPreserve, 16))
      return x;
    return m.select(hasMagnitude(Op::OpULessThan, x, kLeastNormalHalf), keepBits(x, 1U << 31), x);
  }

  Id keepBits(Id x, uint32_t mask) {
    Id bits = m.bitsOf(x);
    return m.emit(Op::OpBitcast, m.typeOf(x), {m.apply(Op::OpBitwiseAnd, bits, like(bits, mask))});
  }

  /// The next value toward zero that fp16 holds, as a float32.
  Id truncateToHalf(Id x) {
    Id normal = keepBits(clampMagnitude(x, kLargestHalf), ~0x1FFFU);
    Id subnormal = scale(m.call(GLSLstd450Trunc, m.typeOf(x), {scale(x, 0x1p24)}), 0x1p-24);
    Id finite = m.select(hasMagnitude(Op::OpULessThan, x, kLeastNormalHalf), subnormal, normal);
    return m.select(hasMagnitude(Op::OpULessThan, x, kInfinity), finite, x);
  }

  Id convertHalves(const Instruction &old) {
    Id x = old.operands[2];
    uint32_t from = m.floatWidth(m.typeOf(x)), to = m.floatWidth(old.operands[0]);
    if (from == 16 && to == 32)
      return flush(m.convert(x, 32));
    if (from != 32 || to != 16 || m.isDecorated(old.operands[1], spv::Decoration::FPRoundingMode))
      return 0;
    bool truncates = isOn("trunc") && !m.hasMode(spv::ExecutionMode::RoundingModeRTE, 16);
    return m.convert(flush(truncates ? truncateToHalf(x) : x), 16);
  }

  /// A float that the integer cannot hold gives an undefined value. x86 makes INT32_MIN of all.
  Id saturate(const Instruction &old) {
    Id type = old.operands[0], x = old.operands[2];
    if (m.floatWidth(m.typeOf(x)) < 32 || m.definition(m.elementOf(type)).operands[1] != 32)
      return 0;
    bool isSigned = old.op == Op::OpConvertFToS;
    double least = isSigned ? -0x1p31 : 0, end = isSigned ? 0x1p31 : 0x1p32;
    Id value = m.select(isBelow(x, end), m.emit(old.op, type, {x}), m.splat(type, end - 1));
    value = m.select(isBelow(x, least), m.splat(type, least), value);
    return m.select(m.compare(Op::OpFOrdEqual, x, x), value, m.splat(type, 0));
  }

  Module &m;
  /// The factors of each value that a sum may take without its rounding.
  std::map<Id, std::pair<Id, Id>> products;
};

} // namespace

void roughenArithmetic(Module &module) {
  Arithmetic arithmetic(module);
  module.rewrite([&](const Instruction &old) { return arithmetic.replace(old); });
  // The rough device offers this mode. lavapipe does not, but converts subnormal halves exactly.
  module.remove(Op::OpExecutionMode, {module.kernel(), word(spv::ExecutionMode::DenormPreserve)});
  module.remove(Op::OpCapability, {word(spv::Capability::DenormPreserve)});
}

} // namespace modelc::rough
