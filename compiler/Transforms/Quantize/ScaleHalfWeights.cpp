// A model's f16 weights stay f16 in the bundle, but a device may read a subnormal f16, one below
// 6.1e-5, as zero. A weight that has any is stored times a power of two that makes them all normal:
//
//   contract(x, w)  ->  contract(x, w * 1024) * (1 / 1024)
//
// Nothing is rounded, and the factor comes off after the matmul, so its inner loop is as before.
// If one factor would overflow, each channel gets its own. What is too small to be worth that, or
// fits in neither way, is stored in f32 instead. So are the scales of a quantised weight.
//
// Sums in f16 have no room for such a factor. Where they are wanted, a weight is left as rounding
// an f32 one would leave it.
#include "Float16.h"
#include "compiler/Analysis/Channels.h"
#include "compiler/Analysis/Constants.h"
#include "compiler/Analysis/Matchers.h"
#include "compiler/Arithmetic/Scalar.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/WeightPasses.h"
#include "compiler/Weights/Evaluator.h"
#include "compiler/Weights/HalfRange.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_SCALEHALFWEIGHTS
#include "compiler/Transforms/Passes.h.inc"
namespace {

constexpr int64_t kMinScaledElements = 1024;

/// Nothing if it would overflow.
std::optional<float> findFactor(Magnitudes values) {
  float factor =
      values.least < kLeastNormalHalf ? std::ldexp(kLeastNormalHalf, -std::ilogb(values.least)) : 1;
  return values.largest * factor <= kLargestHalf ? std::optional(factor) : std::nullopt;
}

Value multiply(OpBuilder &builder, Value tensor, double factor) {
  return graph::createElementwise(
      builder, tensor.getLoc(), getShape(tensor), builder.getF32Type(), tensor,
      [&](OpBuilder &nested, ValueRange x) -> Value { return ScalarValue(nested, x[0]) * factor; });
}

/// `index` says which of the vector's factors each element of the tensor gets.
Value multiply(OpBuilder &builder, Value tensor, Value vector, const Size &index) {
  Location location = tensor.getLoc();
  Value factors = graph::ViewOp::create(builder, location, vector, getShape(tensor), {index});
  return graph::createElementwise(
      builder, location, getShape(tensor), builder.getF32Type(), {tensor, factors},
      [&](OpBuilder &nested, ValueRange x) { return arith::MulFOp::create(nested, location, x); });
}

template <typename Op>
Value convert(OpBuilder &builder, Value tensor, Type element) {
  return graph::createElementwise(builder, tensor.getLoc(), getShape(tensor), element, tensor,
                                  [&](OpBuilder &nested, ValueRange x) {
                                    return Op::create(nested, tensor.getLoc(), element, x[0]);
                                  });
}

template <typename... Factor>
void multiplyForAllUsers(Value tensor, const Factor &...factor) {
  OpBuilder builder(tensor.getDefiningOp()->getNextNode());
  Value product = multiply(builder, tensor, factor...);
  tensor.replaceAllUsesExcept(product, product.getDefiningOp());
}

/// Makes the recipe end as an f16 weight's does, so that it is stored as one.
void yieldAsHalf(OpBuilder &builder, Value values) {
  values = convert<arith::TruncFOp>(builder, values, builder.getF16Type());
  builder.getBlock()->getTerminator()->setOperand(
      0, convert<arith::ExtFOp>(builder, values, builder.getF32Type()));
}

bool isLinearProduct(Operation *op) {
  return graph::isContraction(op) && startsAtZero(cast<linalg::GenericOp>(op));
}

/// Only what the recipe has done no arithmetic on is stored as f16.
void keepWide(Value tensor) { multiplyForAllUsers(tensor, 1); }

/// Takes the factor off again, as late as it can be.
void unscale(Value scaled, double factor) {
  for (OpOperand *use : llvm::to_vector(llvm::make_pointer_range(scaled.getUses()))) {
    Operation *user = use->getOwner();
    auto view = dyn_cast<graph::ViewInterface>(user);
    if (isa<graph::GatherOp>(user) ||
        (view && (!view.getPadValue() || matchPattern(view.getPadValue(), m_AnyZeroFloat())))) {
      unscale(user->getResult(0), factor);
    } else if (isa<graph::SparseProductOp>(user) || isLinearProduct(user)) {
      multiplyForAllUsers(user->getResult(0), 1 / factor);
    } else {
      OpBuilder builder(user);
      use->set(multiply(builder, scaled, 1 / factor));
    }
  }
}

LogicalResult scaleChannels(graph::ConstantOp weight, WeightStore &store) {
  if (!weight->hasOneUse() || !isLinearProduct(*weight->user_begin()))
    return failure();
  OpOperand &use = *weight->use_begin();
  Shape shape = getShape(weight.getType());
  Axes along = findChannelAxes(use), across = allAxes(shape.size());
  std::erase_if(across, [&](int64_t axis) { return llvm::is_contained(along, axis); });
  auto getChannel = [&](const Indices &at) {
    return linearize(pick(at, across), pick(shape, across));
  };

  Location location = weight.getLoc();
  Value values = graph::getYielded(*weight.getBody());
  OpBuilder builder(weight.getBody()->getTerminator());
  std::vector<Magnitudes> channels(countElements(pick(shape, across)).getMax());
  Axes order = along;
  llvm::append_range(order, across);
  size_t next = 0;
  visitElements(graph::createTranspose(builder, location, values, order), store,
                [&](const Column &block) {
                  for (int64_t bits : block)
                    channels[next++ % channels.size()].add(toFloat(bits));
                });
  eraseDeadOps(weight);
  std::vector<float> factors, inverses;
  for (Magnitudes channel : channels) {
    std::optional<float> factor = findFactor(channel);
    if (!factor)
      return failure();
    factors.push_back(*factor);
    inverses.push_back(1 / *factor);
  }

  Type type = getTensorType({std::ssize(factors)}, builder.getF32Type());
  Value vector = graph::WeightOp::create(builder, location, type, store.add(factors));
  yieldAsHalf(builder, multiply(builder, values, vector, getChannel(indicesOf(shape))));
  builder.setInsertionPoint(weight);
  auto constant = graph::ConstantOp::create(builder, location, type);
  builder.createBlock(&constant.getRecipe());
  graph::YieldOp::create(builder, location,
                         graph::WeightOp::create(builder, location, type, store.add(inverses)));
  auto product = cast<linalg::GenericOp>(use.getOwner());
  Indices loops = graph::getLoopIndices(product, product.getDpsInitOperand(0),
                                        indicesOf(getShape(product.getResult(0))));
  multiplyForAllUsers(product.getResult(0), constant.getResult(),
                      getChannel(graph::getOperandIndices(product, &use, loops)));
  return success();
}

void scale(graph::ConstantOp weight, WeightStore &store, bool mayFlush) {
  Value values = graph::getYielded(*weight.getBody());
  Magnitudes magnitudes = measureMagnitudes(values, store);
  std::optional<float> factor = findFactor(magnitudes);
  if (factor == 1 || (mayFlush && magnitudes.largest >= kMinHalfRange))
    return;
  if (weight.getType().getNumElements() < kMinScaledElements ||
      (!factor && failed(scaleChannels(weight, store))))
    return keepWide(values);
  weight->setAttr(graph::kMagnifiedAttribute, UnitAttr::get(weight.getContext()));
  if (!factor)
    return;
  OpBuilder builder(weight.getBody()->getTerminator());
  yieldAsHalf(builder, multiply(builder, values, *factor));
  unscale(weight, *factor);
}

class ScaleHalfWeights : public impl::ScaleHalfWeightsBase<ScaleHalfWeights> {
public:
  explicit ScaleHalfWeights(WeightStore *store = nullptr, bool sumsHalves = false)
      : store(store), sumsHalves(sumsHalves) {}

private:
  void runOnOperation() override {
    if (!store) {
      getOperation().emitError("scaling needs the values of the weights");
      return signalPassFailure();
    }
    for (graph::ConstantOp weight : graph::getOpsInOrder<graph::ConstantOp>(getOperation())) {
      ConstantAnalysis recipe = analyzeRecipe(weight);
      Value values = graph::getYielded(*weight.getBody());
      if (recipe.isHalf(values))
        scale(weight, *store, sumsHalves);
      if (!recipe.getQuantized(values))
        continue;
      for (linalg::GenericOp op : llvm::to_vector(weight.getBody()->getOps<linalg::GenericOp>()))
        if (Value scales = op.getResult(0);
            recipe.isHalf(scales) && measureMagnitudes(scales, *store).least < kLeastNormalHalf)
          keepWide(scales);
    }
  }

  WeightStore *store;
  bool sumsHalves;
};

} // namespace

std::unique_ptr<Pass> createScaleHalfWeights(WeightStore *store, bool sumsHalves) {
  return std::make_unique<ScaleHalfWeights>(store, sumsHalves);
}

} // namespace modelc
