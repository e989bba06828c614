#include "compiler/Import/TFLite/Importer.h"

#include "compiler/Builder/Core/Limits.h"
#include "compiler/Builder/Interface/ModelPorts.h"
#include "compiler/Import/TFLite/States.h"

#include "llvm/ADT/StringExtras.h"

namespace modelc {
namespace {

using namespace tflite;

/// Tensors of a subgraph, by the names that the user sees.
struct Ports {
  std::vector<std::string> names;
  Numbers tensors;

  void add(const std::string &wanted, int64_t tensor) {
    // Nothing makes a converter name its tensors, or name them apart.
    std::string name = wanted.empty() ? "tensor_" + std::to_string(tensor) : wanted;
    for (auto [other, number] : llvm::zip(names, tensors))
      if (number == tensor && other == name)
        return;
    while (llvm::is_contained(names, name))
      name += "_" + std::to_string(tensor);
    names.push_back(name);
    tensors.push_back(tensor);
  }
};

const Signature *findSignature(Builder &builder, const Model &model, const std::string &key) {
  std::vector<std::string> keys;
  if (model.signatures())
    for (const Signature *signature : *model.signatures())
      if (keys.emplace_back(toText(signature->key())) == key && !key.empty())
        return signature;
  if (!key.empty())
    refuse("--signature names '{0}', which the model lacks\n  note: its signatures are {1}", key,
           listNames(keys));
  if (keys.size() > 1)
    builder.note("the model has the signatures " + listNames(keys) +
                 "; its main graph is compiled, and --signature picks another");
  return nullptr;
}

using SignaturePorts = flatbuffers::Vector<flatbuffers::Offset<SignaturePort>>;

Ports namePorts(const GraphImporter &graph, const Numbers &tensors, const SignaturePorts *aliases) {
  spendSteps(graph.context.builder, std::ssize(tensors) * std::ssize(tensors) / kStepsPerTensor);
  std::map<int64_t, std::string> named;
  if (aliases)
    for (const SignaturePort *alias : *aliases)
      named[alias->tensor()] = toText(alias->name());
  Ports ports;
  for (int64_t tensor : tensors)
    ports.add(named.contains(tensor) ? named[tensor] : toText(graph.getInfo(tensor).name()),
              tensor);
  return ports;
}

DeclaredInput declare(const std::string &name, const TensorInfo &info) {
  try {
    Numbers extents = toIntegers(info.shape()), signature = toIntegers(info.shape_signature());
    std::vector<DeclaredSize> shape;
    for (int64_t extent : signature.size() == extents.size() ? signature : extents)
      shape.push_back(extent < 0 ? DeclaredSize("") : extent);
    return {name, getElementType(info), shape};
  } catch (const Refusal &refusal) {
    refuse("input '{0}': {1}", name, refusal.what());
  }
}

Ports chooseOutputs(const GraphImporter &graph, const Ports &declared,
                    const std::vector<std::string> &keep) {
  std::map<std::string, int64_t> computed;
  if (graph.subgraph.operations() && !keep.empty())
    for (const Operation *operation : *graph.subgraph.operations())
      for (int64_t tensor : toIntegers(operation->outputs()))
        computed[toText(graph.getInfo(tensor).name())] = tensor;
  for (auto [name, tensor] : llvm::zip(declared.names, declared.tensors))
    computed[name] = tensor;
  Ports chosen;
  for (const std::string &name : keep.empty() ? declared.names : keep) {
    if (!computed.contains(name))
      refuse("--keep names '{0}', which no node computes\n  note: the outputs are {1}", name,
             listNames(declared.names));
    chosen.add(name, computed[name]);
  }
  return chosen;
}

void describeScales(ModelPorts &ports, const GraphImporter &graph, const Ports &named) {
  for (auto [name, tensor] : llvm::zip(named.names, named.tensors))
    if (Scales scales(graph.getInfo(tensor)); scales.scales.size() == 1)
      ports.setQuantization(name, scales.scales[0], scales.zeros[0]);
}

void importGraph(GraphImporter &graph, const Signature *signature, InputOverrides overrides,
                 const std::vector<std::string> &keep) {
  Ports inputs = namePorts(graph, toIntegers(graph.subgraph.inputs()),
                           signature ? signature->inputs() : nullptr);
  Ports declaredOutputs = namePorts(graph, toIntegers(graph.subgraph.outputs()),
                                    signature ? signature->outputs() : nullptr);
  std::vector<std::string> wanted = keep;
  std::vector<DeclaredInput> declared;
  for (auto [name, tensor] : llvm::zip(inputs.names, inputs.tensors))
    declared.push_back(declare(name, graph.getInfo(tensor)));
  releaseFixedSizes(declared, overrides);
  // ModelPorts refuses a pair that names nothing.
  SharedPorts lenient{.isAlone = false};
  if (!keep.empty())
    for (const State &state :
         matchStates(overrides.states, inputs.names, declaredOutputs.names, lenient))
      if (!state.output.empty())
        wanted.push_back(state.output);
  Ports outputs = chooseOutputs(graph, declaredOutputs, wanted);
  if (outputs.names.empty())
    refuse("the model has no output");

  std::set<std::string> taken(inputs.names.begin(), inputs.names.end());
  taken.insert(outputs.names.begin(), outputs.names.end());
  States states(graph, taken);
  std::set<int64_t> needed = graph.findNeeded(outputs.tensors, /*withEffects=*/true);
  for (auto [input, tensor] : llvm::zip(declared, inputs.tensors))
    input.isKept = keep.empty() || needed.contains(tensor);
  std::vector<std::string> names = outputs.names;
  states.declare(declared, names, overrides);
  ModelPorts ports(graph.context.builder, overrides, declared, names);
  std::vector<Tensor> fed = ports.addInputs(declared);
  for (auto [tensor, value] : llvm::zip(inputs.tensors, fed))
    if (value)
      graph.define(tensor, value);
  states.start(std::span(fed).subspan(inputs.tensors.size()));

  std::vector<Tensor> results = graph.build(outputs.tensors, /*withEffects=*/true);
  if (!graph.context.problems.empty())
    throw GraphImporter::AlreadyNoted();
  for (auto [name, result] : llvm::zip(names, results))
    if (!result || result.asList())
      refuse("output '{0}': it is not a tensor of real numbers", name);
  states.finish(results);
  ports.addOutputs(names, results);
  describeScales(ports, graph, inputs);
  describeScales(ports, graph, outputs);
}

} // namespace

bool looksLikeTFLite(std::string_view content) {
  return llvm::StringRef(content).substr(4, 4) == ModelIdentifier();
}

void importTFLite(Builder &builder, const Bytes &bytes, const std::string &key,
                  const InputOverrides &overrides, const std::vector<std::string> &keep) {
  ModelFile file(bytes);
  grantSteps(builder, bytes.data.size());
  const Signature *signature = findSignature(builder, file.getModel(), key);
  GraphImporter::Context context{builder, file};
  GraphImporter graph(context, signature ? signature->subgraph() : 0);
  try {
    importGraph(graph, signature, overrides, keep);
  } catch (const GraphImporter::AlreadyNoted &) {
    // A node in a subgraph may fail at every call.
    std::set<std::string> noted;
    std::erase_if(context.problems, [&](auto &problem) { return !noted.insert(problem).second; });
    throw Refusal(llvm::join(context.problems, "\n"));
  }
}

} // namespace modelc
