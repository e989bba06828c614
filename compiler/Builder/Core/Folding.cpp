// Applies a scalar body to tensors: at once where the elements are known, else as a generic.
#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Core/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace modelc {
namespace {

/// Runs the body through MLIR's own folders, so constants and kernels share one definition.
TypedAttr foldBody(GraphState &graph, graph::ScalarBody body, ArrayRef<TypedAttr> operands) {
  Block scratch;
  OpBuilder ops(graph.ops.getContext());
  ops.setInsertionPointToEnd(&scratch);
  DenseMap<Value, Attribute> constants;
  for (TypedAttr operand : operands)
    constants[scratch.addArgument(operand.getType(), graph.location)] = operand;
  Value result = body(ops, scratch.getArguments());
  for (Operation &op : scratch) {
    SmallVector<OpFoldResult> folded;
    auto inputs = llvm::map_to_vector(op.getOperands(), [&](Value v) { return constants[v]; });
    if (failed(op.fold(inputs, folded)) || folded.size() != 1)
      return {};
    Attribute value = isa<Value>(folded[0]) ? constants.lookup(cast<Value>(folded[0]))
                                            : cast<Attribute>(folded[0]);
    if (!isa_and_present<IntegerAttr, FloatAttr>(value))
      return {};
    constants[op.getResult(0)] = value;
  }
  return cast<TypedAttr>(constants[result]);
}

Scalar toScalar(ElementType type, TypedAttr value) {
  if (auto number = dyn_cast<FloatAttr>(value))
    return number.getValueAsDouble();
  APInt bits = cast<IntegerAttr>(value).getValue();
  return Size(isSignedInteger(type) ? bits.getSExtValue()
                                    : static_cast<int64_t>(bits.getZExtValue()));
}

std::optional<Scalar> foldElement(ElementType type, const std::vector<Tensor> &operands,
                                  size_t element, graph::ScalarBody body,
                                  const SymbolicBody &symbolic) {
  GraphState &graph = operands[0].getBuilder().getGraph();
  SmallVector<TypedAttr> constants;
  std::vector<Size> sizes;
  for (const Tensor &operand : operands) {
    const std::vector<Scalar> &known = operand.getState().known;
    const Scalar &scalar = known[known.size() == 1 ? 0 : element];
    constants.push_back(toAttribute(graph, operand.getType(), scalar));
    if (const Size *size = std::get_if<Size>(&scalar))
      sizes.push_back(*size);
  }
  if (!llvm::is_contained(constants, TypedAttr())) {
    TypedAttr result = foldBody(graph, body, constants);
    return result ? std::optional(toScalar(type, result)) : std::nullopt;
  }
  if (!symbolic || isFloat(type) || sizes.size() != operands.size())
    return std::nullopt;
  // The device can compute what has grown too long as a formula.
  std::optional<Size> formula = symbolic(sizes);
  return formula && measureFormula(*formula) ? std::optional<Scalar>(*formula) : std::nullopt;
}

Tensor fold(ElementType type, const std::vector<Tensor> &operands, graph::ScalarBody body,
            const SymbolicBody &symbolic) {
  size_t count = 1;
  for (const Tensor &operand : operands) {
    if (operand.getState().known.empty())
      return {};
    count = std::max(count, operand.getState().known.size());
  }
  spendSteps(operands[0].getBuilder(), static_cast<int64_t>(count));
  std::vector<Scalar> elements;
  for (size_t i = 0; i < count; ++i) {
    std::optional<Scalar> element = foldElement(type, operands, i, body, symbolic);
    if (!element)
      return {};
    elements.push_back(std::move(*element));
  }
  return operands[0].getBuilder().known(type, operands[0].getShape(), std::move(elements));
}

} // namespace

Tensor applyElementwise(ElementType type, const std::vector<Tensor> &operands,
                        graph::ScalarBody body, const SymbolicBody &symbolic) {
  Builder &builder = operands[0].getBuilder();
  GraphState &graph = builder.getGraph();
  Shape shape;
  for (const Tensor &operand : operands)
    shape = broadcastShapes(builder, shape, operand.getShape());
  std::vector<Tensor> spread;
  for (const Tensor &operand : operands)
    spread.push_back(broadcastTo(operand, shape));
  if (Tensor folded = fold(type, spread, body, symbolic))
    return folded;

  // A number that is the same everywhere goes into the body, where it needs no load.
  SmallVector<TypedAttr> numbers;
  SmallVector<Value> inputs;
  for (const Tensor &operand : spread) {
    const std::vector<Scalar> &known = operand.getState().known;
    numbers.push_back(known.size() == 1 ? toAttribute(graph, operand.getType(), known[0])
                                        : TypedAttr());
    if (!numbers.back())
      inputs.push_back(materialize(operand));
  }
  auto withNumbers = [&](OpBuilder &ops, ValueRange arguments) {
    SmallVector<Value> values;
    auto next = arguments.begin();
    for (TypedAttr number : numbers)
      values.push_back(number ? arith::ConstantOp::create(ops, graph.location, number) : *next++);
    return body(ops, values);
  };
  Type element = getComputeType(graph, type);
  return wrap(
      builder, type,
      graph::createElementwise(graph.ops, graph.location, shape, element, inputs, withNumbers));
}

} // namespace modelc
