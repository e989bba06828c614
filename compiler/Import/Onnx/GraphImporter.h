// Walks the nodes of a graph or a function, and keeps the names that are in scope.
#pragma once

#include "compiler/Import/Onnx/FloatSizes.h"
#include "compiler/Import/Onnx/ModelFile.h"
#include "compiler/Import/Onnx/Node.h"
#include "compiler/Import/Onnx/Origins.h"

#include <unordered_map>

namespace modelc::onnx_import {

/// Domains and their versions. The default domain is "".
using Opsets = std::map<std::string, int64_t>;
Opsets readOpsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &imports);

class GraphImporter {
public:
  /// What all scopes share.
  struct Context {
    Builder &builder;
    ModelFile &file;
    /// A node that fails is noted here, and the walk goes on, so that one run finds them all.
    std::vector<std::string> problems;
    int64_t nodesBuilt = 0;
    Origins origins;
    FloatSizes floatSizes;
    /// How many of the problems came from a ShapeRefusal.
    size_t shapeProblems = 0;
  };

  GraphImporter(Context &context, Opsets opsets) : context(context), opsets(std::move(opsets)) {}

  Builder &getBuilder() const { return context.builder; }
  ModelFile &getFile() const { return context.file; }
  const Origins &getOrigins() const { return context.origins; }
  const FloatSizes &getFloatSizes() const { return context.floatSizes; }

  void define(const std::string &name, Tensor value) { values[name] = std::move(value); }

  /// The named values, once the graph's inputs are defined. One is null if a node before it failed.
  std::vector<Tensor> importGraph(const onnx::GraphProto &graph,
                                  const std::vector<std::string> &outputs);
  /// A graph that sees this one's names. Refuses if any of its nodes fails.
  std::vector<Tensor> importSubgraph(const onnx::GraphProto &graph,
                                     const std::vector<Tensor> &arguments);

private:
  using NodeList = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

  std::vector<Tensor> importNodes(const NodeList &nodes, const std::vector<std::string> &outputs);
  void importNode(const onnx::NodeProto &node);
  std::vector<Tensor> build(const onnx::NodeProto &node, const std::string &domain, int64_t opset);
  std::vector<Tensor> call(const onnx::FunctionProto &function, const onnx::NodeProto &node,
                           const std::vector<Tensor> &arguments, bool isStandard);
  Node::Attributes resolveAttributes(const onnx::NodeProto &node) const;
  Tensor lookUp(const std::string &name);
  GraphImporter nest() const;

  Context &context;
  Opsets opsets;
  GraphImporter *outer = nullptr;
  int depth = 0;
  /// Inside a function: its caller's attributes.
  Node::Attributes callerAttributes;
  bool inStandardFunction = false;
  /// Null for the outputs of a node that failed.
  std::unordered_map<std::string, Tensor> values;
  /// A function's inputs that its caller left out.
  std::set<std::string> absent;
  std::unordered_map<std::string, const onnx::TensorProto *> initializers;
};

} // namespace modelc::onnx_import
