// Mutations that keep a model nearly valid, so that most inputs reach the operators' handlers.
#include "compiler/Import/Onnx/Operators.h"
#include "test/fuzz/ProtoMutator.h"

#include "onnx/defs/schema.h"

namespace modelc::fuzz {
namespace {

using onnx::AttributeProto;
using onnx::TensorProto;

void collectGraphs(onnx::GraphProto &graph, std::vector<onnx::GraphProto *> &graphs) {
  graphs.push_back(&graph);
  for (onnx::NodeProto &node : *graph.mutable_node())
    for (AttributeProto &attribute : *node.mutable_attribute())
      if (attribute.has_g())
        collectGraphs(*attribute.mutable_g(), graphs);
}

onnx::GraphProto &pickGraph(onnx::ModelProto &model, Dice &dice) {
  std::vector<onnx::GraphProto *> graphs;
  collectGraphs(*model.mutable_graph(), graphs);
  return *dice.pick(graphs);
}

void importOpset(onnx::ModelProto &model, const std::string &domain, int64_t least) {
  for (onnx::OperatorSetIdProto &opset : *model.mutable_opset_import())
    if (opset.domain() == domain)
      return opset.set_version(std::max(opset.version(), least));
  onnx::OperatorSetIdProto &opset = *model.add_opset_import();
  opset.set_domain(domain);
  opset.set_version(least);
}

class GraphMutator {
public:
  GraphMutator(onnx::ModelProto &model, Dice &dice)
      : model(model), dice(dice), graph(pickGraph(model, dice)) {}

  void run() {
    if (graph.node().empty())
      return mutateField(model, dice);
    onnx::NodeProto &node = dice.pick(*graph.mutable_node());
    switch (dice.below(14)) {
    case 0:
      return changeOperator(node);
    case 1:
      pickInput(node) = dice.oneIn(6) ? "" : pickValue();
      return;
    case 2:
    case 3:
      pickInput(node) = addConstant();
      return;
    case 4:
    case 5:
      return setAttribute(node);
    case 6:
      return wrapInput(node);
    case 7:
      node.add_output(makeName());
      return graph.add_output()->set_name(*node.output().rbegin());
    case 8:
      return changeConstant();
    case 9:
    case 10:
    case 11:
      return changeInput();
    default:
      return mutateField(node, dice);
    }
  }

private:
  std::string makeName() { return "v" + std::to_string(dice.below(1 << 20)); }

  std::string pickValue() {
    std::vector<std::string> names = {""};
    for (const onnx::ValueInfoProto &input : graph.input())
      names.push_back(input.name());
    for (const TensorProto &initializer : graph.initializer())
      names.push_back(initializer.name());
    for (const onnx::NodeProto &node : graph.node())
      names.insert(names.end(), node.output().begin(), node.output().end());
    return dice.pick(names);
  }

  std::string &pickInput(onnx::NodeProto &node) {
    return node.input().empty() || dice.oneIn(5) ? *node.add_input()
                                                 : dice.pick(*node.mutable_input());
  }

  void changeOperator(onnx::NodeProto &node) {
    const onnx_import::Operator &op = dice.pick(onnx_import::getAllOperators());
    node.set_op_type(op.name);
    node.set_domain(op.domain);
    importOpset(model, op.domain, op.since);
    if (!dice.oneIn(4))
      node.clear_attribute();
  }

  /// Puts a node in front of an input. Shape brings in symbolic elements.
  void wrapInput(onnx::NodeProto &node) {
    static const std::string kUnary[] = {"Shape",     "Size",    "NonZero", "SequenceConstruct",
                                         "Transpose", "Flatten", "Neg",     "ConstantOfShape"};
    static const std::string kBinary[] = {"Add", "Sub",    "Mul",     "Div",     "Mod",
                                          "Max", "Expand", "Reshape", "CastLike"};
    std::string &input = pickInput(node);
    onnx::NodeProto &added = *graph.add_node();
    added.add_input(dice.oneIn(3) ? pickValue() : input);
    bool isUnary = dice.oneIn(2);
    if (!isUnary)
      added.add_input(dice.oneIn(2) ? pickValue() : addConstant());
    added.set_op_type(isUnary ? dice.pick(kUnary) : dice.pick(kBinary));
    added.add_output(input = makeName());
  }

  void fill(TensorProto &tensor) {
    int count = 1;
    for (int axes = dice.oneIn(2) ? 1 : dice.below(4); axes > 0; --axes) {
      tensor.add_dims(dice.below(5));
      count *= static_cast<int>(*tensor.dims().rbegin());
    }
    static constexpr int kTypes[] = {TensorProto::INT64,  TensorProto::INT64, TensorProto::FLOAT,
                                     TensorProto::FLOAT,  TensorProto::INT32, TensorProto::BOOL,
                                     TensorProto::DOUBLE, TensorProto::UINT8, TensorProto::FLOAT16};
    tensor.set_data_type(dice.pick(kTypes));
    for (int i = 0; i < count; ++i) {
      if (tensor.data_type() == TensorProto::INT64)
        tensor.add_int64_data(dice.integer(1));
      else if (tensor.data_type() == TensorProto::FLOAT)
        tensor.add_float_data(static_cast<float>(dice.real()));
      else if (tensor.data_type() == TensorProto::DOUBLE)
        tensor.add_double_data(dice.real());
      else
        tensor.add_int32_data(static_cast<int32_t>(dice.integer(1)));
    }
  }

  std::string addConstant() {
    TensorProto &tensor = *graph.add_initializer();
    tensor.set_name(makeName());
    fill(tensor);
    return tensor.name();
  }

  void changeConstant() {
    if (graph.initializer().empty())
      return;
    TensorProto &tensor = dice.pick(*graph.mutable_initializer());
    std::string &bytes = *tensor.mutable_raw_data();
    auto overwrite = [&](auto value) {
      std::memcpy(&bytes[dice.below(bytes.size() / sizeof(value)) * sizeof(value)], &value,
                  sizeof(value));
    };
    if (tensor.data_type() == TensorProto::INT64 && bytes.size() >= sizeof(int64_t))
      return overwrite(dice.integer(1));
    if (tensor.data_type() == TensorProto::FLOAT && bytes.size() >= sizeof(float))
      return overwrite(static_cast<float>(dice.real()));
    if (bytes.empty())
      tensor.clear_raw_data();
    mutateField(tensor, dice);
  }

  void changeInput() {
    auto &inputs = *model.mutable_graph()->mutable_input();
    if (inputs.empty())
      return;
    onnx::TypeProto::Tensor &type = *dice.pick(inputs).mutable_type()->mutable_tensor_type();
    auto &axes = *type.mutable_shape()->mutable_dim();
    int choice = dice.below(8);
    if (choice == 0)
      return type.set_elem_type(dice.below(TensorProto::DataType_ARRAYSIZE));
    if (choice == 1) {
      // Operands must mostly agree.
      int from = type.elem_type(), to = dice.below(TensorProto::DataType_ARRAYSIZE);
      for (onnx::ValueInfoProto &input : inputs)
        if (input.type().tensor_type().elem_type() == from)
          input.mutable_type()->mutable_tensor_type()->set_elem_type(to);
      return;
    }
    if (choice == 2 && !axes.empty())
      return axes.RemoveLast();
    auto &axis = choice == 3 || axes.empty() ? *axes.Add() : dice.pick(axes);
    if (dice.oneIn(3))
      axis.set_dim_param(dice.oneIn(2) ? "n" : "");
    else
      axis.set_dim_value(dice.integer(axis.dim_value()));
  }

  /// One of the attributes that the standard lists for the operator.
  void setAttribute(onnx::NodeProto &node) {
    const onnx::OpSchema *schema = onnx::OpSchemaRegistry::Schema(node.op_type(), node.domain());
    if (!schema || schema->attributes().empty())
      return mutateField(node, dice);
    const auto &[name, declared] = dice.pick(schema->attributes());
    auto &all = *node.mutable_attribute();
    auto old = std::ranges::find_if(all, [&](auto &given) { return given.name() == name; });
    if (old != all.end() && dice.oneIn(2))
      return mutateField(*old, dice);
    AttributeProto &attribute = old == all.end() ? *all.Add() : *old;
    attribute = declared.default_value;
    attribute.set_name(name);
    attribute.set_type(declared.type);
    if (declared.type == AttributeProto::INT)
      attribute.set_i(dice.integer(attribute.i()));
    if (declared.type == AttributeProto::FLOAT)
      attribute.set_f(static_cast<float>(dice.real()));
    if (declared.type == AttributeProto::TENSOR)
      fill(*attribute.mutable_t());
    for (int count = dice.below(5); count > 0; --count) {
      if (declared.type == AttributeProto::INTS)
        attribute.add_ints(dice.integer(1));
      if (declared.type == AttributeProto::FLOATS)
        attribute.add_floats(static_cast<float>(dice.real()));
    }
  }

  onnx::ModelProto &model;
  Dice &dice;
  onnx::GraphProto &graph;
};

/// Appends the second model's nodes, of which one reads an output of the first.
void chain(onnx::ModelProto &first, onnx::ModelProto second, Dice &dice) {
  onnx::GraphProto &head = *first.mutable_graph(), &tail = *second.mutable_graph();
  if (head.output().empty() || tail.input().empty())
    return;
  std::string joint = dice.pick(tail.input()).name(), source = dice.pick(head.output()).name();
  std::string suffix = "." + std::to_string(dice.below(1000));
  auto rename = [&](std::string &name) { name += name.empty() ? "" : suffix; };
  std::vector<onnx::GraphProto *> graphs;
  collectGraphs(tail, graphs);
  for (onnx::GraphProto *graph : graphs) {
    for (auto *values : {graph->mutable_input(), graph->mutable_output()})
      for (onnx::ValueInfoProto &value : *values)
        rename(*value.mutable_name());
    for (TensorProto &initializer : *graph->mutable_initializer())
      rename(*initializer.mutable_name());
    for (onnx::NodeProto &node : *graph->mutable_node()) {
      std::ranges::for_each(*node.mutable_input(), rename);
      std::ranges::for_each(*node.mutable_output(), rename);
      std::ranges::replace(*node.mutable_input(), joint + suffix, source);
    }
  }
  head.MergeFrom(tail);
  first.mutable_functions()->MergeFrom(second.functions());
  for (const onnx::OperatorSetIdProto &opset : second.opset_import())
    importOpset(first, opset.domain(), opset.version());
}

} // namespace
} // namespace modelc::fuzz

using namespace modelc::fuzz;

// NOLINTBEGIN(readability-identifier-naming): libFuzzer calls them by these names.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity,
                                          unsigned seed) {
  Dice dice(seed);
  onnx::ModelProto model;
  if (dice.oneIn(50) || !model.ParseFromArray(data, static_cast<int>(size)))
    return LLVMFuzzerMutate(data, size, capacity);
  if (dice.oneIn(5))
    mutateField(model, dice);
  else
    GraphMutator(model, dice).run();
  return store(model, data, size, capacity);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                            size_t otherSize, uint8_t *out, size_t capacity,
                                            unsigned seed) {
  Dice dice(seed);
  onnx::ModelProto first, second;
  // libFuzzer asks for this as often as for a mutation, but it mostly gives a mismatch.
  if (!dice.oneIn(8) || !first.ParseFromArray(data, static_cast<int>(size)) ||
      !second.ParseFromArray(other, static_cast<int>(otherSize)))
    return 0;
  chain(first, std::move(second), dice);
  return store(first, out, 0, capacity);
}
// NOLINTEND(readability-identifier-naming)
