// The tensors are written as one scalar formula of the key, whose inputs are the same for a whole
// row. A constant qualifies if each of its rows counts upwards or has at most three runs. If the
// formula only compares the key, plus or minus such inputs, each comparison names a key at which
// the result may change.
//
// Weak point: a position that overflows its integer type in the middle of a row is not noticed.
#include "compiler/Transforms/Fuse/KeySamples.h"

#include "compiler/Analysis/Masks.h"
#include "compiler/Analysis/Matchers.h"
#include "compiler/Weights/Evaluator.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace modelc {
namespace {

/// More would make the kernel long, or take long to look through.
constexpr size_t kMaxNodes = 64, kMaxChanges = 6;
constexpr int64_t kMaxElements = 1 << 24;

/// For each row of a constant, the first element, and then the position and the element of up to
/// two changes.
struct RunTable {
  static constexpr int64_t kWords = 5;
  std::vector<int32_t> words;
  bool hasFewRuns = true, countsUp = true;
  int64_t mostChanges = 0;
};

RunTable findRuns(graph::ConstantOp constant, const WeightStore &store) {
  RunTable table;
  auto length = static_cast<int32_t>(getShape(constant.getType()).back().getMax());
  int64_t count = 0, previous = 0, changes = 0;
  int64_t mask = getElementType(constant.getResult()).isInteger(8) ? UINT8_MAX : -1;
  visitElements(graph::getYielded(*constant.getBody()), store, [&](const Column &block) {
    for (int64_t element : block) {
      element &= mask;
      auto position = static_cast<int32_t>(count++ % length), word = static_cast<int32_t>(element);
      if (word != element)
        table.hasFewRuns = table.countsUp = false;
      if (position == 0) {
        llvm::append_values(table.words, word, length, word, length, word);
        changes = 0;
      } else if (element != previous && ++changes <= RunTable::kWords / 2) {
        auto change = table.words.end() - RunTable::kWords + 2 * changes;
        change[-1] = position;
        change[0] = word;
        table.mostChanges = std::max(table.mostChanges, changes);
      }
      table.hasFewRuns = table.hasFewRuns && changes <= RunTable::kWords / 2;
      table.countsUp = table.countsUp && (position == 0 || previous == word - int64_t{1});
      previous = element;
    }
  });
  return table;
}

/// How much an integer op's result grows from one key to the next, from its operands' slopes.
std::optional<int64_t> findSlope(Operation *op, int64_t lhs, int64_t rhs) {
  if (isa<arith::AddIOp, arith::ExtSIOp>(op))
    return lhs + rhs;
  if (isa<arith::SubIOp>(op))
    return lhs - rhs;
  if (!isa<arith::MulIOp>(op))
    return std::nullopt;
  std::optional<int64_t> factor = getConstantIntValue(op->getOperand(lhs != 0 ? 1 : 0));
  return factor == 1 || factor == -1 ? std::optional((lhs + rhs) * *factor) : std::nullopt;
}

/// The keys next to which `results` may change. The ops after `key` compute them for a key of zero.
std::optional<SmallVector<ScalarValue>> findChanges(const ScalarValue &key,
                                                    ArrayRef<ScalarValue> results) {
  DenseMap<Value, int64_t> slopes = {{key, 1}};
  DenseSet<Value> stepped;
  SmallVector<std::pair<Value, Value>> differences;
  for (Operation *op = Value(key).getDefiningOp()->getNextNode(); op; op = op->getNextNode()) {
    bool takesSteps = llvm::any_of(op->getOperands(), [&](Value v) { return stepped.contains(v); });
    if (llvm::none_of(op->getOperands(), [&](Value v) { return slopes.contains(v); })) {
      if (takesSteps)
        stepped.insert_range(op->getResults());
      continue;
    }
    if (takesSteps)
      return std::nullopt;
    Value first = op->getOperand(0),
          second = op->getNumOperands() > 1 ? op->getOperand(1) : Value();
    int64_t lhs = slopes.lookup(first), rhs = second ? slopes.lookup(second) : 0;
    auto comparison = dyn_cast<arith::CmpIOp>(op);
    // The unsigned predicates, which come last, also change at zero.
    if (comparison && comparison.getPredicate() < arith::CmpIPredicate::ult &&
        std::abs(lhs - rhs) == 1) {
      differences.push_back(lhs > rhs ? std::pair(second, first) : std::pair(first, second));
      stepped.insert(comparison);
    } else if (std::optional<int64_t> slope = findSlope(op, lhs, rhs)) {
      slopes[op->getResult(0)] = *slope;
    } else {
      return std::nullopt;
    }
  }
  if (differences.size() > kMaxChanges ||
      llvm::any_of(results, [&](Value result) { return slopes.contains(result); }))
    return std::nullopt;
  SmallVector<ScalarValue> changes;
  for (auto [larger, smaller] : differences) {
    // A change beyond 32 bits lies outside the row, so any key may stand for it.
    ScalarValue change =
        ScalarValue(key.getBuilder(), larger) - ScalarValue(key.getBuilder(), smaller);
    changes.push_back(change.getType() == key.getType()
                          ? change
                          : change.convert<arith::TruncIOp>(key.getType()));
  }
  return changes;
}

class Sampler {
public:
  Sampler(OpBuilder &builder, Value tensor, WeightStore *store)
      : builder(builder), location(tensor.getLoc()), store(store), word(builder.getI32Type()),
        rows(getShape(tensor)), whole(indicesOf(rows)), keys(std::exchange(rows.back(), 1)) {}

  Value run(ValueRange tensors, SampleCombiner combine) {
    auto roots = llvm::map_to_vector(tensors, [&](Value tensor) { return add(tensor, whole); });
    size_t count = addIndex(keys);
    if (isLost)
      return {};
    Value words = graph::createElementwise(
        builder, location, rows, word, inputs, [&](OpBuilder &nested, ValueRange x) -> Value {
          auto sampleAt = [&](const ScalarValue &key) {
            State state = {key, x};
            for (const Node &node : nodes)
              state.values.emplace_back(nested, node.compute(state));
            return KeySample{key, llvm::map_to_vector<2>(
                                      roots, [&](size_t root) { return state.values[root]; })};
          };
          ScalarValue last = ScalarValue(nested, x[count]) - 1, zero = last.constant(0);
          SmallVector<KeySample> samples = {sampleAt(zero)};
          auto changes = findChanges(zero, samples[0].elements);
          isLost = !changes;
          if (!changes)
            return zero;
          auto addSample = [&](const ScalarValue &key) {
            samples.push_back(
                sampleAt(key.apply<arith::MinSIOp>(last).apply<arith::MaxSIOp>(zero)));
          };
          addSample(last);
          for (const ScalarValue &change : *changes)
            for (int side : {-1, 0, 1})
              addSample(change + side);
          return combine(samples);
        });
    return isLost ? Value() : words;
  }

private:
  struct State {
    ScalarValue key;
    ValueRange inputs;
    /// Of the nodes so far.
    SmallVector<ScalarValue> values;

    ScalarValue input(size_t number) const { return {key.getBuilder(), inputs[number]}; }
  };
  using Compute = std::function<Value(const State &)>;
  /// A tensor's element, after the nodes that it needs.
  struct Node {
    Value tensor;
    Indices indices;
    Compute compute;
  };

  bool usesKey(const Size &index) const {
    return index.usesIndex(static_cast<int>(rows.size()) - 1);
  }
  bool usesKey(ArrayRef<Size> indices) const {
    return llvm::any_of(indices, [&](const Size &index) { return usesKey(index); });
  }

  size_t addInput(Value tensor, const Indices &indices) {
    inputs.push_back(graph::ViewOp::create(builder, location, tensor, rows, indices));
    return inputs.size() - 1;
  }

  size_t addIndex(const Size &formula) {
    inputs.push_back(
        graph::IndexOp::create(builder, location, getTensorType(rows, word),
                               base::IndexMapAttr::get(builder.getContext(), rows, {formula})));
    return inputs.size() - 1;
  }

  /// The number of its node.
  size_t add(Value tensor, const Indices &indices) {
    graph::ViewInterface view = getPlainView(tensor);
    if (view && usesKey(indices) && graph::getNesting(indices) <= graph::kMaxNesting / 2)
      return add(view.getSource(), view.mapIndices(indices));
    for (auto [number, node] : llvm::enumerate(nodes))
      if (node.tensor == tensor && node.indices == indices)
        return number;
    Compute compute = isLost || ++visits > kMaxNodes ? nullptr : describe(tensor, indices);
    isLost = isLost || !compute;
    nodes.push_back({tensor, indices, compute});
    return nodes.size() - 1;
  }

  Compute describe(Value tensor, const Indices &indices) {
    if (getLoadedType(getElementType(tensor)) != getElementType(tensor))
      return nullptr;
    if (auto splat = tensor.getDefiningOp<graph::SplatOp>())
      return [value = splat.getValue()](const State &state) -> Value {
        return state.key.create<arith::ConstantOp>(value);
      };
    if (!usesKey(indices))
      return
          [number = addInput(tensor, indices)](const State &state) { return state.inputs[number]; };
    if (auto index = tensor.getDefiningOp<graph::IndexOp>())
      return describeIndex(index.getMap().apply(indices)[0]);
    if (auto constant = tensor.getDefiningOp<graph::ConstantOp>())
      return describeConstant(constant, indices, getElementType(tensor));
    auto generic = tensor.getDefiningOp<linalg::GenericOp>();
    if (!graph::isElementwise(generic))
      return nullptr;
    // Bools are stored as bytes.
    if (matchElementwise<arith::ExtUIOp>(tensor))
      if (auto constant = generic.getInputs()[0].getDefiningOp<graph::ConstantOp>();
          constant && getElementType(constant.getResult()).isInteger(8))
        return describeConstant(constant, indices, getElementType(tensor));
    auto operands =
        llvm::map_to_vector(generic.getInputs(), [&](Value input) { return add(input, indices); });
    return [generic, operands](const State &state) {
      auto values =
          llvm::map_to_vector(operands, [&](size_t node) -> Value { return state.values[node]; });
      return graph::inlineBody(state.key.getBuilder(), generic, values)[0];
    };
  }

  Compute describeIndex(const Size &formula) {
    for (int slope : {1, -1})
      if (Size rest = formula - whole.back() * slope; !usesKey(rest))
        return [slope, number = addIndex(rest)](const State &state) -> Value {
          return slope > 0 ? state.input(number) + state.key : state.input(number) - state.key;
        };
    return nullptr;
  }

  /// `element` is its own type, or one that its bytes are widened to.
  Compute describeConstant(graph::ConstantOp constant, Indices indices, Type element) {
    Shape shape = getShape(constant.getType());
    int64_t count = countElements(shape).getMax();
    Compute position = describeIndex(indices.back());
    if (!store || !position || usesKey(ArrayRef(indices).drop_back()) || element.isF64() ||
        count == 0 || count > kMaxElements)
      return nullptr;
    RunTable table = findRuns(constant, *store);
    bool countsUp = table.countsUp && element.isInteger() && !element.isInteger(1);
    if (!countsUp && !table.hasFewRuns)
      return nullptr;

    shape.back() = RunTable::kWords;
    auto runs = graph::ConstantOp::create(builder, location, getTensorType(shape, word));
    OpBuilder inner(builder.getContext());
    inner.createBlock(&runs.getRecipe());
    Value words = graph::WeightOp::create(inner, location, runs.getType(), store->add(table.words));
    graph::YieldOp::create(inner, location, words);
    int64_t changes = countsUp ? 0 : table.mostChanges;
    size_t first = inputs.size();
    for (int64_t column = 0; column <= 2 * changes; ++column) {
      indices.back() = column;
      addInput(runs, indices);
    }
    return [=](const State &state) -> Value {
      ScalarValue value = state.input(first), at(value.getBuilder(), position(state));
      for (int64_t change = 1; change <= changes; ++change)
        value = select(at < state.input(first + 2 * change - 1), value,
                       state.input(first + 2 * change));
      value = countsUp ? value + at : value;
      return element.isF32()         ? value.bitcast()
             : element.isInteger(1)  ? !(value == 0)
             : element.isInteger(64) ? value.convert<arith::ExtSIOp>(element)
                                     : value;
    };
  }

  OpBuilder &builder;
  Location location;
  WeightStore *store;
  Type word;
  /// The tensors' shape with one key, their own indices, and their keys.
  Shape rows;
  Indices whole;
  Size keys;
  SmallVector<Value> inputs;
  std::vector<Node> nodes;
  size_t visits = 0;
  bool isLost = false;
};

} // namespace

Value combineKeySamples(OpBuilder &builder, ValueRange tensors, WeightStore *store,
                        SampleCombiner combine) {
  return Sampler(builder, tensors[0], store).run(tensors, combine);
}

} // namespace modelc
