// Tensors, constants and checks, and how a known tensor becomes IR.
#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Core/Ops.h"
#include "compiler/Builder/Sizes/LooseSizes.h"
#include "compiler/Support/HostSizes.h"
#include "compiler/Support/ShapeRefusal.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace modelc {
namespace {

Tensor makeKnown(Builder &builder, ElementType type, Shape shape, std::vector<Scalar> known) {
  int64_t steps = kStepsPerTensor;
  for (const Size &extent : shape)
    steps += checkFormula(extent);
  for (const Scalar &scalar : known)
    steps += std::holds_alternative<Size>(scalar) ? checkFormula(std::get<Size>(scalar)) : 1;
  spendSteps(builder, steps);
  return Tensor(std::make_shared<TensorState>(
      TensorState{&builder, type, std::move(shape), std::move(known), {}}));
}

TensorState &requireTensor(TensorState &state) {
  if (state.items)
    refuse("a sequence or an optional stands where a tensor is needed\n"
           "  note: they exist only at compile time, so they cannot be outputs or depend on data");
  return state;
}

Value createIndexOp(GraphState &graph, const Shape &shape, const Size &formula) {
  Interval bounds = formula.getBounds();
  if (bounds.min < INT32_MIN || bounds.max > INT32_MAX)
    refuse("the value {0} may not fit in 32 bits", formula.str());
  return graph::IndexOp::create(graph.ops, graph.location,
                                getTensorType(shape, graph.ops.getI32Type()),
                                base::IndexMapAttr::get(graph.ops.getContext(), shape, {formula}));
}

Value createSplat(Builder &builder, ElementType type, const Shape &shape, const Scalar &scalar) {
  GraphState &graph = builder.getGraph();
  if (TypedAttr value = toAttribute(graph, type, scalar))
    return graph::SplatOp::create(graph.ops, graph.location, getTensorType(shape, value.getType()),
                                  value);
  Value sizes = createIndexOp(graph, shape, std::get<Size>(scalar));
  return materialize(castTo(wrap(builder, ElementType::Int32, sizes), type));
}

/// Null if an element is symbolic.
Value createWeight(const TensorState &tensor) {
  GraphState &graph = tensor.builder->getGraph();
  // A bool is stored as a word.
  ElementType stored = tensor.type == ElementType::Bool ? ElementType::Int32 : tensor.type;
  Type element = getComputeType(graph, stored);
  std::string bytes;
  for (const Scalar &scalar : tensor.known) {
    TypedAttr value = toAttribute(graph, stored, scalar);
    if (!value)
      return {};
    APInt bits = isa<FloatAttr>(value) ? cast<FloatAttr>(value).getValue().bitcastToAPInt()
                                       : cast<IntegerAttr>(value).getValue();
    bytes.append(reinterpret_cast<const char *>(bits.getRawData()), bits.getBitWidth() / 8);
  }
  Value weight =
      graph::WeightOp::create(graph.ops, graph.location, getTensorType(tensor.shape, element),
                              graph.weights.add(Bytes::own(std::move(bytes))));
  return materialize(castTo(wrap(*tensor.builder, stored, weight), tensor.type));
}

} // namespace

GraphState::GraphState(ModuleOp module, WeightStore &weights)
    : ops(OpBuilder::atBlockEnd(module.getBody())), location(ops.getUnknownLoc()),
      function(func::FuncOp::create(ops, location, "main", ops.getFunctionType({}, {}))),
      weights(weights) {
  ops.setInsertionPointToStart(function.addEntryBlock());
}

void GraphState::finish() {
  if (!hostSizes.empty())
    function->setAttr(kHostSizesAttribute, ops.getArrayAttr(hostSizes));
  func::ReturnOp::create(ops, ops.getUnknownLoc(), outputs);
  function.setType(
      ops.getFunctionType(function.front().getArgumentTypes(), ValueRange(outputs).getTypes()));
  function.setAllArgAttrs(inputPorts);
  function.setAllResultAttrs(outputPorts);
}

AtTopLevel::AtTopLevel(GraphState &graph) : restore(graph.ops) {
  if (Operation *open = graph.function.front().findAncestorOpInBlock(
          *graph.ops.getInsertionBlock()->getParentOp()))
    graph.ops.setInsertionPoint(open);
}

Type getComputeType(const GraphState &graph, ElementType type) {
  MLIRContext *context = graph.ops.getContext();
  if (type == ElementType::Float64 && graph.hasFloat64)
    return Float64Type::get(context);
  if (isFloat(type))
    return Float32Type::get(context);
  return IntegerType::get(context, type == ElementType::Bool ? 1 : std::max(32, getBitWidth(type)));
}

TypedAttr toAttribute(const GraphState &graph, ElementType type, const Scalar &scalar) {
  Type compute = getComputeType(graph, type);
  if (isFloat(type))
    return FloatAttr::get(compute, std::get<double>(scalar));
  std::optional<int64_t> value = std::get<Size>(scalar).asConstant();
  if (!value)
    return {};
  return IntegerAttr::get(compute, APInt(64, *value).trunc(compute.getIntOrFloatBitWidth()));
}

std::optional<int64_t> countIfSmall(const Shape &shape) {
  std::optional<int64_t> count = countElements(shape).asConstant();
  return count && *count <= kMaxKnownElements ? count : std::nullopt;
}

Tensor wrap(Builder &builder, ElementType type, Value value) {
  Shape shape = getShape(value);
  if (llvm::is_contained(shape, Size(0)))
    return builder.full(type, shape, 0);
  Tensor tensor = makeKnown(builder, type, std::move(shape), {});
  tensor.getState().value = value;
  return tensor;
}

Value materialize(const Tensor &tensor) {
  TensorState &state = requireTensor(tensor.getState());
  if (state.value)
    return state.value;
  AtTopLevel top(state.builder->getGraph());
  if (state.known.size() == 1)
    return state.value = createSplat(*state.builder, state.type, state.shape, state.known[0]);
  if ((state.value = createWeight(state)))
    return state.value;
  GraphState &graph = state.builder->getGraph();
  SmallVector<Value> elements;
  for (const Scalar &scalar : state.known)
    elements.push_back(createSplat(*state.builder, state.type, {1}, scalar));
  Value list = graph::ConcatOp::create(
      graph.ops, graph.location,
      getTensorType({countElements(state.shape)}, getElementType(elements[0])), elements, 0);
  return state.value = graph.ops.createOrFold<graph::ReshapeOp>(graph.location, list, state.shape);
}

int64_t resolveAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    refuse("axis {0} is out of range for a tensor with {1} axes", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

ElementType Tensor::getType() const { return requireTensor(*state).type; }
const Shape &Tensor::getShape() const { return requireTensor(*state).shape; }
const std::vector<Tensor> *Tensor::asList() const {
  return state->items ? &*state->items : nullptr;
}
int64_t Tensor::resolveAxis(int64_t axis) const { return modelc::resolveAxis(axis, getRank()); }
Builder &Tensor::getBuilder() const { return *state->builder; }

std::optional<std::vector<Scalar>> Tensor::getKnown() const {
  std::optional<int64_t> count = countIfSmall(state->shape);
  if (!count || state->known.empty())
    return std::nullopt;
  return state->known.size() == 1 ? std::vector(*count, state->known[0]) : state->known;
}

void Builder::setNode(const std::string &name, const std::string &kind) {
  graph.location = getNodeLocation(graph.ops.getContext(), name, kind);
}

Tensor Builder::known(ElementType type, const Shape &shape, std::vector<Scalar> elements) {
  checkLimits(shape);
  if (elements.empty())
    return full(type, shape, 0);
  // Not for floats, where 0 and -0 compare equal.
  if (!isFloat(type) && llvm::all_equal(elements))
    elements.resize(1);
  return makeKnown(*this, type, shape, std::move(elements));
}

Tensor Builder::list(std::vector<Tensor> items) {
  spendOnBytes(*this, items.size() * sizeof(Tensor));
  if (llvm::any_of(items, [](const Tensor &item) { return item && item.asList(); }))
    refuse("a sequence may hold only tensors");
  return Tensor(
      std::make_shared<TensorState>(TensorState{.builder = this, .items = std::move(items)}));
}

Tensor Builder::sizes(const Shape &values) {
  return known(ElementType::Int64, {static_cast<int64_t>(values.size())},
               {values.begin(), values.end()});
}

Tensor Builder::full(ElementType type, const Shape &shape, double value) {
  if (getComputeType(graph, type).isF64())
    return known(type, shape, {value});
  if (isFloat(type))
    return known(type, shape, {double{static_cast<float>(value)}});
  int64_t integer = value >= 0x1p63   ? INT64_MAX
                    : value > -0x1p63 ? static_cast<int64_t>(value)
                                      : INT64_MIN;
  return known(type, shape, {Size(type == ElementType::Bool ? value != 0 : integer)});
}

Tensor Builder::fromIndices(ElementType type, const Shape &shape, const Size &formula) {
  checkLimits(shape);
  std::optional<int64_t> count = countIfSmall(shape);
  if (!count)
    return castTo(wrap(*this, ElementType::Int32, createIndexOp(graph, shape, formula)), type);
  std::vector<Scalar> elements;
  for (int64_t i = 0; i < *count; ++i)
    elements.emplace_back(formula.substituteIndices(delinearize(i, shape)));
  return castTo(known(ElementType::Int32, shape, std::move(elements)), type);
}

void Builder::require(const Size &slack, const std::string &message) {
  spendSteps(*this, checkFormula(slack));
  if (tieSizes(*this, slack))
    return;
  Interval bounds = slack.getBounds();
  if (bounds.max < 0 && slack.isConstant())
    throw ShapeRefusal(message);
  if (bounds.max < 0)
    refuse("{0}, at every size in range\n  note: --dim sets the range of a size", message);
  Size guarded = graph.reached == 1 ? slack : max(slack, -graph.reached);
  if (bounds.min < 0 && graph.checked.insert(guarded).second)
    graph::CheckOp::create(graph.ops, graph.location,
                           base::SizeAttr::get(graph.ops.getContext(), guarded),
                           graph.ops.getStringAttr(message));
}

void Builder::requireEqual(const Size &lhs, const Size &rhs, const std::string &message) {
  require(min(lhs - rhs, rhs - lhs), message);
}

void Builder::note(const std::string &message) {
  if (!llvm::is_contained(graph.notes, message))
    graph.notes.push_back(message);
}

} // namespace modelc
