// Where data enters and leaves: inputs, constants and outputs keep their own bytes in memory.
#include "compiler/Builder/Interface/Ports.h"

#include "compiler/Builder/Core/Ops.h"
#include "compiler/Builder/Ops/Quantization.h"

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

Tensor loadBits(Builder &builder, ElementType type, Value stored) {
  GraphState &graph = builder.getGraph();
  if (getBitWidth(type) < 32)
    stored = graph::createElementwise(
        graph.ops, graph.location, getShape(stored), graph.ops.getI32Type(), stored,
        [&](OpBuilder &ops, ValueRange bits) {
          return arith::ExtUIOp::create(ops, graph.location, ops.getI32Type(), bits[0]);
        });
  return wrap(builder, type == ElementType::Float32 ? type : getBitsType(type), stored);
}

/// By an op that says so, which lets the bundle keep them as they are.
Tensor widenHalves(Builder &builder, const Shape &shape, Bytes bytes) {
  GraphState &graph = builder.getGraph();
  Type wide = graph.ops.getF32Type();
  Value halves = graph::WeightOp::create(graph.ops, graph.location,
                                         getTensorType(shape, graph.ops.getF16Type()),
                                         graph.weights.add(std::move(bytes)));
  return wrap(builder, ElementType::Float16,
              graph::createElementwise(graph.ops, graph.location, shape, wide, halves,
                                       [&](OpBuilder &ops, ValueRange values) {
                                         return arith::ExtFOp::create(ops, graph.location, wide,
                                                                      values[0]);
                                       }));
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

NamedAttrList describePort(OpBuilder &ops, const std::string &name, ElementType type,
                           const Shape &shape) {
  NamedAttrList port;
  port.set("name", ops.getStringAttr(name));
  port.set("type", ops.getStringAttr(getName(type)));
  port.set("shape", base::ShapeAttr::get(ops.getContext(), shape));
  return port;
}

Tensor toBits(const Tensor &x) { return x.getType() == ElementType::Float32 ? x : encode(x); }

Tensor fromBits(const Tensor &bits, ElementType type) {
  return type == ElementType::Float32 ? bits : decode(bits, type);
}

Tensor addArgument(Builder &builder, ElementType type, const Shape &shape,
                   NamedAttribute description) {
  GraphState &graph = builder.getGraph();
  graph.inputPorts.push_back(graph.ops.getDictionaryAttr(description));
  Type stored = getTensorType(shape, getStorageType(graph.ops, type));
  return loadBits(builder, type, graph.function.front().addArgument(stored, graph.location));
}

void addResult(const Tensor &bits, ElementType type, NamedAttribute description) {
  GraphState &graph = bits.getBuilder().getGraph();
  graph.outputs.push_back(
      materialize(getBitWidth(type) < 32 ? packIntoWords(bits, getStorageWidth(type)) : bits));
  graph.outputPorts.push_back(graph.ops.getDictionaryAttr(description));
}

Tensor addInputBits(Builder &builder, const std::string &name, ElementType type,
                    const Shape &shape) {
  checkLimits(shape);
  builder.setNode(name, "input");
  OpBuilder &ops = builder.getGraph().ops;
  return addArgument(
      builder, type, shape,
      {graph::kPortAttribute, ops.getDictionaryAttr(describePort(ops, name, type, shape))});
}

Tensor Builder::addInput(const std::string &name, ElementType type, const Shape &shape) {
  return fromBits(addInputBits(*this, name, type, shape), type);
}

void Builder::addOutput(const std::string &name, const Tensor &value) {
  setNode(name, "output");
  NamedAttrList port = describePort(graph.ops, name, value.getType(), value.getShape());
  addResult(toBits(value), value.getType(),
            {graph::kPortAttribute, graph.ops.getDictionaryAttr(port)});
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
  // Zero points are often all equal, and then need no memory and no arithmetic.
  if (width == 1 && shape.size() == 1 && expected > 0 && llvm::all_equal(bytes.data))
    return decode(full(ElementType::UInt32, shape, static_cast<uint8_t>(bytes.data[0])), type);
  if (!countIfSmall(shape) && type == ElementType::Float16)
    return widenHalves(*this, shape, std::move(bytes));
  if (!countIfSmall(shape)) {
    Type stored = getTensorType(shape, getStorageType(graph.ops, type));
    int64_t key = graph.weights.add(std::move(bytes));
    Value weight = graph::WeightOp::create(graph.ops, graph.location, stored, key);
    return fromBits(loadBits(*this, type, weight), type);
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
