// The operators that ONNX Runtime's quantiser writes.
#include "compiler/Builder/Ops/Quantization.h"
#include "compiler/Import/Onnx/Operators.h"

namespace modelc::onnx_import {
namespace {

using enum ElementType;

Tensor getScalar(Node &n, size_t input) {
  return n.hasInput(input) ? reshape(n[input], {}) : Tensor();
}

/// The real values of an input, which its scale and zero point follow.
Tensor load(Node &n, size_t input) {
  return dequantize(n[input], reshape(n[input + 1], {}), getScalar(n, input + 2));
}

/// The zero point follows the scale. Without one, the result has the type of the first input.
Tensor store(Node &n, const Tensor &x, size_t scale) {
  return quantize(x, reshape(n[scale], {}), getScalar(n, scale + 1),
                  n[n.hasInput(scale + 1) ? scale + 1 : 0].getType());
}

auto onRealValues(const char *name) {
  return [name](Node &n) { return store(n, n.buildAs(name, {load(n, 0)}), 3); };
}

auto pooling(const char *name) {
  return [name](Node &n) {
    return store(n,
                 withChannelsFirst(load(n, 0), n.getInt("channels_last", 0) != 0,
                                   [&](const Tensor &x) { return n.buildAs(name, {x}); }),
                 3);
  };
}

Tensor buildConcat(Node &n) {
  std::vector<Tensor> parts;
  for (size_t input = 2, count = n.getInputs().size(); input < count; input += 3)
    parts.push_back(load(n, input));
  return store(n, concat(parts, n.getInt("axis")), 0);
}

Tensor buildSoftmax(Node &n) {
  Axes axes = {n[0].resolveAxis(n.getInt("axis", -1))};
  while (n.getInt("opset") < 13 && axes.back() + 1 < n[0].getRank())
    axes.push_back(axes.back() + 1);
  return store(n, softmax(load(n, 0), axes), 3);
}

Tensor buildGemm(Node &n) {
  if (n[0].getRank() != 2 || n[3].getRank() != 2)
    refuse("the operands must be matrices, but have the shapes {0} and {1}",
           toString(n[0].getShape()), toString(n[3].getShape()));
  Tensor lhs = n.getInt("transA", 0) ? transpose(n[0], {1, 0}) : n[0];
  Tensor rhs = n.getInt("transB", 0) ? transpose(n[3], {1, 0}) : n[3];
  Tensor sums = multiplyIntegers(lhs, n[2], rhs, n[5]);
  if (n.hasInput(6))
    sums = sums + broadcastTo(n[6], sums.getShape());
  Tensor scale = n.getFloat("alpha", 1) * reshape(n[1], {}) * spreadOverColumns(n[4], sums);
  return n.hasInput(7) ? requantize(sums, scale, reshape(n[7], {}), reshape(n[8], {}))
                       : dequantize(sums, scale, {});
}

Tensor addBias(Node &n, const Tensor &x, size_t input) {
  return n.hasInput(input) ? x + broadcastTo(n[input], x.getShape()) : x;
}

Tensor buildDynamicQuantizeMatMul(Node &n) {
  return addBias(n, multiplyQuantized(quantizeDynamically(n[0]), {n[1], n[2], n.getOptional(3)}),
                 4);
}

Tensor buildMatMulIntegerToFloat(Node &n) {
  return addBias(
      n, multiplyQuantized({n[0], n[2], n.getOptional(4)}, {n[1], n[3], n.getOptional(5)}), 6);
}

/// Like `unpackBits`, with a type that tells how narrow the codes are.
Tensor unpackCodes(const Tensor &bytes, int64_t bits, const Size &count) {
  return relabel(unpackBits(bytes, static_cast<int>(bits), count), bits == 8   ? UInt8
                                                                   : bits == 4 ? UInt4
                                                                               : UInt2);
}

/// The weights are [columns, blocks, bytes of a block], with a scale and zero point for each block.
Tensor buildMatMulNBits(Node &n) {
  int64_t bits = n.getInt("bits", 4), blockSize = n.getInt("block_size");
  int64_t depth = n.getInt("K"), columns = n.getInt("N");
  if (bits != 2 && bits != 4 && bits != 8)
    refuse("bits must be 2, 4 or 8, but is {0}", bits);
  if (std::min({blockSize, depth, columns}) < 1 ||
      std::max({blockSize, depth, columns}) > INT32_MAX)
    refuse("block_size, K and N must be positive 32-bit numbers");
  if (n[1].getType() != UInt8 || !isFloat(n[0].getType()))
    refuse("the operands must be floats and uint8, but are {0} and {1}", getName(n[0].getType()),
           getName(n[1].getType()));
  Size blocks = ceilDiv(Size(depth), blockSize);
  auto unpack = [&](const Tensor &bytes, const Size &stored, const Size &count) {
    return unpackCodes(reshape(bytes, {columns, ceilDiv(stored * bits, 8)}), bits, count);
  };
  Tensor weights = unpack(n[1], blocks * blockSize, depth);
  auto spread = [&](const Tensor &parameter) {
    Tensor table = reshape(parameter, {columns, blocks});
    return n.hasInput(4) ? take(table, reshape(n[4], {depth}), 1)
                         : spreadParameter(table, weights, 1, blockSize);
  };
  Tensor zero = !n.hasInput(3)            ? like(weights, 1 << (bits - 1))
                : isFloat(n[3].getType()) ? spread(castTo(n[3], Float32))
                                          : spread(unpack(n[3], blocks, blocks));
  weights = dequantize(weights, spread(castTo(n[2], Float32)), zero);
  // Each level permits a lower precision, and never demands it. The fourth is int8.
  if (n.getInt("accuracy_level", 0) == 4)
    allowByteActivations(weights);
  weights = relabel(weights, n[0].getType());
  return addBias(n, matmul(n[0], transpose(weights, {1, 0})), 5);
}

/// The numbers that 4-bit codes stand for in bitsandbytes' FP4 and NF4. The second are quantiles of
/// the normal distribution.
constexpr std::array<std::array<double, 16>, 2> kBnb4Levels = {
    {{0, 1. / 192, 2. / 3, 1, 1. / 3, 1. / 2, 1. / 6, 1. / 4, -0., -1. / 192, -2. / 3, -1, -1. / 3,
      -1. / 2, -1. / 6, -1. / 4},
     {-1, -0.696192801, -0.525073051, -0.394917488, -0.284441382, -0.18477343, -0.0910500363, 0,
      0.0795802996, 0.160930201, 0.246112302, 0.337915242, 0.440709829, 0.562617004, 0.722956836,
      1}}};

/// The weights are a flat [N, K], high half of a byte first. Blocks run on across its rows.
Tensor buildMatMulBnb4(Node &n) {
  n.ignore({"training_mode"});
  int64_t depth = n.getInt("K"), columns = n.getInt("N"), blockSize = n.getInt("block_size");
  int64_t kind = n.getInt("quant_type");
  if (kind != 0 && kind != 1)
    refuse("quant_type must be 0 (FP4) or 1 (NF4), but is {0}", kind);
  if (std::min({blockSize, depth, columns}) < 1 ||
      std::max({blockSize, depth, columns}) > INT32_MAX)
    refuse("block_size, K and N must be positive 32-bit numbers");
  if (n[1].getType() != UInt8 || !isFloat(n[0].getType()))
    refuse("the operands must be floats and uint8, but are {0} and {1}", getName(n[0].getType()),
           getName(n[1].getType()));
  Size count = depth * columns, bytes = ceilDiv(count, 2);
  Shape shape = {columns, depth};
  Size offset = linearize(indicesOf(shape), shape);
  Tensor halves = reverse(unpackBits(reshape(n[1], {bytes, 1}), 4, 2), 1);
  Tensor codes = view(halves, shape, {floorDiv(offset, 2), mod(offset, 2)});
  Tensor scales = view(reshape(castTo(n[2], Float32), {ceilDiv(count, blockSize)}), shape,
                       {floorDiv(offset, blockSize)});
  Tensor levels =
      n.builder.known(Float32, {16}, {kBnb4Levels[kind].begin(), kBnb4Levels[kind].end()});
  Tensor weights = relabel(take(levels, codes, 0, OutOfRange::Impossible) * scales, n[0].getType());
  return matmul(n[0], n.getInt("transB", 1) ? transpose(weights, {1, 0}) : weights);
}

/// A weight stays packed, so only the rows that are gathered get dequantised.
Tensor buildGatherBlockQuantized(Node &n) {
  int64_t bits = n.getInt("bits", 4), blockSize = n.getInt("block_size", 128);
  int64_t along = n[0].resolveAxis(n.getInt("gather_axis", 0));
  int64_t blocked = n[0].resolveAxis(n.getInt("quantize_axis", 1));
  bool isPacked = n[0].getType() == UInt8;
  if (blockSize < 1 || !isFloat(n[2].getType()))
    refuse("the block size must be positive, and the scales must be floats");
  if (isPacked && ((bits != 4 && bits != 8) || blocked != n[0].getRank() - 1 || along == blocked))
    refuse("uint8 data must hold 4 or 8 bits, in blocks along a last axis that is not gathered");
  auto unpack = [&](const Tensor &x, const Size &count) {
    if (!isPacked)
      return x;
    x.getBuilder().requireEqual(x.getExtent(-1), ceilDiv(count * bits, 8),
                                "the zero points do not match the scales");
    return unpackCodes(x, bits, count);
  };
  Tensor values = unpack(n[0], isPacked ? n[0].getExtent(-1) * (8 / bits) : 0);
  auto spread = [&](const Tensor &x) { return spreadParameter(x, values, blocked, blockSize); };
  Tensor zero = n.hasInput(3) ? spread(unpack(n[3], n[2].getExtent(-1)))
                              : like(values, isPacked ? 1 << (bits - 1) : 0);
  return take(relabel(dequantize(values, spread(n[2]), zero), n[2].getType()), n[1], along);
}

Results buildEmbedLayerNorm(Node &n) {
  // Inputs 2 to 6 have their scales six places on, and their zero points eleven.
  auto widen = [&](const Tensor &x, size_t input) {
    return dequantize(x, reshape(n[input + 6], {}), getScalar(n, input + 11));
  };
  if (n[0].getRank() != 2)
    refuse("the ids must be [batch, sequence], but are {0}", toString(n[0].getShape()));
  auto lookUp = [&](size_t table, const Tensor &ids) {
    return widen(take(n[table], ids, 0), table);
  };
  Shape sequence = {n[0].getExtent(1)};
  Tensor sum =
      lookUp(2, n[0]) + lookUp(3, n.builder.fromIndices(Int32, sequence, indicesOf(sequence)[0]));
  if (n.hasInput(1))
    sum = sum + lookUp(4, n[1]);
  Tensor x = standardize(sum, {-1}, n.getFloat("epsilon", 1e-12)).result;
  Tensor attended = n.hasInput(7) ? castTo(equal(n[7], like(n[7], 1)), Int32)
                                  : n.builder.full(Int32, n[0].getShape(), 0);
  return {x * widen(n[5], 5) + widen(n[6], 6), squeeze(reduce(Reduction::Sum, attended, {1}), {1})};
}

} // namespace

Operators getMicrosoftQuantizedOperators() {
  Operators operators = {
      {"DynamicQuantizeMatMul", 1, buildDynamicQuantizeMatMul},
      {"GatherBlockQuantized", 1, buildGatherBlockQuantized},
      {"MatMulBnb4", 1, buildMatMulBnb4},
      {"MatMulIntegerToFloat", 1, buildMatMulIntegerToFloat},
      {"MatMulNBits", 1, buildMatMulNBits},
      {"NhwcMaxPool", 1,
       [](Node &n) {
         return withChannelsFirst(n[0], true,
                                  [&](const Tensor &x) { return n.buildAs("MaxPool", {x}); });
       }},
      {"QEmbedLayerNormalization", 1, buildEmbedLayerNorm},
      {"QGemm", 1, buildGemm},
      {"QLinearAdd", 1, [](Node &n) { return store(n, load(n, 0) + load(n, 3), 6); }},
      {"QLinearAveragePool", 1, pooling("AveragePool")},
      {"QLinearConcat", 1, buildConcat},
      {"QLinearGlobalAveragePool", 1, pooling("GlobalAveragePool")},
      {"QLinearLeakyRelu", 1, onRealValues("LeakyRelu")},
      {"QLinearMul", 1, [](Node &n) { return store(n, load(n, 0) * load(n, 3), 6); }},
      {"QLinearSigmoid", 1, onRealValues("Sigmoid")},
      {"QLinearSoftmax", 1, buildSoftmax},
      {"QLinearWhere", 1, [](Node &n) { return store(n, where(n[0], load(n, 1), load(n, 4)), 7); }},
  };
  for (Operator &op : operators)
    op.domain = kMicrosoft;
  return operators;
}

} // namespace modelc::onnx_import
