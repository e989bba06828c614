#include "compiler/Import/Onnx/Importer.h"

#include "compiler/Builder/Core/Limits.h"
#include "compiler/Builder/Interface/ModelPorts.h"
#include "compiler/Import/Onnx/GraphImporter.h"
#include "compiler/Import/Onnx/NodeOrder.h"
#include "compiler/Support/Suggestion.h"

#include "llvm/ADT/StringExtras.h"

namespace modelc {
namespace {

using namespace onnx_import;

DeclaredInput declare(const onnx::ValueInfoProto &input) {
  if (!input.type().has_tensor_type())
    refuse("it is not a tensor");
  const onnx::TypeProto::Tensor &type = input.type().tensor_type();
  DeclaredInput declared{input.name(), convertElementType(type.elem_type())};
  if (!type.has_shape())
    return declared;
  std::vector<DeclaredSize> &shape = declared.shape.emplace();
  for (const onnx::TensorShapeProto::Dimension &axis : type.shape().dim()) {
    if (axis.has_dim_value() && axis.dim_value() >= 0)
      shape.emplace_back(axis.dim_value());
    else
      shape.emplace_back(axis.dim_param() == "?" ? "" : axis.dim_param());
  }
  return declared;
}

std::vector<std::string> chooseOutputs(const onnx::GraphProto &graph,
                                       const std::vector<std::string> &keep) {
  std::vector<std::string> outputs;
  for (const onnx::ValueInfoProto &output : graph.output())
    outputs.push_back(output.name());
  std::vector<std::string> computed = outputs;
  for (const onnx::NodeProto &node : graph.node())
    llvm::append_range(computed, node.output());
  for (const std::string &name : keep)
    if (name.empty() || !llvm::is_contained(computed, name))
      refuse("--keep names '{0}', which no node computes\n  note: the outputs are '{1}'{2}", name,
             llvm::join(outputs, "', '"), suggestName(name, computed));
  return keep.empty() ? outputs : keep;
}

void dropUnneeded(std::vector<DeclaredInput> &inputs, const onnx::GraphProto &graph,
                  const std::vector<std::string> &outputs) {
  std::set<std::string_view> needed(outputs.begin(), outputs.end());
  for (const onnx::NodeProto *node : orderNodes(graph.node(), outputs))
    needed.merge(getNeededNames(*node));
  for (DeclaredInput &input : inputs)
    input.isKept = needed.contains(input.name);
}

/// Optimum merges a decoder for the first tokens and one for the later ones under an If. A state
/// could not tell its next length before the run, nor grow in place.
void splitIfMerged(const onnx::GraphProto &graph, const std::vector<DeclaredInput> &inputs,
                   const std::vector<std::string> &varyingStates, const InputOverrides &overrides) {
  for (const onnx::NodeProto &node : graph.node()) {
    if (node.op_type() != "If" || node.input_size() != 1 ||
        overrides.constants.contains(node.input(0)) ||
        llvm::none_of(node.output(),
                      [&](auto &output) { return llvm::is_contained(varyingStates, output); }))
      continue;
    auto input = std::ranges::find(inputs, node.input(0), &DeclaredInput::name);
    if (input != inputs.end() && input->type == ElementType::Bool)
      throw SplitEntry{input->name};
  }
}

} // namespace

OnnxGraph::OnnxGraph(const Bytes &bytes, const std::string &path)
    : file(std::make_shared<ModelFile>(bytes, path)), fileBytes(bytes.data.size()) {}

std::vector<DeclaredInput> OnnxGraph::declareInputs(const InputOverrides &overrides) const {
  const onnx::GraphProto &graph = file->getProto().graph();
  std::set<std::string_view> weights, seen;
  for (const onnx::TensorProto &initializer : graph.initializer())
    weights.insert(initializer.name());
  for (const onnx::SparseTensorProto &initializer : graph.sparse_initializer())
    weights.insert(initializer.values().name());
  std::vector<DeclaredInput> inputs;
  for (const onnx::ValueInfoProto &input : graph.input()) {
    try {
      if (!seen.insert(input.name()).second)
        refuse("it is declared twice");
      if (!weights.contains(input.name()) || overrides.constants.contains(input.name()))
        inputs.push_back(declare(input));
    } catch (const Refusal &refusal) {
      refuse("input '{0}': {1}", input.name(), refusal.what());
    }
  }
  return inputs;
}

std::vector<std::string> OnnxGraph::listOutputs() const {
  return chooseOutputs(file->getProto().graph(), {});
}

std::vector<Tensor> OnnxGraph::build(Builder &builder, const std::map<std::string, Tensor> &inputs,
                                     const std::vector<std::string> &names,
                                     const std::set<std::string> &constants) const {
  grantSteps(builder, fileBytes);
  GraphImporter::Context context{builder, *file};
  GraphImporter importer(context, readOpsets(file->getProto().opset_import()));
  for (const auto &[name, tensor] : inputs) {
    importer.define(name, tensor);
    if (!constants.contains(name))
      context.origins.addInput(name, tensor);
  }
  std::vector<Tensor> outputs = importer.importGraph(file->getProto().graph(), names);
  // A node in a function may fail at every call.
  std::set<std::string> noted;
  std::erase_if(context.problems, [&](auto &problem) { return !noted.insert(problem).second; });
  if (!context.problems.empty())
    throw Refusal(llvm::join(context.problems, "\n"));
  for (auto [name, tensor] : llvm::zip(names, outputs))
    if (tensor.asList())
      refuse("output '{0}': it is a sequence or an optional, and outputs must be tensors", name);
  return outputs;
}

std::set<std::string> importOnnx(Builder &builder, const Bytes &bytes, const std::string &path,
                                 const InputOverrides &overrides,
                                 const std::vector<std::string> &keep) {
  OnnxGraph model(bytes, path);
  const onnx::GraphProto &graph = model.getFile().getProto().graph();
  std::vector<std::string> names = chooseOutputs(graph, keep);
  if (names.empty())
    refuse("the model has no output");
  readOpsets(model.getFile().getProto().opset_import());
  std::vector<DeclaredInput> inputs = model.declareInputs(overrides);
  grantSteps(builder, inputs.size() * kStepsPerTensor);
  releaseFixedSizes(inputs, overrides);
  ModelPorts ports(builder, overrides, inputs, model.listOutputs());
  if (!overrides.condition)
    splitIfMerged(graph, inputs, ports.listVaryingStates(inputs), overrides);
  ports.includeStates(names);
  if (!keep.empty())
    dropUnneeded(inputs, graph, names);
  std::map<std::string, Tensor> fed;
  for (auto [input, tensor] : llvm::zip(inputs, ports.addInputs(inputs)))
    fed[input.name] = tensor;
  auto constants = llvm::make_first_range(overrides.constants);
  ports.addOutputs(names, model.build(builder, fed, names, {constants.begin(), constants.end()}));
  return model.getFile().listExternalFiles();
}

} // namespace modelc
