// Replaces the weights of products, and the tables of gathers, by signed codes and scales.
//
// With 8 bits each channel has a scale. With 4 bits each block of 32 along the channel's longest
// axis has one; a weight with no axis that long, such as an image's first convolution, gets 8 bits.
//
// Only tables that look like embeddings are quantised. Masks, biases of attention and rotary tables
// are known by their use, or by the huge numbers that stand for minus infinity.
//
// Weak point: it minimises the error of each weight, and knows nothing of which ones matter.
#include "compiler/Analysis/Channels.h"
#include "compiler/Analysis/Constants.h"
#include "compiler/Analysis/Matchers.h"
#include "compiler/Analysis/Quantized.h"
#include "compiler/Analysis/Sources.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/WeightPasses.h"
#include "compiler/Weights/Evaluator.h"
#include "compiler/Weights/Quantizer.h"
#include "compiler/Weights/Recipes.h"
#include "dialects/Graph/Generics.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_QUANTIZEWEIGHTS
#include "compiler/Transforms/Passes.h.inc"
namespace {

constexpr int64_t kBlock = 32;
/// Smaller weights, and shorter channels such as a depthwise convolution's, are not worth the loss.
constexpr int64_t kMinElements = 1024, kMinChannel = 16;
/// The mildest number that models use to mask.
constexpr float kLeastMask = 1e4;

bool onlyMoves(Operation *op) {
  return isa_and_present<graph::ViewInterface, graph::ConcatOp, graph::GatherOp>(op);
}

/// Whether the value is computed, and differs along its last axis as queries and keys do.
bool isActivation(Value value) {
  Indices indices = indicesOf(getShape(value));
  auto last = static_cast<int>(indices.size()) - 1;
  while (auto view = value.getDefiningOp<graph::ViewInterface>()) {
    indices = view.mapIndices(indices);
    value = view.getSource();
  }
  return !isa_and_present<graph::ConstantOp, graph::GatherOp>(value.getDefiningOp()) &&
         llvm::any_of(indices, [&](const Size &index) { return index.usesIndex(last); });
}

/// Whether the rows multiply an activation element by element, as sines and cosines do.
bool modulates(Value rows) {
  return llvm::any_of(rows.getUsers(), [&](Operation *user) {
    if (onlyMoves(user))
      return modulates(user->getResult(0));
    auto product =
        matchElementwise<arith::MulFOp>(user->getNumResults() == 1 ? user->getResult(0) : Value());
    Value other = product[product[0].tensor == rows ? 1 : 0].tensor;
    return other && isActivation(other);
  });
}

/// The values that are logits or angles, whose absolute error is what counts.
DenseSet<Value> findExponents(Operation *function) {
  SmallVector<Value> ends = findOperands(function, [](Operation *op) {
    return isa<math::SinOp, math::CosOp>(op) || isSoftmaxExp(op);
  });
  function->walk([&](graph::AttentionOp attention) { ends.push_back(attention.getLogits()); });
  return findSources(ends, isProduct);
}

template <typename Op>
Value createWidened(OpBuilder &builder, Location location, int64_t key, const Shape &shape,
                    Type stored) {
  Value weight = graph::WeightOp::create(builder, location, getTensorType(shape, stored), key);
  Type element = getLoadedType(stored);
  if (element == stored)
    return weight;
  return graph::createElementwise(builder, location, shape, element, weight,
                                  [&](OpBuilder &nested, ValueRange values) {
                                    return Op::create(nested, location, element, values[0]);
                                  });
}

/// The keys of the codes and the scales.
struct Stored {
  int64_t codes, scales;
  bool hasHalfScales;
};

std::optional<Stored> storeQuantized(Value lines, int64_t bits, int64_t length, int64_t block,
                                     WeightStore &store) {
  std::string question = llvm::formatv("{0} bits in {1} of {2}: ", bits, block, length);
  return store.remember(question + describeRecipe(lines), [&]() -> std::optional<Stored> {
    Quantizer quantizer(bits, length, block);
    visitElements(lines, store, [&](const Column &values) { quantizer.add(values); });
    if (!quantizer.isFinite())
      return std::nullopt;
    std::optional<std::vector<uint16_t>> halves = quantizer.getHalfScales();
    return Stored{store.add(quantizer.takeCodes()),
                  halves ? store.add(*halves) : store.add(quantizer.getScales()),
                  halves.has_value()};
  });
}

/// Null if the weight has values that no code can stand for.
Value quantize(graph::ConstantOp weight, Axes channel, int64_t bits, WeightStore &store) {
  Shape shape = getShape(weight.getType());
  llvm::stable_sort(channel,
                    [&](int64_t a, int64_t b) { return shape[a].getMax() < shape[b].getMax(); });
  if (shape[channel.back()].getMax() < kBlock)
    bits = 8;
  // The weight is seen as lines, which are cut into blocks.
  Axes along = bits == 4 ? Axes{channel.back()} : channel, across = allAxes(shape.size());
  std::erase_if(across, [&](int64_t axis) { return llvm::is_contained(along, axis); });
  Shape lines = pick(shape, across);
  int64_t length = countElements(pick(shape, along)).getMax(), block = bits == 4 ? kBlock : length;
  Axes order = across;
  llvm::append_range(order, along);

  Location location = weight.getLoc();
  OpBuilder builder(weight.getBody()->getTerminator());
  std::optional<Stored> stored = storeQuantized(
      graph::createTranspose(builder, location, graph::getYielded(*weight.getBody()), order), bits,
      length, block, store);
  eraseDeadOps(weight);
  for (graph::WeightOp source : weight.getBody()->getOps<graph::WeightOp>())
    store.evict(static_cast<int64_t>(source.getKey()));
  if (!stored)
    return {};

  builder.setInsertionPointAfter(weight);
  auto constant = graph::ConstantOp::create(builder, location, weight.getType());
  builder.createBlock(&constant.getRecipe());
  Indices indices = indicesOf(shape);
  Size line = linearize(pick(indices, across), lines), count = countElements(lines);
  Size position = linearize(pick(indices, along), pick(shape, along));
  Value codes = createWidened<arith::ExtSIOp>(builder, location, stored->codes, {count, length},
                                              builder.getI8Type());
  Value scales = createWidened<arith::ExtFOp>(
      builder, location, stored->scales, {count, ceilDiv(Size(length), block)},
      stored->hasHalfScales ? builder.getF16Type() : builder.getF32Type());
  codes = graph::ViewOp::create(builder, location, codes, shape, {line, position});
  scales = graph::ViewOp::create(builder, location, scales, shape,
                                 {line, block == length ? 0 : floorDiv(position, block)});
  Value zero =
      graph::SplatOp::create(builder, location, codes.getType(), builder.getI32IntegerAttr(0));
  graph::YieldOp::create(builder, location,
                         graph::DequantizeOp::create(builder, location, weight.getType(), codes,
                                                     zero, scales, static_cast<uint64_t>(bits),
                                                     /*is_signed=*/true));
  return constant;
}

class QuantizeWeights : public impl::QuantizeWeightsBase<QuantizeWeights> {
public:
  using QuantizeWeightsBase::QuantizeWeightsBase;
  QuantizeWeights(WeightStore *store, const Precision &precision)
      : QuantizeWeightsBase({.bits = precision.weightBits}), store(store),
        widens(precision.widensWeights) {}

private:
  void runOnOperation() override {
    if (!store || (bits != 8 && bits != 4)) {
      getOperation().emitError("quantising needs the values of the weights, and 8 or 4 bits");
      return signalPassFailure();
    }
    DenseSet<Value> exponents = findExponents(getOperation());
    auto isEmbedding = [&](graph::ConstantOp table, Value rows) {
      return !exponents.contains(rows) && !modulates(rows) &&
             measureMagnitudes(graph::getYielded(*table.getBody()), *store).largest < kLeastMask;
    };
    for (graph::ConstantOp weight : graph::getOpsInOrder<graph::ConstantOp>(getOperation())) {
      if (!getElementType(weight).isF32() || weight.getType().getNumElements() < kMinElements ||
          !weight.getBody()->getOps<graph::IndexOp>().empty() ||
          analyzeRecipe(weight).getQuantized(graph::getYielded(*weight.getBody())))
        continue;
      std::map<Axes, Value> copies;
      for (OpOperand &use : llvm::make_early_inc_range(weight->getUses())) {
        Axes channel = findChannelAxes(use);
        if (countElements(pick(getShape(weight.getType()), channel)).getMax() < kMinChannel)
          continue;
        if (auto rows = dyn_cast<graph::GatherOp>(use.getOwner());
            rows && !isEmbedding(weight, rows))
          continue;
        if (!copies.contains(channel))
          copies[channel] = quantize(weight, channel, bits, *store);
        if (copies[channel])
          use.set(copies[channel]);
      }
    }
    if (widens)
      getOperation().walk([](graph::DequantizeOp op) {
        expandDequantization(op);
        op.erase();
      });
    eraseDeadOps(getOperation());
  }

  WeightStore *store = nullptr;
  bool widens = false;
};

} // namespace

std::unique_ptr<Pass> createQuantizeWeights(WeightStore *store, const Precision &precision) {
  return std::make_unique<QuantizeWeights>(store, precision);
}

} // namespace modelc
