#include "compiler/Import/TFLite/Node.h"

#include "compiler/Builder/Core/Control.h"
#include "compiler/Import/TFLite/GraphImporter.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc::tflite {

Node::Node(GraphImporter &graph, const Operation &operation, std::vector<Tensor> inputs)
    : graph(graph), builder(graph.context.builder), operation(operation),
      inputs(std::move(inputs)) {}

const Tensor &Node::getRaw(size_t input) const {
  if (!has(input))
    refuse("input {0} is missing", input);
  return inputs[input];
}

const TensorInfo &Node::getInputInfo(size_t input) const {
  (void)getRaw(input);
  return graph.getInfo(operation.inputs()->Get(input));
}

const TensorInfo &Node::getOutputInfo(size_t output) const {
  if (output >= countOutputs())
    refuse("output {0} is missing", output);
  return graph.getInfo(operation.outputs()->Get(output));
}

Tensor Node::operator[](size_t input) const {
  const Quantization *quantization = getInputInfo(input).quantization();
  if (!quantization || quantization->details_type() == QuantizationDetails::NONE)
    return toReal(getRaw(input), getScales(input));
  const Blockwise *blocks = quantization->details_as_Blockwise();
  if (!blocks)
    refuse("input {0} has a kind of quantisation that is not supported", input);
  const Tensor &x = getRaw(input);
  auto spread = [&](int64_t tensor) {
    Tensor parameter = graph.lookUp(tensor);
    return spreadParameter(reshapeInferring(parameter, {x.getExtent(0), -1}), x, 1,
                           blocks->block_size());
  };
  return dequantize(x, spread(blocks->scales()),
                    blocks->zero_points() < 0 ? Tensor() : spread(blocks->zero_points()));
}

Tensor Node::getCodes(size_t input) const {
  Scales own = getScales(input), wanted = getOutputScales();
  if (!own || (own == wanted && own.scales.size() == 1))
    return getRaw(input);
  if (!wanted)
    return isFloat(getOutputType()) ? (*this)[input] : getRaw(input);
  // The axis of the output's scales need not be the input's.
  if (wanted.scales.size() > 1)
    return (*this)[input];
  return toCodes((*this)[input], wanted, getOutputType());
}

bool Node::takesBytes(std::initializer_list<size_t> which, std::optional<size_t> weights) const {
  auto fits = [](const TensorInfo &info, size_t mostScales) {
    size_t count = Scales(info).scales.size();
    return (info.type() == TensorType::INT8 || info.type() == TensorType::UINT8) && count > 0 &&
           count <= mostScales;
  };
  return fits(getOutputInfo(), 1) && (!weights || fits(getInputInfo(*weights), SIZE_MAX)) &&
         llvm::all_of(which, [&](size_t input) { return fits(getInputInfo(input), 1); });
}

Shape Node::getSizes(size_t input) const {
  const Tensor &x = getRaw(input);
  constexpr int64_t kMostSizes = 256;
  std::optional<int64_t> count = countElements(x.getShape()).asConstant();
  if (isFloat(x.getType()) || !count || *count > kMostSizes)
    refuse("input {0} is {1}{2}, but a short list of integers is needed", input,
           getName(x.getType()), toString(x.getShape()));
  Shape sizes;
  if (std::optional<std::vector<Scalar>> known = x.getKnown()) {
    for (const Scalar &scalar : *known)
      sizes.push_back(std::get<Size>(scalar));
    return sizes;
  }
  for (int64_t i = 0; i < *count; ++i) {
    std::string name = llvm::formatv("input{0}.{1}", input, i);
    sizes.push_back(readSize(slice(flatten(x), 0, i, 1), name, getUserBound(builder, name)));
  }
  return sizes;
}

Shape Node::getShape(size_t input) const { return requireExtents(builder, getSizes(input)); }

std::vector<int64_t> Node::getIntegers(size_t input) const {
  if (!getRaw(input).getKnown())
    refuse("input {0} must be known at compile time\n  note: --const fixes an input", input);
  std::vector<int64_t> integers;
  for (const Size &size : getSizes(input)) {
    if (!size.isConstant())
      refuse("input {0} must be constant, but has the value {1}\n  note: fix that size with --dim",
             input, size.str());
    integers.push_back(std::clamp<int64_t>(size.getConstantTerm(), INT32_MIN, INT32_MAX));
  }
  return integers;
}

int64_t Node::getInteger(size_t input) const {
  std::vector<int64_t> integers = getIntegers(input);
  if (integers.size() != 1)
    refuse("input {0} must be one integer, but has {1}", input, integers.size());
  return integers[0];
}

std::string_view Node::getCustomOptions() const {
  const flatbuffers::Vector<uint8_t> *bytes = operation.custom_options();
  if (!bytes)
    refuse("its options are missing");
  return {reinterpret_cast<const char *>(bytes->data()), bytes->size()};
}

const void *Node::getEmptyTable() {
  // A list of no fields, and then a table that points back to it.
  alignas(uint32_t) static constexpr uint8_t kBytes[] = {4, 0, 4, 0, 4, 0, 0, 0};
  return kBytes + 4;
}

Tensor activate(const Tensor &x, Activation activation) {
  switch (activation) {
  case Activation::NONE:
    return x;
  case Activation::RELU:
    return relu(x);
  case Activation::RELU_N1_TO_1:
    return clip(x, -1, 1);
  case Activation::RELU6:
    return clip(x, 0, 6);
  case Activation::TANH:
    return tanh(x);
  default:
    refuse("the fused activation {0} is not supported", static_cast<int>(activation));
  }
}

} // namespace modelc::tflite
