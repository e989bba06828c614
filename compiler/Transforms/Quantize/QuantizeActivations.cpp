// A matmul with 4- or 8-bit weights can use integer dot products if its activations are quantised
// too. Two small dispatches give each block of 32 activations a scale, and round them to bytes:
//
//   y[m, n] = sum over blocks b of  sx[m, b] * sw[b, n] * dot(x[m, b, :], w[b, :, n])
//
// The weights are stored as words of four bytes or eight nibbles, with the columns innermost. A
// word of nibbles holds two words of bytes, interleaved so that a mask takes out either.
//
// Weak point: an outlier costs the other activations of its block their precision.
#include "compiler/Analysis/Constants.h"
#include "compiler/Analysis/Explain.h"
#include "compiler/Analysis/Quantized.h"
#include "compiler/Arithmetic/Scalar.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/Quantize/QuantizedParts.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_QUANTIZEACTIVATIONS
#include "compiler/Transforms/Passes.h.inc"
namespace {

using graph::kWordsInBlock;
constexpr int64_t kBlock = 4 * kWordsInBlock;
/// Fewer rows wait for the weights, and not for the arithmetic.
constexpr int64_t kMinRows = 16;
constexpr double kLargestByte = 127;
/// The inverse of a smaller magnitude could overflow, so such a block becomes zeros.
constexpr double kLeastMagnitude = 1e-30;

/// An operand, with its summed axis moved to the end: [..., blocks, words], and [..., blocks].
struct Blocks {
  Value words, scales;
};

Blocks quantize(OpBuilder &builder, Location location, Value activations, int64_t axis) {
  Shape shape = getShape(activations);
  Size depth = shape[axis];
  shape.erase(shape.begin() + axis);
  shape.push_back(floorDiv(depth, kBlock));
  Shape blocks = shape;
  // Of the block's `count` elements from `first` on, with the given stride.
  auto viewBlock = [&](int64_t count, int64_t stride, int64_t first) -> Value {
    Shape own = blocks;
    own.emplace_back(count);
    Indices at = indicesOf(own);
    Size step = at.end()[-2] * kBlock + at.back() * stride + first;
    at.resize(at.size() - 2);
    at.insert(at.begin() + axis, step);
    return graph::ViewOp::create(builder, location, activations, own, at);
  };
  Type real = builder.getF32Type();
  Value all = viewBlock(kBlock, 1, 0);
  Value magnitudes = graph::createElementwise(
      builder, location, getShape(all), real, all, [](OpBuilder &nested, ValueRange x) -> Value {
        return ScalarValue(nested, x[0]).apply<math::AbsFOp>() * (1 / kLargestByte);
      });
  Value scales = graph::createRowReduction<arith::MaximumFOp>(builder, location, magnitudes,
                                                              builder.getF32FloatAttr(0));
  auto viewScales = [&](const Shape &own) -> Value {
    Indices at = indicesOf(own);
    at.resize(blocks.size());
    at.emplace_back(0);
    return graph::ViewOp::create(builder, location, scales, own, at);
  };
  shape.emplace_back(kWordsInBlock);
  SmallVector<Value> inputs = {viewScales(shape)};
  for (int64_t byte = 0; byte < 4; ++byte)
    inputs.push_back(viewBlock(kWordsInBlock, 4, byte));
  Value words = graph::createElementwise(
      builder, location, shape, builder.getI32Type(), inputs,
      [&](OpBuilder &nested, ValueRange x) -> Value {
        ScalarValue scale(nested, x[0]), isUsable = scale > kLeastMagnitude, inverse = 1 / scale;
        inverse = select(isUsable, inverse, scale.constant(0));
        auto bytes = llvm::map_to_vector(x.drop_front(), [&](Value each) -> Value {
          ScalarValue scaled = ScalarValue(nested, each) * inverse;
          return scaled.apply<math::RoundEvenOp>().convert<arith::FPToSIOp>(nested.getI32Type());
        });
        return graph::PackBytesOp::create(nested, location, nested.getI32Type(), bytes);
      });
  return {words, viewScales(blocks)};
}

/// Takes a quantised matrix apart into [columns, blocks, words] and [columns, blocks].
class WeightOpener {
public:
  WeightOpener(OpBuilder &builder, graph::ConstantOp weight, graph::DequantizeOp format,
               int64_t axis)
      : builder(builder), location(weight.getLoc()), axis(axis), parts(splitQuantized(weight)),
        bits(static_cast<int64_t>(format.getBits())),
        bias(format.getIsSigned() ? 0 : int64_t{1} << (bits - 1)),
        columns(getShape(weight)[1 - axis]), blocks(floorDiv(getShape(weight)[axis], kBlock)) {
    auto zero = dyn_cast_or_null<IntegerAttr>(parts[1].uniform);
    isCentered = zero && zero.getInt() == bias;
  }

  const char *findObstacle() const {
    if ((bits != 4 && bits != 8) || parts.size() != 3 || !parts[0].constant)
      return "its weights have neither 4 nor 8 bits";
    if (!isCentered && (bits == 8 || !parts[1].constant || parts[1].bits == 32))
      return "its weights less their zero points are not bytes";
    for (const WeightPart &part : llvm::drop_begin(parts))
      if (part.constant && part.blocks[axis] % kBlock != 0)
        return "its weights' blocks are no multiple of 32";
    return nullptr;
  }

  Blocks open() {
    Shape shape = {columns, blocks, kWordsInBlock};
    Indices at = indicesOf(shape);
    int64_t halves = 8 / bits;
    Value words = graph::ViewOp::create(builder, location, packCodes(), shape,
                                        {at[1], floorDiv(at[2], halves), at[0]});
    Value scales = spread(parts[2], {columns, blocks});
    if (bits == 8)
      return {words, scales};
    SmallVector<Value> inputs = {
        words, graph::IndexOp::create(
                   builder, location, words.getType(),
                   base::IndexMapAttr::get(builder.getContext(), shape, {mod(at[2], 2) * 4}))};
    if (!isCentered)
      inputs.push_back(spreadZeros(shape));
    words = graph::createElementwise(
        builder, location, shape, builder.getI32Type(), inputs,
        [&](OpBuilder &nested, ValueRange x) -> Value {
          ScalarValue nibbles =
              (ScalarValue(nested, x[0]) >> ScalarValue(nested, x[1])) & 0x0F0F0F0F;
          // Adding 128 less the zero point carries into no other byte, and the flip takes 128 off.
          ScalarValue offsets =
              isCentered ? nibbles.constant(0x78787878) : ScalarValue(nested, x[2]) * 0x01010101;
          return (nibbles + offsets) ^ 0x80808080;
        });
    words.getDefiningOp()->setAttr(kWidensNibblesAttribute, builder.getUnitAttr());
    return {words, scales};
  }

private:
  /// Makes the constant give `change` of what it gave.
  static Value rewrite(graph::ConstantOp constant, function_ref<Value(OpBuilder &, Value)> change) {
    Operation *yield = constant.getBody()->getTerminator();
    OpBuilder inner(yield);
    yield->setOperand(0, change(inner, yield->getOperand(0)));
    constant.getResult().setType(cast<RankedTensorType>(yield->getOperand(0).getType()));
    return constant;
  }

  Indices place(const Size &column, const Size &step) const {
    return axis == 0 ? Indices{step, column} : Indices{column, step};
  }

  /// [blocks, words, columns]. Bytes are signed, and nibbles unsigned.
  Value packCodes() {
    return rewrite(parts[0].constant, [&](OpBuilder &inner, Value codes) {
      int64_t fields = 32 / bits, offset = (bits == 4 ? 8 : 0) - bias;
      Shape shape = {blocks, kBlock / fields, columns};
      Indices at = indicesOf(shape);
      SmallVector<Value> inputs;
      for (int64_t field = 0; field < fields; ++field) {
        Size step =
            at[0] * kBlock + at[1] * fields + (bits == 4 ? field % 2 * 4 + field / 2 : field);
        inputs.push_back(graph::ViewOp::create(inner, location, codes, shape, place(at[2], step)));
      }
      return graph::createElementwise(
          inner, location, shape, inner.getI32Type(), inputs,
          [&](OpBuilder &nested, ValueRange x) -> Value {
            ScalarValue word = ScalarValue(nested, x[0]).constant(0);
            for (Value code : llvm::reverse(x)) {
              ScalarValue shifted = word << static_cast<double>(bits);
              word = shifted | ((ScalarValue(nested, code) + static_cast<double>(offset)) &
                                ((1 << bits) - 1));
            }
            return word;
          });
    });
  }

  /// `shape` starts with the columns and the blocks.
  Value spread(const WeightPart &part, const Shape &shape) {
    if (part.uniform)
      return graph::SplatOp::create(builder, location, getTensorType(shape, part.uniform.getType()),
                                    part.uniform);
    // With the columns innermost, neighbouring threads load neighbouring elements.
    Value table = rewrite(part.constant, [&](OpBuilder &inner, Value values) {
      return graph::createTranspose(inner, location, values, {axis, 1 - axis});
    });
    Indices at = indicesOf(shape);
    return graph::ViewOp::create(
        builder, location, table, shape,
        {floorDiv(at[1] * kBlock, part.blocks[axis]), floorDiv(at[0], part.blocks[1 - axis])});
  }

  /// 128 less each zero point, which is stored as a byte.
  Value spreadZeros(const Shape &shape) {
    rewrite(parts[1].constant, [&](OpBuilder &inner, Value zeros) {
      return graph::createElementwise(inner, location, getShape(zeros), inner.getI8Type(), zeros,
                                      [&](OpBuilder &nested, ValueRange x) -> Value {
                                        return (static_cast<double>(120 + bias) -
                                                ScalarValue(nested, x[0]))
                                            .convert<arith::TruncIOp>(nested.getI8Type());
                                      });
    });
    return graph::createElementwise(builder, location, shape, builder.getI32Type(),
                                    spread(parts[1], shape), [&](OpBuilder &nested, ValueRange x) {
                                      return arith::ExtUIOp::create(nested, location,
                                                                    nested.getI32Type(), x[0]);
                                    });
  }

  OpBuilder &builder;
  Location location;
  /// The summed one.
  int64_t axis;
  std::vector<WeightPart> parts;
  /// Signed codes are the stored ones less `bias`.
  int64_t bits, bias;
  Size columns, blocks;
  bool isCentered;
};

/// The summed loop now counts blocks, and a new last loop their words.
Value multiply(OpBuilder &builder, linalg::GenericOp matmul, OpOperand *data, const Blocks &lhs,
               OpOperand *weight, const Blocks &rhs) {
  unsigned loops = matmul.getNumLoops();
  AffineExpr summed = builder.getAffineDimExpr(graph::getReductionLoops(matmul)[0]);
  SmallVector<AffineMap> maps;
  for (bool isWords : {true, false})
    for (OpOperand *operand : {data, weight}) {
      SmallVector<AffineExpr> own(matmul.getMatchingIndexingMap(operand).getResults());
      llvm::erase(own, summed);
      own.push_back(summed);
      if (isWords)
        own.push_back(builder.getAffineDimExpr(loops));
      maps.push_back(AffineMap::get(loops + 1, 0, own, builder.getContext()));
    }
  maps.push_back(AffineMap::get(loops + 1, 0, matmul.getIndexingMapsArray().back().getResults(),
                                builder.getContext()));
  auto kinds = matmul.getIteratorTypesArray();
  kinds.push_back(utils::IteratorType::reduction);
  auto body = [](OpBuilder &nested, Location location, ValueRange x) {
    ScalarValue dot(nested,
                    graph::DotOp::create(nested, location, nested.getI32Type(), x[0], x[1]));
    ScalarValue scale = ScalarValue(nested, x[2]) * ScalarValue(nested, x[3]);
    ScalarValue product = dot.convert<arith::SIToFPOp>(scale.getType()) * scale;
    linalg::YieldOp::create(nested, location, Value(ScalarValue(nested, x[4]) + product));
  };
  return linalg::GenericOp::create(builder, matmul.getLoc(), matmul.getResultTypes(),
                                   ValueRange{lhs.words, rhs.words, lhs.scales, rhs.scales},
                                   matmul.getOutputs(), maps, kinds, body)
      .getResult(0);
}

class QuantizeActivations : public impl::QuantizeActivationsBase<QuantizeActivations> {
public:
  using QuantizeActivationsBase::QuantizeActivationsBase;

private:
  void runOnOperation() override {
    base::TargetAttr target = getTarget(getOperation());
    quantized.clear();
    // A CPU's driver offers dot products too, but takes the words apart again.
    bool hasDots = target.getByteDot() && !target.has(Quirk::Simd);
    for (auto matmul : graph::getOpsInOrder<linalg::GenericOp>(getOperation()))
      if (hasDots && graph::isContraction(matmul) && getElementType(matmul.getResult(0)).isF32())
        if (!rewrite(matmul, 0))
          rewrite(matmul, 1);
    if (all && quantized.empty())
      emitRemark(UnknownLoc::get(&getContext()))
          << "--activations int8 changes nothing for '" << target.getFamily() << "': it needs "
          << (hasDots ? "a matmul of at least 16 rows with 4- or 8-bit weights"
                      : "a GPU target with integer_dot_product");
    eraseDeadOps(getOperation());
  }

  bool rewrite(linalg::GenericOp matmul, unsigned dataNumber) {
    OpOperand *data = matmul.getDpsInputOperand(dataNumber),
              *other = matmul.getDpsInputOperand(1 - dataNumber);
    auto weight = other->get().getDefiningOp<graph::ConstantOp>();
    graph::DequantizeOp format =
        weight ? analyzeRecipe(weight).getQuantized(graph::getYielded(*weight.getBody())) : nullptr;
    if (!format || !(all || format->hasAttr(graph::kByteOperandsAttribute)))
      return false;
    auto reject = [&](const char *reason) {
      explain(Topic::Fusion, matmul.getLoc(), "its activations stay floats, because {0}", reason);
      return false;
    };
    Axes reduced = graph::getReductionLoops(matmul);
    auto findAxis = [&](OpOperand *operand) {
      return matmul.getMatchingIndexingMap(operand).getResultPosition(
          getAffineDimExpr(reduced[0], &getContext()));
    };
    std::optional<unsigned> dataAxis = findAxis(data), weightAxis = findAxis(other);
    Size depth = graph::countReductionSteps(matmul);
    if (reduced.size() != 1 || !dataAxis || !weightAxis || weight.getType().getRank() != 2 ||
        depth == 0 || !isMultipleOf(depth, kBlock))
      return reject("it is no matmul over a multiple of 32");
    if (floorDiv(countElements(getShape(data->get())), depth).getMax() < kMinRows)
      return reject("it has few rows");
    OpBuilder builder(matmul);
    WeightOpener opener(builder, weight, format, *weightAxis);
    if (const char *obstacle = opener.findObstacle())
      return reject(obstacle);
    Blocks &lhs = quantized[{data->get(), *dataAxis, matmul->getBlock()}];
    if (!lhs.words)
      lhs = quantize(builder, matmul.getLoc(), data->get(), *dataAxis);
    matmul.getResult(0).replaceAllUsesWith(
        multiply(builder, matmul, data, lhs, other, opener.open()));
    return true;
  }

  /// Matmuls of the same activations share their bytes.
  DenseMap<std::tuple<Value, unsigned, Block *>, Blocks> quantized;
};

} // namespace
} // namespace modelc
