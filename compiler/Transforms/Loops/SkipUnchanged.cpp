// A loop that learns adds outer products to a matrix that it carries, and may clip the result:
//
//   w = clip(w - outer(spikes, trace) * rate + outer(other_trace, other_spikes), low, high)
//
// Where each product has a factor of zero, an element keeps its value. This pass wraps such a
// formula in a `graph.update`, whose kernel then neither reads nor writes those elements. Each
// product gets a bit, which a row or a column has if its own factor is not zero. So the pass need
// not know which factors are sparse.
//
// Two more bits select a whole row or column. They are set where a factor is infinite or NaN, since
// zero times that is not zero, and in the first trip, which is the only one in which clipping alone
// can change an element. The result is therefore exact, except that -0 is not turned into +0.
//
// Weak points: a decay changes every element, a factor that depends on the matrix may not be
// finite, and a sum of products over a batch is a matmul. Those updates stay as they are.
#include "compiler/Analysis/InPlace.h"
#include "compiler/Analysis/Matchers.h"
#include "compiler/Arithmetic/Scalar.h"
#include "compiler/Transforms/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_SKIPUNCHANGED
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// A smaller matrix is rewritten in less time than a launch takes, and may share a kernel.
constexpr int64_t kMinElements = 1 << 12, kMinSide = 8;
/// Bounds the search, and keeps the products' bits within a word.
constexpr int kMaxVisits = 28;
constexpr int32_t kWholeRow = 1, kWholeColumn = 2, kFirstProduct = 4;
constexpr int32_t kInfinityBits = 0x7F800000;

/// A tensor, or a number, as the element of the matrix at d0, d1, ... reads it.
struct Operand : ElementwiseOperand {
  Indices indices;
};

/// A factor that is the same along each row, or along each column. `bit` is that of its product,
/// or zero if it only scales one.
struct Factor {
  Operand operand;
  int32_t bit;
};

class Update {
public:
  Update(graph::DispatchOp dispatch, BlockArgument carried)
      : dispatch(dispatch), carried(carried), shape(dispatch.getDomain()),
        rowAxis(static_cast<int>(shape.size()) - 2), columnAxis(rowAxis + 1) {}

  void run() {
    if (!isClipped(look({dispatch.getYielded(), {}}, indicesOf(shape))) || nextBit == kFirstProduct)
      return;
    Value counter = clips ? addCounter() : Value();
    if (clips && !counter)
      return;
    Operation *yield = dispatch.getBody()->getTerminator();
    OpBuilder builder(yield);
    Value rowBits = createBits(builder, rows, columnAxis, counter);
    Value columnBits = createBits(builder, columns, rowAxis, {});
    yield->setOperand(0, graph::UpdateOp::create(builder, dispatch.getLoc(), carried.getType(),
                                                 dispatch.getYielded(), rowBits, columnBits));
  }

private:
  /// Looks through views.
  static Operand look(ElementwiseOperand operand, Indices indices) {
    while (operand.tensor) {
      auto view = operand.tensor.getDefiningOp<graph::ViewInterface>();
      if (!view || view.getPadValue())
        break;
      indices = view.mapIndices(indices);
      operand.tensor = view.getSource();
    }
    return {operand, indices};
  }

  template <typename Op>
  SmallVector<Operand, 3> split(const Operand &whole) {
    SmallVector<Operand, 3> parts;
    if (auto match = matchElementwise<Op>(whole.tensor); match && ++visits <= kMaxVisits)
      for (unsigned number = 0; number < match.op->getNumOperands(); ++number)
        parts.push_back(look(match[number], whole.indices));
    return parts;
  }

  /// For a commutative op: whether `test` holds for its operands in one of their orders.
  template <typename Op>
  bool isEither(const Operand &whole, function_ref<bool(const Operand &, const Operand &)> test) {
    SmallVector<Operand, 3> parts = split<Op>(whole);
    return !parts.empty() && (test(parts[0], parts[1]) || test(parts[1], parts[0]));
  }

  Value getInput(const Operand &operand) {
    auto argument = dyn_cast_if_present<BlockArgument>(operand.tensor);
    return argument ? dispatch.getInputs()[argument.getArgNumber()] : Value();
  }

  bool isInvariant(const Operand &operand) {
    Value input = getInput(operand);
    return !operand.tensor || (input && (input.getParentBlock() != carried.getOwner() ||
                                         input.getDefiningOp<graph::ConstantOp>()));
  }

  static bool variesAlong(const Operand &operand, int axis) {
    return operand.tensor &&
           llvm::any_of(operand.indices, [&](const Size &index) { return index.usesIndex(axis); });
  }

  bool isFactor(const Operand &operand) const {
    if (!operand.tensor)
      return cast<FloatAttr>(operand.number).getValue().isFinite();
    return !variesAlong(operand, rowAxis) || !variesAlong(operand, columnAxis);
  }

  void addFactor(const Operand &operand, int32_t bit) {
    if (operand.tensor)
      (variesAlong(operand, columnAxis) ? columns : rows).push_back({operand, bit});
  }

  /// Whether it is zero wherever no product's bit is set. It notes the factors that it finds.
  bool isChange(const Operand &change) {
    if (auto parts = split<arith::MulFOp>(change); !parts.empty()) {
      if (!isFactor(parts[1]))
        std::swap(parts[0], parts[1]);
      if (!isFactor(parts[1]))
        return false;
      bool isOuter = isFactor(parts[0]);
      if (isOuter && (!parts[0].tensor || !parts[1].tensor ||
                      variesAlong(parts[0], columnAxis) == variesAlong(parts[1], columnAxis)))
        return false;
      addFactor(parts[1], isOuter ? nextBit : 0);
      if (!isOuter)
        return isChange(parts[0]);
      addFactor(parts[0], nextBit);
      nextBit *= 2;
      return true;
    }
    for (const auto &parts :
         {split<arith::AddFOp>(change), split<arith::SubFOp>(change), split<arith::NegFOp>(change)})
      if (!parts.empty())
        return llvm::all_of(parts, [&](const Operand &part) { return isChange(part); });
    return false;
  }

  /// Whether it is the old matrix plus changes. FormDispatches has proved that it reads that only
  /// at its own place.
  bool isSum(const Operand &sum) {
    auto test = [&](const Operand &a, const Operand &b) { return isSum(a) && isChange(b); };
    if (auto parts = split<arith::SubFOp>(sum); !parts.empty())
      return test(parts[0], parts[1]);
    return getInput(sum) == carried || isEither<arith::AddFOp>(sum, test);
  }

  /// Whether it is such a sum, clipped or masked in a way that a second time would not change.
  bool isClipped(const Operand &value) {
    auto test = [&](const Operand &inner, const Operand &bound) {
      return isInvariant(bound) && isClipped(inner);
    };
    SmallVector<Operand, 3> choice = split<arith::SelectOp>(value);
    bool isMasked = !choice.empty() && isInvariant(choice[0]) &&
                    (test(choice[1], choice[2]) || test(choice[2], choice[1]));
    if (isMasked || isEither<arith::MaximumFOp>(value, test) ||
        isEither<arith::MinimumFOp>(value, test))
      return clips = true;
    return isSum(value);
  }

  /// The number of the trip, inside the dispatch. Null if that has already been counted up.
  Value addCounter() {
    BlockArgument counter = carried.getOwner()->getArguments().back();
    auto writer = carried.getOwner()
                      ->getTerminator()
                      ->getOperand(counter.getArgNumber())
                      .getDefiningOp<graph::DispatchOp>();
    if (!writer->hasOneUse())
      return {};
    for (OpOperand &use : counter.getUses())
      if (use.getOwner() == dispatch)
        return dispatch.getBody()->getArgument(use.getOperandNumber());
    dispatch.getInputsMutable().append(counter);
    moveBehindReaders(counter, writer);
    return dispatch.getBody()->addArgument(counter.getType(), counter.getLoc());
  }

  /// The bits of the rows, or of the columns. `along` is the axis that they lack.
  Value createBits(OpBuilder &builder, ArrayRef<Factor> factors, int along, Value counter) {
    Location location = dispatch.getLoc();
    Shape lines = shape;
    lines.erase(lines.begin() + along);
    Indices at = indicesOf(lines);
    at.insert(at.begin() + along, 0);
    SmallVector<Value> inputs;
    for (const Factor &factor : factors) {
      Indices indices = factor.operand.indices;
      for (Size &index : indices)
        index = index.substituteIndices(at);
      inputs.push_back(
          graph::ViewOp::create(builder, location, factor.operand.tensor, lines, indices));
    }
    if (counter)
      inputs.push_back(graph::ViewOp::create(builder, location, counter, lines, Indices()));
    int32_t whole = along == columnAxis ? kWholeRow : kWholeColumn;
    auto body = [&](OpBuilder &inner, ValueRange values) -> Value {
      auto other = inner.getI32IntegerAttr((kWholeRow | kWholeColumn) ^ whole);
      ScalarValue bits(inner, arith::ConstantOp::create(inner, location, other));
      auto setIf = [&](const ScalarValue &holds, int32_t bit) {
        bits = select(holds, bits | bit, bits);
      };
      for (auto [factor, value] : llvm::zip(factors, values)) {
        ScalarValue magnitude = ScalarValue(inner, value).bitcast() & INT32_MAX;
        setIf(magnitude >= kInfinityBits, whole);
        if (factor.bit != 0)
          setIf(magnitude > 0, factor.bit);
      }
      if (counter)
        setIf(ScalarValue(inner, values.back()) == 0, whole);
      return bits;
    };
    return graph::createElementwise(builder, location, lines, builder.getI32Type(), inputs, body);
  }

  graph::DispatchOp dispatch;
  BlockArgument carried;
  Shape shape;
  int rowAxis, columnAxis;
  SmallVector<Factor> rows, columns;
  int32_t nextBit = kFirstProduct;
  int visits = 0;
  bool clips = false;
};

/// Its kernel binds each tensor whole.
bool isCandidate(graph::DispatchOp writer) {
  Shape shape = writer.getDomain();
  base::TargetAttr target = getTarget(writer);
  auto fits = [&](Value tensor) {
    return target.getDeviceAddresses() ||
           getMaxBytes(tensor.getType()) <= target.getBindingBytes() / 4;
  };
  return shape.size() >= 2 && countElements(shape).asConstant() >= kMinElements &&
         std::min(shape.back().getMax(), shape.end()[-2].getMax()) >= kMinSide &&
         getElementType(writer.getResult(0)).isF32() && !writer.getRoutine() &&
         writer.getStoredOrder() == allAxes(shape.size()) &&
         !graph::findOp(writer, graph::isReduction) && graph::findChecks(writer).empty() &&
         llvm::all_of(writer.getTensors(), fits);
}

class SkipUnchanged : public impl::SkipUnchangedBase<SkipUnchanged> {
  void runOnOperation() override {
    for (graph::LoopOp loop : graph::getOpsInOrder<graph::LoopOp>(getOperation())) {
      Block *body = loop.getBody();
      for (auto [carried, next] :
           llvm::zip(body->getArguments(), body->getTerminator()->getOperands()))
        if (auto writer = next.getDefiningOp<graph::DispatchOp>(); writer && isCandidate(writer))
          Update(writer, carried).run();
    }
  }
};

} // namespace
} // namespace modelc
