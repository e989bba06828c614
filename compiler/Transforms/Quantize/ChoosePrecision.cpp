// Marks what may be rounded to f16: the results and the large weights of dispatches, and the
// operands of their products. The tiling decides how those are multiplied. One forward walk sorts
// the values:
//
//  - Exact: what no learned product or embedding has touched, such as masks, positions and
//    coordinates. A product of exact values is not learned if it sums just a few, or if a sine or a
//    rounding magnifies its error, as with the angles of a rotary embedding;
//  - Learned: the rest, which is what gets rounded;
//  - Huge: what depends on a constant beyond f16's range, as scores with a mask of -3.4e38 do,
//    until a function such as exp brings it back.
//
// The statistics of a row and the input of a softmax stay in f32 too: the first are few and grow
// large, and exp magnifies the error of the second.
//
// Weak point: it cannot know how large activations get. `--precision auto` measures that.
#include "Float16.h"
#include "compiler/Analysis/Constants.h"
#include "compiler/Analysis/Sources.h"
#include "compiler/Arithmetic/MathFormulas.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/Quantize/RangeOutputs.h"
#include "compiler/Transforms/WeightPasses.h"
#include "compiler/Weights/HalfRange.h"
#include "dialects/Graph/Generics.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_CHOOSEPRECISION
#include "compiler/Transforms/Passes.h.inc"
namespace {

enum class Kind : uint8_t { Exact, Learned, Huge };

/// Biases and smaller weights take no room, and stay as they are.
constexpr int64_t kMinHalfElements = 256;
/// Transforms of homogeneous coordinates sum this many.
constexpr int64_t kMaxExactDepth = 4;

Kind classify(Attribute constant) {
  auto number = dyn_cast_or_null<FloatAttr>(constant);
  double magnitude = number ? std::abs(number.getValueAsDouble()) : 0;
  return magnitude > kLargestHalf && std::isfinite(magnitude) ? Kind::Huge : Kind::Exact;
}

/// Whether a clip's bound only keeps values from the far end of the range.
bool isLooseBound(Operation &op, Value operand) {
  APFloat bound(0.0f);
  return matchPattern(operand, m_ConstantFloat(&bound)) &&
         (bound.isNegative() ? isa<arith::MaximumFOp>(op) : isa<arith::MinimumFOp>(op));
}

bool isFloat(Value value) { return getElementTypeOrSelf(value).isF32(); }

bool hasSoftmax(Operation *op) {
  return isa<graph::DispatchOp>(op) && !findOperands(op, isSoftmaxExp).empty();
}

bool magnifiesError(Operation *op) {
  return isa<math::SinOp, math::CosOp, math::FloorOp, math::CeilOp, math::RoundEvenOp,
             arith::RemFOp, arith::FPToSIOp, arith::FPToUIOp>(op);
}

/// Does in arithmetic what storing the result as f16 would.
void roundResult(graph::DispatchOp dispatch) {
  Value result = dispatch.getYielded();
  if (graph::storesItself(result.getDefiningOp()))
    return;
  OpBuilder builder(dispatch.getBody()->getTerminator());
  dispatch.getBody()->getTerminator()->setOperand(
      0, graph::createElementwise(builder, result.getLoc(), getShape(result), builder.getF32Type(),
                                  result, [](OpBuilder &nested, ValueRange x) -> Value {
                                    return formulas::roundToHalf({nested, x[0]});
                                  }));
}

std::string getLayer(graph::DispatchOp dispatch) {
  linalg::GenericOp root = graph::findOp(dispatch, graph::isReduction);
  return getNodeName(root ? root.getLoc() : dispatch.getLoc()).str();
}

class Chooser {
public:
  Chooser(func::FuncOp function, const WeightStore *store, const Precision &precision)
      : function(function), store(store), precision(precision),
        mark(UnitAttr::get(function.getContext())),
        delicate(findSources(findOperands(function, magnifiesError), isProduct)) {}

  void run() {
    for (Operation *op : graph::getOpsInOrder(function)) {
      if (auto constant = dyn_cast<graph::ConstantOp>(op))
        inspect(constant);
      if (isa<graph::IfOp, graph::LoopOp>(op))
        passInto(op);
      if (isa<graph::ContinueOp>(op))
        for (auto [value, result] : llvm::zip(op->getOperands(), op->getParentOp()->getResults()))
          raise(result, kinds.lookup(value));
      auto dispatch = dyn_cast<graph::DispatchOp>(op);
      if (!dispatch || !propagate(dispatch))
        continue;
      std::string layer = getLayer(dispatch);
      if (precision.candidates && !llvm::is_contained(*precision.candidates, layer))
        precision.candidates->push_back(layer);
      if (precision.measuresRanges)
        measure(dispatch, layer);
      if (precision.measuresRanges ||
          (precision.halfLayers && !precision.halfLayers->contains(layer)))
        keptWide.insert(dispatch);
      else
        lower(dispatch);
    }
    for (graph::ConstantOp weight : fittingWeights)
      if (llvm::all_of(weight->getUsers(), [&](Operation *user) { return lowered.contains(user); }))
        weight->setAttr(graph::kHalfStorageAttribute, mark);
    addRangeOutputs(function, measured);
  }

private:
  void raise(Value value, Kind kind) {
    if (isFloat(value) && kind > kinds.lookup(value))
      kinds[value] = kind;
  }

  void passInto(Operation *op) {
    if (auto loop = dyn_cast<graph::LoopOp>(op))
      for (auto [value, carried] : llvm::zip(loop.getInitial(), loop.getBody()->getArguments()))
        raise(carried, kinds.lookup(value));
  }

  void inspect(graph::ConstantOp weight) {
    if (!isFloat(weight))
      return;
    Value recipe = graph::getYielded(*weight.getBody());
    float largest = store && !analyzeRecipe(weight).isNarrow(recipe)
                        ? measureMagnitudes(recipe, *store).largest
                        : 1;
    ArrayRef<int64_t> shape = weight.getType().getShape();
    int64_t count = weight.getType().getNumElements();
    if (largest > kLargestHalf)
      raise(weight, Kind::Huge);
    else if (largest != 0 && largest < kMinHalfRange)
      keptWide.insert(weight);
    else if (count >= kMinHalfElements && !llvm::is_contained(shape, count) &&
             !delicate.contains(weight) && weight.getBody()->getOps<graph::IndexOp>().empty())
      fittingWeights.insert(weight);
  }

  void propagateThroughBody(linalg::GenericOp generic) {
    Block *body = generic.getBody();
    for (auto [operand, argument] : llvm::zip(generic->getOperands(), body->getArguments()))
      raise(argument, kinds.lookup(operand));
    for (Operation &op : body->without_terminator()) {
      Kind kind = classify(op.getAttr("value"));
      for (Value operand : op.getOperands())
        kind = isLooseBound(op, operand) ? kind : std::max(kind, kinds.lookup(operand));
      if (isa<math::ExpOp, math::LogOp, math::TanhOp, math::ErfOp, math::SinOp, math::CosOp>(op))
        kind = std::min(kind, Kind::Learned);
      raise(op.getResult(0), kind);
    }
    for (auto [value, result] :
         llvm::zip(body->getTerminator()->getOperands(), generic.getResults()))
      raise(result, kinds.lookup(value));
  }

  /// Whether the dispatch works on learned values.
  bool propagate(graph::DispatchOp dispatch) {
    bool isLearned = false;
    for (auto [input, argument] :
         llvm::zip(dispatch.getInputs(), dispatch.getBody()->getArguments()))
      raise(argument, kinds.lookup(input));
    for (Operation &op : dispatch.getBody()->without_terminator()) {
      Value result = op.getResult(0);
      if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
        propagateThroughBody(generic);
      } else if (auto attention = dyn_cast<graph::AttentionOp>(op)) {
        raise(result, std::max(Kind::Learned, kinds.lookup(attention.getValues())));
      } else {
        Kind kind = std::max(classify(op.getAttr("value")), classify(op.getAttr("pad")));
        for (Value operand : op.getOperands())
          kind = std::max(kind, kinds.lookup(operand));
        for (Value each : op.getResults())
          raise(each, kind);
      }
      if (isLearnedProduct(&op) ||
          (isa<graph::GatherOp>(op) && isFitting(dispatch, op.getOperand(0))))
        raise(result, Kind::Learned);
      isLearned = isLearned || kinds.lookup(result) == Kind::Learned;
    }
    for (OpResult result : dispatch.getResults())
      raise(result, kinds.lookup(dispatch.getYielded(result.getResultNumber())));
    return isLearned;
  }

  bool isLearnedProduct(Operation *op) const {
    return graph::isContraction(op) && !delicate.contains(op->getResult(0)) &&
           graph::countReductionSteps(cast<linalg::GenericOp>(op)).getMax() > kMaxExactDepth;
  }

  bool isFitting(graph::DispatchOp dispatch, Value value) const {
    auto input = dyn_cast<BlockArgument>(value);
    return input &&
           fittingWeights.contains(
               dispatch.getInputs()[input.getArgNumber()].getDefiningOp<graph::ConstantOp>());
  }

  bool mayRoundResult(graph::DispatchOp dispatch) const {
    linalg::GenericOp rows = graph::findOp(dispatch, graph::isRowReduction);
    return kinds.lookup(dispatch.getResult(0)) == Kind::Learned &&
           (!rows || getShape(rows.getInputs()[0]) == getShape(dispatch.getYielded())) &&
           llvm::none_of(dispatch->getUsers(), hasSoftmax);
  }

  /// The product whose operands a tiling may round, or null.
  linalg::GenericOp findRoundedProduct(graph::DispatchOp dispatch) const {
    linalg::GenericOp product = graph::findOp(dispatch, graph::isContraction);
    return product && kinds.lookup(product.getResult(0)) == Kind::Learned ? product : nullptr;
  }

  void measure(graph::DispatchOp dispatch, const std::string &layer) {
    if (mayRoundResult(dispatch))
      measured.push_back({dispatch.getResult(0), dispatch, layer});
    linalg::GenericOp product = findRoundedProduct(dispatch);
    base::TargetAttr target = getTarget(function);
    if (!product ||
        !(precision.standsIn || (target.has(Feature::Float16) && !target.has(Quirk::Simd))))
      return;
    SmallVector<Value> operands = product.getInputs();
    if (auto attention = dyn_cast_or_null<graph::AttentionOp>(dispatch.getRoutine().getOperation()))
      operands.push_back(attention.getValues());
    DenseSet<Value> factors = findSources(operands, llvm::IsaPred<graph::DispatchOp>);
    for (Value input : dispatch.getInputs()) {
      // A result that does not fit keeps its own layer in f32, and is then not rounded here.
      auto producer = input.getDefiningOp<graph::DispatchOp>();
      if (factors.contains(input) && getElementType(input).isF32() &&
          !input.getDefiningOp<graph::ConstantOp>() && !(producer && mayRoundResult(producer)))
        measured.push_back({input, dispatch, layer});
    }
  }

  void lower(graph::DispatchOp dispatch) {
    lowered.insert(dispatch);
    if (mayRoundResult(dispatch)) {
      dispatch->setAttr(graph::kHalfStorageAttribute, mark);
      if (precision.standsIn && !getTarget(function).hasHalfAccesses())
        roundResult(dispatch);
    }
    linalg::GenericOp product = findRoundedProduct(dispatch);
    if (!product || llvm::any_of(dispatch.getInputs(), [&](Value input) {
          return keptWide.contains(input.getDefiningOp());
        }))
      return;
    product->setAttr(graph::kHalfOperandsAttribute, mark);
    if (precision.standsIn)
      product->setAttr(graph::kRoundedOperandsAttribute, mark);
  }

  func::FuncOp function;
  const WeightStore *store;
  const Precision &precision;
  UnitAttr mark;
  /// The values whose error something magnifies.
  DenseSet<Value> delicate;
  DenseMap<Value, Kind> kinds;
  std::vector<MeasuredTensor> measured;
  llvm::SetVector<graph::ConstantOp> fittingWeights;
  /// `keptWide` give values that a reader must not round either.
  DenseSet<Operation *> lowered, keptWide;
};

class ChoosePrecision : public impl::ChoosePrecisionBase<ChoosePrecision> {
public:
  explicit ChoosePrecision(const WeightStore *store = nullptr, Precision precision = {})
      : store(store), precision(std::move(precision)) {}

private:
  void runOnOperation() override { Chooser(getOperation(), store, precision).run(); }

  const WeightStore *store;
  Precision precision;
};

} // namespace

std::unique_ptr<Pass> createChoosePrecision(const WeightStore *store, const Precision &precision) {
  return std::make_unique<ChoosePrecision>(store, precision);
}

} // namespace modelc
