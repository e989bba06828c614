#include "compiler/Import/Onnx/GraphImporter.h"

#include "compiler/Builder/Core/Limits.h"
#include "compiler/Import/Onnx/NodeOrder.h"
#include "compiler/Import/Onnx/Operators.h"
#include "compiler/Import/Onnx/SparseTensors.h"
#include "compiler/Import/Onnx/StandardFunctions.h"
#include "compiler/Support/ShapeRefusal.h"

namespace modelc::onnx_import {
namespace {

// Far above any real model.
constexpr int kMaxDepth = 64;
constexpr int64_t kMaxNodes = 1'000'000;

/// Unwinds from a subgraph or function whose problems are already noted.
struct AlreadyNoted {};

std::string getDomain(const std::string &domain) { return domain == "ai.onnx" ? "" : domain; }

const onnx::FunctionProto *findLocalFunction(const onnx::ModelProto &model,
                                             const onnx::NodeProto &node) {
  for (const onnx::FunctionProto &function : model.functions())
    if (function.name() == node.op_type() && function.overload() == node.overload() &&
        getDomain(function.domain()) == getDomain(node.domain()))
      return &function;
  return nullptr;
}

[[noreturn]] void refuseOperator(const std::string &domain, const std::string &name) {
  for (const Operator &op : getAllOperators())
    if (op.domain == domain && op.name == name)
      refuse("the operator is supported from opset {0} on\n"
             "  note: onnx.version_converter can upgrade the model",
             op.since);
  if (std::optional<std::string_view> reason = findExclusion(domain, name))
    refuse("{0}\n  note: --keep can cut the model before this node", *reason);
  refuse("the operator is not supported\n"
         "  note: export the model without it, or define it in the model as a function");
}

std::vector<Tensor> requireAll(std::vector<Tensor> results) {
  if (!std::ranges::all_of(results, [](const Tensor &result) { return bool(result); }))
    throw AlreadyNoted();
  return results;
}

} // namespace

Opsets readOpsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &imports) {
  Opsets opsets;
  for (const onnx::OperatorSetIdProto &opset : imports)
    opsets[getDomain(opset.domain())] = opset.version();
  if (auto found = opsets.find(""); found != opsets.end() && found->second > getNewestOpset())
    refuse("the model has opset {0}, but the newest that is supported is {1}", found->second,
           getNewestOpset());
  return opsets;
}

Tensor GraphImporter::lookUp(const std::string &name) {
  if (auto found = values.find(name); found != values.end())
    return found->second;
  auto initializer = initializers.find(name);
  if (initializer == initializers.end() && outer)
    return outer->lookUp(name);
  if (initializer == initializers.end())
    refuse("nothing defines '{0}'", name);
  try {
    return values[name] = context.file.readTensor(context.builder, *initializer->second);
  } catch (const Refusal &refusal) {
    refuse("weight '{0}': {1}", name, refusal.what());
  }
}

GraphImporter GraphImporter::nest() const {
  if (depth >= kMaxDepth)
    refuse("subgraphs and functions are nested more than {0} deep", kMaxDepth);
  GraphImporter inner(context, opsets);
  inner.depth = depth + 1;
  inner.inStandardFunction = inStandardFunction;
  return inner;
}

std::vector<Tensor> GraphImporter::importGraph(const onnx::GraphProto &graph,
                                               const std::vector<std::string> &outputs) {
  for (const onnx::SparseTensorProto &initializer : graph.sparse_initializer())
    define(initializer.values().name(), readSparseTensor(getBuilder(), getFile(), initializer));
  for (const onnx::TensorProto &initializer : graph.initializer())
    initializers[initializer.name()] = &initializer;
  return importNodes(graph.node(), outputs);
}

std::vector<Tensor> GraphImporter::importSubgraph(const onnx::GraphProto &graph,
                                                  const std::vector<Tensor> &arguments) {
  if (static_cast<size_t>(graph.input_size()) != arguments.size())
    refuse("its subgraph takes {0} inputs, not {1}", graph.input_size(), arguments.size());
  spendOnBytes(getBuilder(), graph.ByteSizeLong());
  GraphImporter inner = nest();
  inner.outer = this;
  inner.callerAttributes = callerAttributes;
  inner.absent = absent;
  for (auto [input, argument] : llvm::zip(graph.input(), arguments))
    inner.define(input.name(), argument);
  std::vector<std::string> outputs;
  for (const onnx::ValueInfoProto &output : graph.output())
    outputs.push_back(output.name());
  size_t before = context.problems.size(), shapesBefore = context.shapeProblems;
  std::vector<Tensor> results = inner.importGraph(graph, outputs);
  // Only a branch has no arguments. Whether its shapes matter is for the If to say.
  size_t added = context.problems.size() - before;
  if (arguments.empty() && added > 0 && added == context.shapeProblems - shapesBefore) {
    std::string first = context.problems[before];
    context.problems.resize(before);
    context.shapeProblems = shapesBefore;
    throw ShapeRefusal(first);
  }
  return requireAll(std::move(results));
}

std::vector<Tensor> GraphImporter::call(const onnx::FunctionProto &function,
                                        const onnx::NodeProto &node,
                                        const std::vector<Tensor> &arguments, bool isStandard) {
  spendOnBytes(getBuilder(), function.ByteSizeLong());
  GraphImporter inner = nest();
  inner.inStandardFunction = isStandard;
  for (const auto &[domain, version] : readOpsets(function.opset_import()))
    inner.opsets[domain] = version;
  inner.callerAttributes = resolveAttributes(node);
  for (const onnx::AttributeProto &fallback : function.attribute_proto())
    inner.callerAttributes.emplace(fallback.name(), &fallback);
  for (auto [position, name] : llvm::enumerate(function.input())) {
    if (position < arguments.size() && arguments[position])
      inner.define(name, arguments[position]);
    else
      inner.absent.insert(name);
  }
  std::vector<std::string> wanted;
  for (auto [name, given] : llvm::zip(function.output(), node.output()))
    if (!given.empty())
      wanted.push_back(name);
  std::vector<Tensor> built = requireAll(inner.importNodes(function.node(), wanted)), results;
  auto next = built.begin();
  for (auto [name, given] : llvm::zip(function.output(), node.output()))
    results.push_back(given.empty() ? Tensor() : *next++);
  return results;
}

std::vector<Tensor> GraphImporter::importNodes(const NodeList &nodes,
                                               const std::vector<std::string> &outputs) {
  if (nodes.size() > kMaxNodes)
    refuse("a graph has {0} nodes, and the limit is {1}", nodes.size(), kMaxNodes);
  for (const onnx::NodeProto *node : orderNodes(nodes, outputs)) {
    importNode(*node);
    // The node that passed the limit has been noted, and every later one would say the same.
    if (context.nodesBuilt > kMaxNodes || isOutOfSteps(getBuilder()))
      return std::vector<Tensor>(outputs.size());
  }
  std::vector<Tensor> results;
  for (const std::string &name : outputs)
    results.push_back(lookUp(name));
  return results;
}

Node::Attributes GraphImporter::resolveAttributes(const onnx::NodeProto &node) const {
  Node::Attributes attributes;
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    if (attribute.ref_attr_name().empty())
      attributes[attribute.name()] = &attribute;
    else if (auto given = callerAttributes.find(attribute.ref_attr_name());
             given != callerAttributes.end())
      attributes[attribute.name()] = given->second;
  }
  return attributes;
}

std::vector<Tensor> GraphImporter::build(const onnx::NodeProto &node, const std::string &domain,
                                         int64_t opset) {
  const Operator *op = findOperator(domain, node.op_type(), opset);
  const onnx::FunctionProto *local = op ? nullptr : findLocalFunction(getFile().getProto(), node);
  if (!op && !local && !hasStandardFunction(domain, node.op_type(), opset))
    refuseOperator(domain, node.op_type());
  std::vector<Tensor> inputs;
  for (const std::string &name : node.input()) {
    bool isAbsent = name.empty() || absent.contains(name);
    inputs.push_back(isAbsent ? Tensor() : requireAll({lookUp(name)})[0]);
  }
  if (local)
    return call(*local, node, inputs, inStandardFunction);
  if (!op)
    return call(expandStandardFunction(node, domain, opset, inputs, resolveAttributes(node)), node,
                inputs, /*isStandard=*/true);
  Node view(*this, node, opset, inputs, resolveAttributes(node));
  Results results = op->build(view);
  view.refuseUnreadAttributes();
  if (domain.empty())
    context.floatSizes.follow(node.op_type(), inputs, results, [&](std::vector<Tensor> others) {
      Node again(*this, node, opset, std::move(others), resolveAttributes(node));
      return op->build(again);
    });
  // It reads only the type of its second input.
  if (node.op_type() == "CastLike")
    inputs.resize(1);
  for (const Tensor &result : results)
    context.origins.addResult(result, inputs);
  return std::move(results);
}

void GraphImporter::importNode(const onnx::NodeProto &node) {
  std::string domain = getDomain(node.domain());
  int64_t opset = opsets.contains(domain) ? opsets[domain] : 1;
  std::string name = node.name().empty() ? node.output(0) : node.name();
  std::string kind = llvm::formatv("{0}{1}{2}, opset {3}", domain, domain.empty() ? "" : ".",
                                   node.op_type(), opset);
  // The user never wrote the nodes of a standard function, so they go by their caller's name.
  if (!inStandardFunction)
    context.builder.setNode(name, kind);
  std::vector<Tensor> results;
  auto noteProblem = [&](const Refusal &refusal) {
    if (inStandardFunction)
      refuse("in its definition, {0}: {1}", node.op_type(), refusal.what());
    context.problems.push_back(llvm::formatv("node '{0}' ({1}): {2}", name, kind, refusal.what()));
    results.clear();
  };
  try {
    if (++context.nodesBuilt > kMaxNodes)
      refuse("the model has more than {0} nodes once its functions are expanded", kMaxNodes);
    spendSteps(getBuilder(), kStepsPerTensor + node.input_size() + node.output_size());
    results = build(node, domain, opset);
    results.resize(node.output_size());
    for (auto [position, output] : llvm::enumerate(node.output()))
      if (!output.empty() && !results[position])
        refuse("output {0} is not supported", position);
  } catch (const ShapeRefusal &refusal) {
    noteProblem(refusal);
    ++context.shapeProblems;
  } catch (const Refusal &refusal) {
    noteProblem(refusal);
  } catch (const AlreadyNoted &) {
    results.clear();
  }
  results.resize(node.output_size());
  for (auto [output, result] : llvm::zip(node.output(), results))
    if (!output.empty())
      define(output, result);
}

} // namespace modelc::onnx_import
