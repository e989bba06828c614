// Finds softmax(scores) times values, where the scores come from a product, and makes it one
// graph.attention. It looks at the arithmetic alone, so it serves the attention operators and every
// exporter's spelling alike. Whatever lies between the product and the softmax (a scale, a mask, a
// bias, a cap) stays as it is, and is fused later.
//
// Weak point: the probabilities must have no other reader.
#include "compiler/Analysis/Explain.h"
#include "compiler/Analysis/Masks.h"
#include "compiler/Analysis/Matchers.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/Tiling/AttentionCandidates.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_MATCHATTENTION
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// With fewer queries, the lanes of a SIMD kernel must share each score's sum.
constexpr int64_t kManyQueries = 8;
/// Each part of a wider head would compute all the scores again.
constexpr int64_t kMaxWidth = 256;
/// The most scores that are stored where that is faster.
constexpr int64_t kMaxStoredScores = 1 << 23;
constexpr int kMaxStepsToScores = 16;

/// What `spread` repeats along `axis`, if it does just that.
Value matchSpread(Value spread, int64_t axis) {
  auto view = dyn_cast_or_null<graph::ViewOp>(getPlainView(spread).getOperation());
  if (!view)
    return {};
  Indices indices = indicesOf(getShape(spread));
  indices[axis] = 0;
  return view.getMap().getResults() == indices ? view.getInput() : Value();
}

template <typename Op>
bool reduces(Value result, Value input, int64_t axis) {
  auto generic = result ? result.getDefiningOp<linalg::GenericOp>() : nullptr;
  return graph::isRowReduction(generic) && generic.getInputs()[0] == input &&
         isa<Op>(generic.getBody()->front()) && graph::getReductionLoops(generic) == Axes{axis};
}

/// The logits, if `value` is their softmax along `axis`.
Value matchSoftmax(Value value, int64_t axis) {
  Value powers, sum;
  if (auto quotient = matchElementwise<arith::DivFOp>(value)) {
    powers = quotient[0].tensor;
    sum = matchSpread(quotient[1].tensor, axis);
  } else if (auto product = matchElementwise<arith::MulFOp>(value)) {
    auto inverse = matchElementwise<arith::DivFOp>(matchSpread(product[1].tensor, axis));
    powers = product[0].tensor;
    sum = inverse[0].is(1) ? inverse[1].tensor : Value();
  }
  auto shifted = matchElementwise<arith::SubFOp>(matchElementwise<math::ExpOp>(powers)[0].tensor);
  bool matches =
      reduces<arith::AddFOp>(sum, powers, axis) && powers.hasNUses(2) &&
      reduces<arith::MaximumFOp>(matchSpread(shifted[1].tensor, axis), shifted[0].tensor, axis);
  return matches ? shifted[0].tensor : Value();
}

/// `x`, if `value` is `x` with zeros for its NaNs. PyTorch treats rows that are all masked so.
Value matchNaNsToZero(Value value) {
  auto choice = matchElementwise<arith::SelectOp>(value);
  auto test = matchElementwise<arith::CmpIOp>(choice[0].tensor);
  auto magnitude = matchElementwise<arith::AndIOp>(test[1].tensor);
  Value tested = matchElementwise<arith::BitcastOp>(magnitude[0].tensor)[0].tensor;
  bool matches = tested && tested == choice[2].tensor && choice[1].is(0) &&
                 llvm::is_contained({arith::CmpIPredicate::ult, arith::CmpIPredicate::slt},
                                    test.op.getPredicate()) &&
                 test[0].is(0x7F800000) && magnitude[1].is(0x7FFFFFFF);
  return matches ? tested : Value();
}

/// The axis of the view's source that `axis` of its result runs along, if nothing else does.
std::optional<int64_t> traceAxis(graph::ViewInterface view, int64_t axis) {
  Shape shape = getShape(view->getResult(0));
  Indices own = indicesOf(shape), source = view.mapIndices(own);
  auto uses = [&](const Size &index) { return index.usesIndex(static_cast<int>(axis)); };
  int64_t found = llvm::find(source, own[axis]) - source.begin();
  if (found == std::ssize(source) || llvm::count_if(source, uses) != 1 ||
      getShape(view.getSource())[found] != shape[axis])
    return std::nullopt;
  return found;
}

/// The product that `value` is an epilogue of.
linalg::GenericOp findScores(Value value, int steps = kMaxStepsToScores) {
  Operation *op = value.getDefiningOp();
  if (graph::isContraction(op))
    return startsAtZero(cast<linalg::GenericOp>(op)) ? cast<linalg::GenericOp>(op) : nullptr;
  if (steps == 0 || !(graph::isElementwise(op) || getPlainView(value)))
    return {};
  for (Value input : op->getOperands())
    if (input.hasOneUse() && input.getParentBlock() == op->getBlock() &&
        countElements(getShape(input)) == countElements(getShape(value)))
      if (linalg::GenericOp scores = findScores(input, steps - 1))
        return scores;
  return {};
}

/// Removes the constant factors from `value`, which has one reader, and gives their product.
double takeFactors(Value value) {
  if (!value.hasOneUse())
    return 1;
  if (graph::ViewInterface view = getPlainView(value))
    return takeFactors(view.getSource());
  auto product = matchElementwise<arith::MulFOp>(value);
  size_t constant = product[0].number ? 0 : 1;
  if (!product[constant].number)
    return 1;
  // A factor that small or large may be there to keep the product in range.
  double factor = cast<FloatAttr>(product[constant].number).getValueAsDouble();
  if (!(factor > 0x1p-10 && factor < 0x1p10))
    return 1;
  Value input = product[1 - constant].tensor;
  value.replaceAllUsesWith(input);
  value.getDefiningOp()->erase();
  return factor * takeFactors(input);
}

/// Scales the scores instead of the queries and keys, which can then be slices of one product.
void moveFactorsAfter(linalg::GenericOp scores) {
  double factor = takeFactors(scores.getInputs()[0]);
  factor *= takeFactors(scores.getInputs()[1]);
  if (factor == 1)
    return;
  OpBuilder builder(scores.getContext());
  builder.setInsertionPointAfter(scores);
  Location location = scores.getLoc();
  Value result = scores.getResult(0);
  Value scaled = graph::createElementwise(
      builder, location, getShape(result), getElementType(result), result,
      [&](OpBuilder &nested, ValueRange values) {
        Value number = arith::ConstantOp::create(
            nested, location, nested.getF32FloatAttr(static_cast<float>(factor)));
        return arith::MulFOp::create(nested, location, values[0], number);
      });
  result.replaceAllUsesExcept(scaled, scaled.getDefiningOp());
}

/// Whether `value` is a state that has been written into, such as a KV cache, or a multiple of it.
bool isCache(Value value) {
  if (graph::ViewInterface view = getPlainView(value))
    return isCache(view.getSource());
  auto product = matchElementwise<arith::MulFOp>(value);
  if (product[0].number || product[1].number)
    return isCache(product[product[0].number ? 1 : 0].tensor);
  auto scatter = value ? value.getDefiningOp<graph::ScatterOp>() : nullptr;
  return scatter && scatter.getInto();
}

/// The loops of a product in the order [batch..., queries, keys, width], with `weights` on the
/// left.
std::optional<Axes> orderLoops(linalg::GenericOp product, OpOperand *weights, OpOperand *values) {
  Axes batch, rows, columns, reduced = graph::getReductionLoops(product);
  for (int64_t loop : allAxes(product.getNumLoops())) {
    auto has = [&](OpOperand *operand) {
      return product.getMatchingIndexingMap(operand).isFunctionOfDim(loop);
    };
    if (!llvm::is_contained(reduced, loop))
      (!has(weights) ? columns : has(values) ? batch : rows).push_back(loop);
    else if (!has(weights))
      return std::nullopt;
  }
  if (rows.empty() || reduced.size() != 1 || columns.size() != 1)
    return std::nullopt;
  llvm::append_range(batch, rows);
  batch.insert(batch.end(), {reduced[0], columns[0]});
  return batch;
}

/// `source`, which has the shape of `operand`, with `loops` as its axes.
Value viewByLoops(OpBuilder &builder, linalg::GenericOp product, OpOperand *operand, Value source,
                  const Axes &loops) {
  Shape shape = pick(graph::getLoopExtents(product), loops);
  Indices at(product.getNumLoops());
  place(at, loops, indicesOf(shape));
  return builder.createOrFold<graph::ViewOp>(product.getLoc(), source, shape,
                                             graph::getOperandIndices(product, operand, at));
}

bool rewrite(linalg::GenericOp product, OpOperand *weights, OpOperand *values, bool firstRules) {
  std::optional<Axes> loops = orderLoops(product, weights, values);
  if (!loops)
    return false;
  Shape extents = pick(graph::getLoopExtents(product), *loops);
  size_t keys = extents.size() - 2;

  // A view that keeps the rows whole may as well apply to the logits.
  std::optional<int64_t> axis = product.getMatchingIndexingMap(weights).getResultPosition(
      getAffineDimExpr((*loops)[keys], product.getContext()));
  SmallVector<Operation *> views;
  Value probabilities = weights->get();
  bool isShared = !probabilities.hasOneUse();
  for (; axis && getPlainView(probabilities); probabilities = views.back()->getOperand(0)) {
    axis = traceAxis(getPlainView(probabilities), *axis);
    views.push_back(probabilities.getDefiningOp());
    isShared = isShared || !views.back()->getOperand(0).hasOneUse();
  }
  Value unguarded = matchNaNsToZero(probabilities);
  Value logits = axis ? matchSoftmax(unguarded ? unguarded : probabilities, *axis) : Value();
  if (!logits)
    return false;
  auto reject = [&](const char *reason) {
    explain(Topic::Attention, product.getLoc(), "it reads a softmax, but {0}", reason);
    return false;
  };
  base::TargetAttr target = getTarget(product);
  // Half of the iterations are left for the loops inside.
  if (extents[keys].getMax() - 1 > target.getIterationLimit() / 2)
    return reject("has more keys than the target's loops can take");
  if (!extents.back().isConstant() || extents.back().getMax() > kMaxWidth)
    return reject("its heads are symbolic, or too wide for a thread's registers");
  if (isShared || (unguarded && !unguarded.hasNUses(2)) || !logits.hasNUses(2))
    return reject("another node needs that softmax or its input");
  linalg::GenericOp scores = findScores(logits);
  if (!scores || scores->getBlock() != product->getBlock())
    return reject("the scores do not come from a matmul beside it");
  int64_t simd = std::max<int64_t>(target.getSimdWidth(), 1);
  if (extents[keys - 1].getMax() < kManyQueries) {
    if (firstRules || !isMultipleOf(graph::countReductionSteps(scores), simd))
      return reject("has too few queries to fill a workgroup");
  } else if (!firstRules && countElements(getShape(logits)).getMax() <= kMaxStoredScores &&
             prefersUnfusedAttention(target, extents.back().getMax())) {
    return reject("three kernels are rated faster for heads so wide");
  }

  OpBuilder builder(product);
  for (Operation *view : llvm::reverse(views)) {
    Operation *copy = builder.clone(*view);
    copy->setOperand(0, logits);
    logits = copy->getResult(0);
  }
  auto without = [&](size_t position) {
    Axes rest = *loops;
    rest.erase(rest.begin() + static_cast<ptrdiff_t>(position));
    return rest;
  };
  Value left = viewByLoops(builder, product, weights, logits, without(keys + 1));
  Value right = viewByLoops(builder, product, values, values->get(), without(keys - 1));
  Shape shape = pick(graph::getLoopExtents(product), without(keys));
  Value attended = graph::AttentionOp::create(builder, product.getLoc(),
                                              getTensorType(shape, builder.getF32Type()), left,
                                              right, Value(), unguarded != nullptr);
  Value result = product.getResult(0);
  Indices at =
      graph::getLoopIndices(product, product.getDpsInitOperand(0), indicesOf(getShape(result)));
  result.replaceAllUsesWith(builder.createOrFold<graph::ViewOp>(
      product.getLoc(), attended, getShape(result), pick(at, without(keys))));
  product.erase();
  moveFactorsAfter(scores);
  return true;
}

class MatchAttention : public impl::MatchAttentionBase<MatchAttention> {
public:
  using MatchAttentionBase::MatchAttentionBase;

private:
  void runOnOperation() override {
    eraseDeadOps(getOperation());
    auto products = graph::getOpsInOrder<linalg::GenericOp>(getOperation());
    llvm::erase_if(products,
                   [](auto op) { return !graph::isContraction(op) || !startsAtZero(op); });
    for (linalg::GenericOp product : products) {
      OpOperand *lhs = product.getDpsInputOperand(0), *rhs = product.getDpsInputOperand(1);
      if (rewrite(product, lhs, rhs, firstRules) || rewrite(product, rhs, lhs, firstRules))
        continue;
      // Scaled keys would be a copy of the whole cache, in each step of decoding.
      if (isCache(lhs->get()) || isCache(rhs->get()))
        moveFactorsAfter(product);
    }
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace modelc
