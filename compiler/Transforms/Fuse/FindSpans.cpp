// Lets attention skip the keys that a mask hides. The mask is whatever the logits would be if all
// scores were zero, so it may be a comparison of positions, a constant or an input, added or
// selected. One small dispatch, which heads and layers share, finds for each query the first and
// the last key that is not hidden, and whether the mask leaves all scores between them alone. Only
// the blocks at a span's ends then need the mask at all. The dispatch reads every key, unless the
// mask is known to change at only a few (KeySamples.h).
//
// A row with no visible key keeps all its keys, and a mask of -10,000 hides none.
//
// Weak points: a NaN or an infinity in a hidden key or value no longer spoils the result, and
// scores that differ by 4e8 could outweigh a mask that is taken to hide them.
#include "compiler/Analysis/AccessPatterns.h"
#include "compiler/Analysis/Explain.h"
#include "compiler/Analysis/Masks.h"
#include "compiler/Analysis/Matchers.h"
#include "compiler/Arithmetic/Scalar.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Fuse/KeySamples.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/WeightPasses.h"

#include "mlir/IR/OperationSupport.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_FINDSPANS
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// Fewer keys are not worth a dispatch, and more would not fit a span's 15 bits.
constexpr int64_t kMinKeys = 256, kMaxKeys = 0x7FFE * graph::AttentionOp::kSpanUnit;
/// -1e9 is the weakest mask in common use that is meant to be infinite. It hides a key only beside
/// one that is clearly visible.
constexpr double kHidden = -5e8, kVisible = -1e8;

/// Each generic starts from an empty tensor or a splat of its own.
bool areEqual(Operation *lhs, Operation *rhs) {
  DenseMap<Value, Value> inner;
  auto matches = [&](Value a, Value b) {
    bool areStarts =
        isa_and_present<graph::EmptyOp, graph::SplatOp>(a.getDefiningOp()) && b.getDefiningOp();
    return success(a == b || inner.lookup(a) == b ||
                   (areStarts && areEqual(a.getDefiningOp(), b.getDefiningOp())));
  };
  return OperationEquivalence::isEquivalentTo(
      lhs, rhs, matches, [&](Value a, Value b) { inner[a] = b; },
      OperationEquivalence::IgnoreLocations);
}

/// What was made for earlier layers.
struct Earlier {
  SmallVector<Operation *> ops;
  /// By the mask and its neutral keys.
  DenseMap<std::pair<Value, Value>, Value> spans;
};

class SpanFinder {
public:
  SpanFinder(graph::AttentionOp attention, Earlier &earlier, WeightStore *store)
      : attention(attention), earlier(earlier), store(store), builder(attention),
        location(attention.getLoc()), shape(getShape(attention.getLogits())) {}

  void run() {
    Shape full = shape;
    int64_t keys = shape.back().getMax();
    if (keys < kMinKeys || keys > kMaxKeys || !hasScores(attention.getLogits()))
      return;
    Value mask = findMask(attention.getLogits(), indicesOf(shape));
    if (isLost)
      explain(Topic::Attention, location, "it skips no keys, because its mask is not understood");
    if (!mask || isLost)
      return;
    for (int axis = 0; axis < std::ssize(full); ++axis)
      if (llvm::none_of(leaves, [&](const auto &l) { return variesWith(l.first, l.second, axis); }))
        shape[axis] = 1;
    // A dense bias for each head would be read twice, most likely for nothing.
    bool isDense = shape == full && countElements(std::span(full).first(full.size() - 2)) != 1;
    if (shape.back() == 1 || (isDense && !selects))
      return;
    isTrial = false;
    Value spans = findSpans(findMask(attention.getLogits(), indicesOf(shape)));
    full.pop_back();
    Indices at = indicesOf(full);
    for (auto [index, extent] : llvm::zip(at, shape))
      index = extent == 1 ? 0 : index;
    at.emplace_back(0);
    attention.getSpansMutable().assign(graph::ViewOp::create(builder, location, spans, full, at));
    for (OpOperand *operand : maskOperands)
      if (!isUneven)
        recomputeInPlace(*operand);
  }

private:
  /// A mask that compares positions is then not stored, since few of its elements are read.
  void recomputeInPlace(OpOperand &operand) {
    shape = getShape(operand.get());
    auto isQuadratic = [&](const std::pair<Value, Indices> &leaf) {
      auto count = static_cast<int>(shape.size());
      return !leaf.first.getDefiningOp<graph::IndexOp>() &&
             (count < 2 || (variesWith(leaf.first, leaf.second, count - 1) &&
                            variesWith(leaf.first, leaf.second, count - 2)));
    };
    leaves.clear();
    isTrial = true;
    gather(operand.get(), indicesOf(shape));
    isTrial = false;
    if (llvm::any_of(leaves, isQuadratic))
      return;
    builder.setInsertionPoint(operand.getOwner());
    sharesOps = false;
    operand.set(gather(operand.get(), indicesOf(shape)));
  }

  /// An equal op of an earlier layer, or else this one.
  Value share(Value value) {
    Operation *op = value.getDefiningOp();
    if (!sharesOps)
      return value;
    for (Operation *other : earlier.ops)
      if (other->getBlock() == op->getBlock() && areEqual(other, op)) {
        op->erase();
        return other->getResult(0);
      }
    earlier.ops.push_back(op);
    return value;
  }

  Value createElementwise(Type element, ValueRange inputs, graph::ScalarBody body) {
    return share(
        graph::createElementwise(builder, location, getShape(inputs[0]), element, inputs, body));
  }

  /// The elementwise op again, on other inputs.
  Value repeat(linalg::GenericOp generic, ValueRange inputs) {
    selects = selects || !generic.getBody()->getOps<arith::SelectOp>().empty();
    if (isTrial)
      return generic.getResult(0);
    return createElementwise(getElementType(generic.getResult(0)), inputs,
                             [&](OpBuilder &nested, ValueRange values) {
                               return graph::inlineBody(nested, generic, values)[0];
                             });
  }

  /// The elements of `value` at `indices`. What only this attention needs is computed again, so
  /// that it need not be stored.
  Value gather(Value value, const Indices &indices) {
    bool isSimple = graph::getNesting(indices) <= graph::kMaxNesting / 2;
    if (graph::ViewInterface view = getPlainView(value); view && isSimple)
      return gather(view.getSource(), view.mapIndices(indices));
    auto generic = value.getDefiningOp<linalg::GenericOp>();
    if (isSimple && graph::isElementwise(generic) && generic.getNumDpsInputs() > 0 &&
        isPrivate(value))
      return repeat(generic, llvm::map_to_vector(generic.getInputs(),
                                                 [&](Value v) { return gather(v, indices); }));
    leaves.emplace_back(value, indices);
    return isTrial ? value : share(graph::ViewOp::create(builder, location, value, shape, indices));
  }

  /// Whether only one op uses the value, and it has the usual elements.
  static bool isPrivate(Value value) {
    auto isUsual = [](Value v) { return getLoadedType(getElementType(v)) == getElementType(v); };
    return value.hasOneUse() && llvm::all_of(value.getDefiningOp()->getOperands(), isUsual);
  }

  /// What `value` is at `indices` if the scores are zero. Null where that is zero throughout.
  Value findMask(Value value, const Indices &indices) {
    if (graph::ViewInterface view = getPlainView(value))
      return findMask(view.getSource(), view.mapIndices(indices));
    auto generic = value.getDefiningOp<linalg::GenericOp>();
    if (graph::isContraction(generic)) {
      isLost = isLost || !startsAtZero(generic);
      return {};
    }
    auto fromScores =
        llvm::filter_to_vector(generic.getInputs(), [](Value v) { return hasScores(v); });
    Value mask = findMask(fromScores[0], indices);
    // A scale or a cap on the scores alone leaves them scores.
    if (!mask && generic.getNumDpsInputs() == 1)
      return {};
    isLost = isLost || fromScores.size() > 1 || !keepsMask(value, fromScores[0]);
    if (isLost)
      return {};
    if (!mask && !isTrial)
      mask = graph::SplatOp::create(builder, location, getTensorType(shape, builder.getF32Type()),
                                    builder.getF32FloatAttr(0));
    auto inputs = llvm::map_to_vector(generic.getInputs(), [&](Value input) {
      return input == fromScores[0] ? mask : gather(input, indices);
    });
    if (!isTrial && inputs.size() > 1)
      markNeutral(generic, fromScores[0], inputs);
    return repeat(generic, inputs);
  }

  /// `inputs` are those of the op's copy.
  void markNeutral(linalg::GenericOp generic, Value scores, ValueRange inputs) {
    auto [operand, neutral] = findNeutralMask(generic.getResult(0), scores);
    isUneven = isUneven || !operand;
    if (!operand)
      return;
    int64_t number = llvm::find(generic.getInputs(), operand) - generic.getInputs().begin();
    generic->setAttr(kNeutralMaskAttribute,
                     builder.getArrayAttr({builder.getI64IntegerAttr(number), neutral}));
    maskOperands.push_back(generic.getDpsInputOperand(number));
    neutrals.emplace_back(inputs[number], neutral);
  }

  template <typename Op>
  Value reduce(Value input, TypedAttr start) {
    return share(graph::createRowReduction<Op>(builder, location, input, start));
  }

  /// One for each key that the mask leaves alone.
  Value markNeutralKeys() {
    SmallVector<Value> operands(llvm::make_first_range(neutrals));
    return createElementwise(builder.getI32Type(), operands, [&](OpBuilder &nested, ValueRange x) {
      ScalarValue result(nested,
                         arith::ConstantOp::create(nested, location, nested.getI32IntegerAttr(1)));
      for (auto [each, neutral] : llvm::zip(x, llvm::make_second_range(neutrals))) {
        ScalarValue own(nested, each), zero = result.constant(0);
        auto wanted = dyn_cast<BoolAttr>(neutral);
        result = !wanted             ? select((own.bitcast() & INT32_MAX) > 0, zero, result)
                 : wanted.getValue() ? select(own, result, zero)
                                     : select(own, zero, result);
      }
      return Value(result);
    });
  }

  Value findSpans(Value mask) {
    isUneven = isUneven || neutrals.empty();
    Value neutral = isUneven ? Value() : markNeutralKeys();
    Value &spans = earlier.spans[{mask, neutral}];
    SmallVector<Value> tensors = {mask};
    if (neutral)
      tensors.push_back(neutral);
    if (!spans)
      spans = combineKeySamples(builder, tensors, store, [&](ArrayRef<KeySample> samples) {
        return combineSamples(samples);
      });
    return spans ? spans : spans = reduceToSpans(mask, neutral);
  }

  /// The reductions do not depend on each other, so they take one pass over the mask.
  Value reduceToSpans(Value mask, Value neutral) {
    Type word = builder.getI32Type();
    Value keys = share(graph::IndexOp::create(
        builder, location, getTensorType(shape, word),
        base::IndexMapAttr::get(builder.getContext(), shape, {indicesOf(shape).back()})));
    auto markUnhidden = [&](int32_t ifHidden) {
      return createElementwise(word, {mask, keys}, [&](OpBuilder &nested, ValueRange x) -> Value {
        ScalarValue key(nested, x[1]);
        return select(ScalarValue(nested, x[0]) < kHidden, key.constant(ifHidden), key);
      });
    };
    Value visible = createElementwise(word, mask, [&](OpBuilder &nested, ValueRange x) -> Value {
      return (ScalarValue(nested, x[0]) > kVisible).convert<arith::ExtUIOp>(word);
    });
    TypedAttr zero = builder.getI32IntegerAttr(0);
    SmallVector<Value> totals = {
        reduce<arith::MinSIOp>(markUnhidden(kMaxKeys), builder.getI32IntegerAttr(kMaxKeys)),
        reduce<arith::MaxSIOp>(markUnhidden(-1), builder.getI32IntegerAttr(-1)),
        reduce<arith::MaxSIOp>(visible, zero)};
    if (neutral)
      totals.push_back(reduce<arith::AddIOp>(neutral, zero));
    return createElementwise(word, totals, [&](OpBuilder &nested, ValueRange x) -> Value {
      ScalarValue first(nested, x[0]), end = ScalarValue(nested, x[1]) + 1;
      ScalarValue hasGap = neutral ? ScalarValue(nested, x[3]) < end - first : first >= 0;
      return encodeSpan(first, end, ScalarValue(nested, x[2]) > 0, hasGap);
    });
  }

  /// The same from a few keys of each query. Their elements are the mask's, and then `neutral`'s.
  Value combineSamples(ArrayRef<KeySample> samples) const {
    ScalarValue first = samples[0].key.constant(kMaxKeys), last = first.constant(-1);
    ScalarValue isVisible = first < last,
                hasGap = samples[0].elements.size() > 1 ? isVisible : !isVisible;
    for (const auto &[key, elements] : samples) {
      ScalarValue isHidden = elements[0] < kHidden;
      first = select(isHidden, first, first.apply<arith::MinSIOp>(key));
      last = select(isHidden, last, last.apply<arith::MaxSIOp>(key));
      isVisible = isVisible | (elements[0] > kVisible);
    }
    for (const auto &[key, elements] : samples)
      if (elements.size() > 1)
        hasGap = hasGap | ((elements[1] == 0) & (key >= first) & (last >= key));
    return encodeSpan(first, last + 1, isVisible, hasGap);
  }

  /// `hasGap` is whether the mask changes any score inside the span.
  Value encodeSpan(const ScalarValue &first, const ScalarValue &end, const ScalarValue &isVisible,
                   const ScalarValue &hasGap) const {
    using graph::AttentionOp;
    auto toUnits = [](const ScalarValue &key) {
      return (key + (AttentionOp::kSpanUnit - 1)) >> llvm::CTLog2<AttentionOp::kSpanUnit>();
    };
    ScalarValue even = (toUnits(end) << 16) | toUnits(first);
    auto all = static_cast<double>(ceilDiv(shape.back(), AttentionOp::kSpanUnit).getMax() << 16);
    return select(isVisible, select(hasGap, even | AttentionOp::kUnevenSpan, even),
                  even.constant(all + AttentionOp::kUnevenSpan));
  }

  graph::AttentionOp attention;
  Earlier &earlier;
  WeightStore *store;
  OpBuilder builder;
  Location location;
  /// That of the logits, and later 1 along each axis that the mask ignores.
  Shape shape;
  /// The tensors that the mask is made of, and where they are read.
  SmallVector<std::pair<Value, Indices>> leaves;
  /// The operands that mask the scores, and their copies with the constants that change no score.
  SmallVector<OpOperand *> maskOperands;
  SmallVector<std::pair<Value, TypedAttr>> neutrals;
  /// A first walk only finds the leaves, and makes no op.
  bool isTrial = true;
  bool isLost = false, selects = false, isUneven = false, sharesOps = true;
};

class FindSpans : public impl::FindSpansBase<FindSpans> {
public:
  explicit FindSpans(WeightStore *store = nullptr) : store(store) {}

private:
  void runOnOperation() override {
    Earlier earlier;
    for (auto attention : graph::getOpsInOrder<graph::AttentionOp>(getOperation()))
      SpanFinder(attention, earlier, store).run();
    eraseDeadOps(getOperation());
  }

  WeightStore *store;
};

} // namespace

std::unique_ptr<Pass> createFindSpans(WeightStore *store) {
  return std::make_unique<FindSpans>(store);
}

} // namespace modelc
