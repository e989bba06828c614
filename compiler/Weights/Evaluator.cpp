// The recipe is first turned into a list of steps. Views vanish on the way: their maps are composed
// into one formula from the result's offset to each weight's offset. The steps then run on one
// block of offsets after another.
#include "compiler/Weights/Evaluator.h"

#include "dialects/Graph/Generics.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cstring>
#include <map>
#include <numeric>

using namespace mlir;

namespace modelc {
namespace {

constexpr int64_t kBlockElements = 2048;

int64_t divideDown(int64_t numerator, int64_t divisor) {
  return divisor == 0 ? 0 : llvm::divideFloorSigned(numerator, divisor);
}

template <typename Stored>
void readElements(std::string_view bytes, const Column &offsets, Column &result) {
  size_t count = bytes.size() / sizeof(Stored);
  for (size_t i = 0; i < result.size(); ++i) {
    // An offset outside the weight lies under a pad, which replaces the value.
    Stored value = 0;
    if (static_cast<size_t>(offsets[i]) < count)
      std::memcpy(&value, bytes.data() + offsets[i] * sizeof(Stored), sizeof(Stored));
    result[i] = int64_t{value};
  }
}

class Program {
public:
  Program(Value result, const WeightStore &store) : store(store) {
    Shape shape = getShape(result);
    resultSlot = addTensor(result, delinearize(Size::index(0, countElements(shape)), shape));
  }

  const Column &run(int64_t first, int64_t count) {
    start = first;
    for (auto [step, column] : llvm::zip(steps, columns)) {
      column.resize(count);
      step(column);
    }
    return columns[resultSlot];
  }

private:
  using Slot = size_t;

  Slot add(std::function<void(Column &)> step) {
    steps.push_back(std::move(step));
    columns.emplace_back();
    return steps.size() - 1;
  }

  template <typename Function>
  Slot addBinary(Slot lhs, Slot rhs, Function function) {
    return add([=, this](Column &result) {
      std::ranges::transform(columns[lhs], columns[rhs], result.begin(), function);
    });
  }

  Slot addAtom(const Atom &atom) {
    if (atom.isLeaf())
      return add([this](Column &result) { std::iota(result.begin(), result.end(), start); });
    Slot lhs = addSize(atom.lhs), rhs = addSize(atom.rhs);
    switch (atom.kind) {
    case Atom::Kind::FloorDiv:
      return addBinary(lhs, rhs, [](int64_t a, int64_t b) { return divideDown(a, b); });
    case Atom::Kind::Mod:
      return addBinary(lhs, rhs, [](int64_t a, int64_t b) { return a - b * divideDown(a, b); });
    case Atom::Kind::Min:
      return addBinary(lhs, rhs, [](int64_t a, int64_t b) { return std::min(a, b); });
    default:
      return addBinary(lhs, rhs, [](int64_t a, int64_t b) { return std::max(a, b); });
    }
  }

  Slot addSize(const Size &size) {
    if (auto found = sizeSlots.find(size); found != sizeSlots.end())
      return found->second;
    if (const Atom *atom = size.asAtom())
      return sizeSlots[size] = addAtom(*atom);
    Slot sum =
        add([value = size.getConstantTerm()](Column &out) { std::ranges::fill(out, value); });
    for (const Term &term : size.getTerms()) {
      Slot product = addSize(Size::fromAtom(term.factors[0]));
      for (const AtomRef &factor : llvm::drop_begin(term.factors))
        product = addBinary(product, addSize(Size::fromAtom(factor)), std::multiplies<>());
      sum = addBinary(sum, product,
                      [scale = term.coefficient](int64_t a, int64_t b) { return a + scale * b; });
    }
    return sizeSlots[size] = sum;
  }

  /// `inside` where 0 <= index < extent, else `outside`.
  Slot addChoice(const Size &index, const Size &extent, Slot inside, Slot outside) {
    if (isNonNegative(index) && isNonNegative(extent - 1 - index))
      return inside;
    return add([=, this, at = addSize(index), limit = extent.getConstantTerm()](Column &result) {
      for (size_t i = 0; i < result.size(); ++i)
        result[i] = columns[columns[at][i] >= 0 && columns[at][i] < limit ? inside : outside][i];
    });
  }

  Slot addWeight(graph::WeightOp weight, const Indices &indices) {
    Slot offsets = addSize(linearize(indices, getShape(weight.getType())));
    unsigned bits = weight.getType().getElementTypeBitWidth();
    auto *read = bits == 64   ? readElements<int64_t>
                 : bits == 32 ? readElements<int32_t>
                 : bits == 16 ? readElements<int16_t>
                              : readElements<int8_t>;
    return add([=, this, bytes = store.get(static_cast<int64_t>(weight.getKey()))](Column &result) {
      read(bytes, columns[offsets], result);
    });
  }

  Slot addView(graph::ViewInterface view, const Indices &indices) {
    Indices source = view.mapIndices(indices);
    Slot slot = addTensor(view.getSource(), source);
    if (TypedAttr pad = view.getPadValue())
      for (auto [index, extent] : llvm::zip(source, getShape(view.getSource())))
        slot = addChoice(index, extent, slot, addSize(toColumnValue(pad)));
    return slot;
  }

  Slot addConcat(graph::ConcatOp concat, Indices indices) {
    Slot slot = addSize(0);
    Size &position = indices[concat.getAxis()];
    for (Value input : concat.getInputs()) {
      Size extent = getShape(input)[concat.getAxis()];
      slot = addChoice(position, extent, addTensor(input, indices), slot);
      position = position - extent;
    }
    return slot;
  }

  Slot addElementwise(linalg::GenericOp generic, const Indices &indices) {
    DenseMap<Value, Slot> slots;
    for (auto [input, argument] : llvm::zip(generic.getInputs(), generic.getBody()->getArguments()))
      slots[argument] = addTensor(input, indices);
    for (Operation &op : generic.getBody()->without_terminator()) {
      auto operands = llvm::map_to_vector(op.getOperands(), [&](Value v) { return slots[v]; });
      slots[op.getResult(0)] = add([this, scalarOp = &op, operands](Column &result) {
        auto inputs = llvm::map_to_vector(
            operands, [&](Slot slot) -> const Column * { return &columns[slot]; });
        result = evaluateScalarOp(scalarOp, inputs, result.size());
      });
    }
    return slots[generic.getBody()->getTerminator()->getOperand(0)];
  }

  Slot addDequantize(graph::DequantizeOp op, const Indices &indices) {
    Slot codes = addTensor(op.getCodes(), indices), zero = addTensor(op.getZero(), indices);
    if (!op.getScale())
      return addBinary(codes, zero, std::minus<>());
    bool isReal = getElementType(op.getZero()).isF32();
    Slot centered = addBinary(codes, zero, [=](int64_t a, int64_t b) {
      return fromFloat(isReal ? static_cast<float>(a) - toFloat(b) : static_cast<float>(a - b));
    });
    return addBinary(centered, addTensor(op.getScale(), indices),
                     [](int64_t a, int64_t b) { return fromFloat(toFloat(a) * toFloat(b)); });
  }

  Slot addTensor(Value tensor, const Indices &indices) {
    for (const auto &[known, slot] : tensorSlots[tensor])
      if (known == indices)
        return slot;
    Slot slot = TypeSwitch<Operation *, Slot>(tensor.getDefiningOp())
                    .Case([&](graph::WeightOp op) { return addWeight(op, indices); })
                    .Case([&](graph::ViewInterface op) { return addView(op, indices); })
                    .Case([&](graph::ConcatOp op) { return addConcat(op, indices); })
                    .Case([&](graph::DequantizeOp op) { return addDequantize(op, indices); })
                    .Case([&](graph::SplatOp op) { return addSize(toColumnValue(op.getValue())); })
                    .Case([&](graph::IndexOp op) { return addSize(op.getMap().apply(indices)[0]); })
                    .Case([&](linalg::GenericOp op) { return addElementwise(op, indices); });
    tensorSlots[tensor].emplace_back(indices, slot);
    return slot;
  }

  const WeightStore &store;
  std::vector<std::function<void(Column &)>> steps;
  std::vector<Column> columns;
  std::map<Size, Slot, SizeOrder> sizeSlots;
  DenseMap<Value, std::vector<std::pair<Indices, Slot>>> tensorSlots;
  Slot resultSlot = 0;
  int64_t start = 0;
};

template <typename Stored>
void writeElements(const Column &values, std::string &bytes) {
  bytes.resize(values.size() * sizeof(Stored));
  for (size_t i = 0; i < values.size(); ++i) {
    auto value = static_cast<Stored>(values[i]);
    std::memcpy(&bytes[i * sizeof(Stored)], &value, sizeof(Stored));
  }
}

} // namespace

bool canEvaluate(Operation *op) {
  if (op->getNumResults() != 1 || !cast<ShapedType>(op->getResult(0).getType()).hasStaticShape())
    return false;
  if (graph::isElementwise(op))
    return llvm::all_of(cast<linalg::GenericOp>(op).getBody()->without_terminator(),
                        [](Operation &scalarOp) { return canEvaluateScalarOp(&scalarOp); });
  bool hasSymbol = false;
  if (auto map = op->getAttrOfType<base::IndexMapAttr>("map"))
    for (const Size &index : map.getResults())
      index.forEachLeaf([&](const Atom &leaf) { hasSymbol |= leaf.kind == Atom::Kind::Symbol; });
  return !hasSymbol && isa<graph::WeightOp, graph::ViewInterface, graph::ConcatOp, graph::SplatOp,
                           graph::IndexOp, graph::EmptyOp, graph::DequantizeOp>(op);
}

void visitElements(Value tensor, const WeightStore &store,
                   llvm::function_ref<void(const Column &)> visit) {
  Program program(tensor, store);
  int64_t count = cast<ShapedType>(tensor.getType()).getNumElements();
  for (int64_t first = 0; first < count; first += kBlockElements)
    visit(program.run(first, std::min(kBlockElements, count - first)));
}

void evaluateRecipe(Block &recipe, const WeightStore &store,
                    llvm::function_ref<void(std::string_view)> write) {
  Value result = graph::getYielded(recipe);
  if (auto weight = result.getDefiningOp<graph::WeightOp>()) {
    write(store.get(static_cast<int64_t>(weight.getKey())));
    return;
  }
  unsigned bits = getElementType(result).getIntOrFloatBitWidth();
  auto *encode = bits == 64   ? writeElements<int64_t>
                 : bits == 16 ? writeElements<int16_t>
                 : bits == 8  ? writeElements<int8_t>
                              : writeElements<int32_t>;
  std::string bytes;
  visitElements(result, store, [&](const Column &values) {
    encode(values, bytes);
    write(bytes);
  });
}

} // namespace modelc
