// Where data enters and leaves: inputs, constants and outputs keep their own bytes in memory.
#include "compiler/Builder/GraphState.h"
#include "compiler/Builder/Ops.h"
#include "compiler/Builder/Quantization.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace modelc {
namespace {

int getStorageWidth(ElementType type) { return std::max(getBitWidth(type), 8); }

Type getStorageType(OpBuilder &ops, ElementType type) {
  return type == ElementType::Float32 ? Type(ops.getF32Type())
                                      : ops.getIntegerType(getStorageWidth(type));
}

ElementType getBitsType(ElementType type) {
  return getBitWidth(type) == 64 ? ElementType::UInt64 : ElementType::UInt32;
}

DictionaryAttr describePort(OpBuilder &ops, const std::string &name, ElementType type,
                            const Shape &shape) {
  DictionaryAttr port = ops.getDictionaryAttr(
      {ops.getNamedAttr("name", ops.getStringAttr(name)),
       ops.getNamedAttr("type", ops.getStringAttr(getName(type))),
       ops.getNamedAttr("shape", base::ShapeAttr::get(ops.getContext(), shape))});
  return ops.getDictionaryAttr(ops.getNamedAttr(graph::kPortAttribute, port));
}

Tensor fromStorage(Builder &builder, ElementType type, Value stored) {
  GraphState &graph = builder.getGraph();
  if (type == ElementType::Float32)
    return wrap(builder, type, stored);
  if (getBitWidth(type) < 32)
    stored = graph::createElementwise(
        graph.ops, graph.location, getShape(stored), graph.ops.getI32Type(), stored,
        [&](OpBuilder &ops, ValueRange bits) {
          return arith::ExtUIOp::create(ops, graph.location, ops.getI32Type(), bits[0]);
        });
  return decode(wrap(builder, getBitsType(type), stored), type);
}

/// Not every device can store less than a word, so each thread assembles a whole one.
Tensor packIntoWords(const Tensor &bits, int width) {
  int64_t perWord = 32 / width;
  Tensor list = reshape(bits, {countElements(bits.getShape())});
  Shape shape = {ceilDiv(list.getExtent(0), perWord)};
  Tensor words;
  for (int64_t i = 0; i < perWord; ++i) {
    Tensor part = view(list, shape, {indicesOf(shape)[0] * perWord + i}, /*pad=*/0);
    words = i == 0 ? part : words | shiftLeft(part, like(part, static_cast<double>(i * width)));
  }
  return words;
}

} // namespace

Tensor Builder::addInput(const std::string &name, ElementType type, const Shape &shape) {
  checkLimits(shape);
  setNode(name, "input");
  graph.inputPorts.push_back(describePort(graph.ops, name, type, shape));
  Type stored = getTensorType(shape, getStorageType(graph.ops, type));
  return fromStorage(*this, type, graph.function.front().addArgument(stored, graph.location));
}

void Builder::addOutput(const std::string &name, const Tensor &value) {
  setNode(name, "output");
  ElementType type = value.getType();
  Tensor stored = type == ElementType::Float32 ? value : encode(value);
  if (getBitWidth(type) < 32)
    stored = packIntoWords(stored, getStorageWidth(type));
  graph.outputs.push_back(materialize(stored));
  graph.outputPorts.push_back(describePort(graph.ops, name, type, value.getShape()));
}

Tensor Builder::constant(ElementType type, const Shape &shape, Bytes bytes) {
  AtTopLevel top(graph);
  checkLimits(shape);
  size_t width = getBitWidth(type) / 8;
  Size count = countElements(shape), byteCount = ceilDiv(count * getBitWidth(type), 8);
  size_t expected = byteCount.getConstantTerm();
  if (bytes.data.size() != expected)
    refuse("a {0} tensor of shape {1} needs {2} bytes, but has {3}", getName(type), toString(shape),
           expected, bytes.data.size());
  if (width == 0) {
    Tensor packed = constant(ElementType::UInt8, {byteCount}, std::move(bytes));
    return decode(reshape(unpackBits(packed, getBitWidth(type), count), shape), type);
  }
  if (!countIfSmall(shape)) {
    Type stored = getTensorType(shape, getStorageType(graph.ops, type));
    int64_t key = graph.weights.add(std::move(bytes));
    return fromStorage(*this, type,
                       graph::WeightOp::create(graph.ops, graph.location, stored, key));
  }
  std::vector<Scalar> elements;
  for (size_t offset = 0; offset < expected; offset += width) {
    int64_t bits = 0;
    std::memcpy(&bits, bytes.data.data() + offset, width);
    if (type == ElementType::Float32)
      elements.emplace_back(double{std::bit_cast<float>(static_cast<int32_t>(bits))});
    else
      elements.emplace_back(Size(bits));
  }
  if (type == ElementType::Float32)
    return known(type, shape, std::move(elements));
  return decode(known(getBitsType(type), shape, std::move(elements)), type);
}

} // namespace modelc
