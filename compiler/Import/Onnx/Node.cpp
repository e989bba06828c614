#include "compiler/Import/Onnx/Node.h"

#include "compiler/Builder/Core/Limits.h"
#include "compiler/Builder/Ops/Indexing.h"
#include "compiler/Builder/Sizes/ComputedSizes.h"
#include "compiler/Import/Onnx/GraphImporter.h"
#include "compiler/Import/Onnx/Operators.h"
#include "compiler/Import/Onnx/SparseTensors.h"
#include "compiler/Import/Onnx/StandardFunctions.h"

#include "ShellWord.h"
#include "llvm/ADT/StringExtras.h"

namespace modelc::onnx_import {

using onnx::AttributeProto;

Node::Node(GraphImporter &importer, const onnx::NodeProto &proto, int64_t opset,
           std::vector<Tensor> inputs, Attributes attributes)
    : builder(importer.getBuilder()), opset(opset), importer(importer), proto(proto),
      inputs(std::move(inputs)), attributes(std::move(attributes)) {}

Tensor Node::operator[](size_t input) const {
  if (!hasInput(input))
    refuse("input {0} is missing", input);
  return inputs[input];
}

std::vector<Tensor> Node::getInputs() const {
  for (size_t input = 0; input < std::max<size_t>(inputs.size(), 1); ++input)
    (void)(*this)[input];
  return inputs;
}

size_t Node::countOutputs() const { return proto.output_size(); }

bool Node::wantsOutput(size_t output) const {
  return output < countOutputs() && !proto.output(static_cast<int>(output)).empty();
}

std::vector<Scalar> Node::getKnown(size_t input) const {
  std::optional<std::vector<Scalar>> known = (*this)[input].getKnown();
  if (known)
    return *known;
  std::string remedies;
  for (const std::string &name : importer.getOrigins().findInputs(inputs[input]))
    remedies += "\n  note: it comes from an input of the model, which --const " +
                format::toShellWord(name) + "=FILE.npy would fix";
  refuse("input {0} ('{1}') decides a shape, so it must be known at compile time{2}", input,
         proto.input(static_cast<int>(input)), remedies);
}

Shape Node::getSizes(size_t input) const {
  if (isFloat((*this)[input].getType()))
    refuse("input {0} is {1}, but integers are needed", input, getName((*this)[input].getType()));
  return computeSizes((*this)[input], "size");
}

Shape Node::getShape(size_t input) const { return requireExtents(builder, getSizes(input)); }

std::vector<int64_t> Node::getIntegers(size_t input) const {
  std::vector<int64_t> integers;
  (void)getKnown(input);
  for (const Size &size : getSizes(input)) {
    if (!size.isConstant())
      refuse("input {0} must be constant, but has the value {1}\n  note: fix that size with --dim",
             input, size.str());
    integers.push_back(size.getConstantTerm());
  }
  return integers;
}

std::vector<double> Node::getNumbers(size_t input) const {
  if (!isFloat((*this)[input].getType())) {
    std::vector<int64_t> integers = getIntegers(input);
    return {integers.begin(), integers.end()};
  }
  std::vector<double> numbers;
  for (const Scalar &scalar : getKnown(input))
    numbers.push_back(std::get<double>(scalar));
  return numbers;
}

Shape Node::getTruncated(size_t input) const {
  if (!isFloat((*this)[input].getType()))
    return getSizes(input);
  if (!(*this)[input].getKnown())
    return computeSizes(castTo((*this)[input], ElementType::Int64), "size");
  Shape sizes;
  for (double number : getNumbers(input)) {
    if (!(std::abs(number) <= INT32_MAX))
      refuse("input {0} has the value {1}, which is out of range", input, number);
    sizes.emplace_back(static_cast<int64_t>(number));
  }
  return sizes;
}

std::optional<std::vector<Fraction>> Node::getFractions(size_t input) const {
  return importer.getFloatSizes().getFractions((*this)[input]);
}

const AttributeProto *Node::find(std::string_view name, int type, bool required) {
  read.emplace(name);
  auto found = attributes.find(name);
  if (found == attributes.end() && required)
    refuse("attribute '{0}' is missing", name);
  if (found == attributes.end())
    return nullptr;
  // Very old files leave the type out.
  if (int actual = found->second->type(); actual != type && actual != AttributeProto::UNDEFINED)
    refuse("attribute '{0}' has the type {1}, not {2}", name,
           AttributeProto::AttributeType_Name(actual), AttributeProto::AttributeType_Name(type));
  return found->second;
}

int64_t Node::getInt(std::string_view name, std::optional<int64_t> fallback) {
  const AttributeProto *attribute = find(name, AttributeProto::INT, !fallback);
  return attribute ? attribute->i() : *fallback;
}

double Node::getFloat(std::string_view name, std::optional<double> fallback) {
  const AttributeProto *attribute = find(name, AttributeProto::FLOAT, !fallback);
  // The standard's defaults are float32 too, which shows when the operands are float64.
  return attribute ? attribute->f() : static_cast<float>(*fallback);
}

std::string Node::getString(std::string_view name, std::optional<std::string> fallback) {
  const AttributeProto *attribute = find(name, AttributeProto::STRING, !fallback);
  return attribute ? attribute->s() : *fallback;
}

std::vector<int64_t> Node::getInts(std::string_view name,
                                   std::optional<std::vector<int64_t>> fallback) {
  const AttributeProto *attribute = find(name, AttributeProto::INTS, !fallback);
  return attribute ? std::vector(attribute->ints().begin(), attribute->ints().end()) : *fallback;
}

std::vector<double> Node::getFloats(std::string_view name,
                                    std::optional<std::vector<double>> fallback) {
  const AttributeProto *attribute = find(name, AttributeProto::FLOATS, !fallback);
  if (!attribute)
    return *fallback;
  return {attribute->floats().begin(), attribute->floats().end()};
}

std::vector<std::string> Node::getStrings(std::string_view name) {
  const AttributeProto *attribute = find(name, AttributeProto::STRINGS, true);
  return {attribute->strings().begin(), attribute->strings().end()};
}

Tensor Node::getTensor(std::string_view name) {
  return importer.getFile().readTensor(builder, getTensorProto(name));
}

const onnx::TensorProto &Node::getTensorProto(std::string_view name) {
  return find(name, AttributeProto::TENSOR, true)->t();
}

Tensor Node::getSparseTensor(std::string_view name) {
  return readSparseTensor(builder, importer.getFile(),
                          find(name, AttributeProto::SPARSE_TENSOR, true)->sparse_tensor());
}

ElementType Node::getElementType(std::string_view name) { return convertElementType(getInt(name)); }

std::string Node::getChoice(std::string_view name, const std::vector<std::string> &choices) {
  std::string choice = getString(name, choices[0]);
  if (!llvm::is_contained(choices, choice))
    refuse("{0} '{1}' is not supported\n  note: the supported values are {2}", name, choice,
           llvm::join(choices, ", "));
  return choice;
}

std::vector<int64_t> Node::getIntsOrInput(std::string_view name, size_t input) {
  return hasInput(input) ? getIntegers(input) : getInts(name, std::vector<int64_t>());
}

std::vector<Tensor> Node::buildGraph(std::string_view name, const std::vector<Tensor> &arguments) {
  return importer.importSubgraph(find(name, AttributeProto::GRAPH, true)->g(), arguments);
}

Tensor Node::buildAs(const std::string &name, std::vector<Tensor> operands) {
  Node other(importer, proto, getNewestOpset(), std::move(operands), attributes);
  Tensor result = findOperator("", name, other.opset)->build(other).front();
  read.merge(other.read);
  return result;
}

void Node::ignore(std::initializer_list<std::string_view> names) {
  for (std::string_view name : names)
    read.emplace(name);
}

void Node::refuseUnreadAttributes() const {
  for (const auto &[name, attribute] : attributes)
    // Names that start with two underscores are reserved for tools' own notes.
    if (!read.contains(name) && !name.starts_with("__"))
      refuse("attribute '{0}' is not supported", name);
}

} // namespace modelc::onnx_import
