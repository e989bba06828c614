// What a handler sees of the node that it builds.
#pragma once

#include "compiler/Builder/Numerics/Fraction.h"
#include "compiler/Builder/Ops/Layers.h"

#include <map>
#include <set>

namespace onnx {
class AttributeProto;
class GraphProto;
class NodeProto;
class TensorProto;
} // namespace onnx

namespace modelc::onnx_import {

class GraphImporter;

/// Reading an attribute marks it as understood. One that nobody reads refuses the node, because
/// ignoring it could give a wrong answer.
class Node {
public:
  using Attributes = std::map<std::string, const onnx::AttributeProto *, std::less<>>;

  Node(GraphImporter &importer, const onnx::NodeProto &proto, int64_t opset,
       std::vector<Tensor> inputs, Attributes attributes);

  Builder &builder;
  const int64_t opset;

  /// Refuses a missing input.
  Tensor operator[](size_t input) const;
  bool hasInput(size_t input) const { return input < inputs.size() && inputs[input]; }
  /// Null for a missing input.
  Tensor getOptional(size_t input) const { return hasInput(input) ? inputs[input] : Tensor(); }
  /// All of them, none missing.
  std::vector<Tensor> getInputs() const;
  size_t countOutputs() const;
  bool wantsOutput(size_t output) const;

  // An input that decides a shape must be known at compile time.
  Shape getSizes(size_t input) const;
  /// Sizes that may not be negative.
  Shape getShape(size_t input) const;
  std::vector<int64_t> getIntegers(size_t input) const;
  std::vector<double> getNumbers(size_t input) const;
  /// Sizes that may be given as floats.
  Shape getTruncated(size_t input) const;
  /// The elements of a float input, if they were computed from symbolic sizes.
  std::optional<std::vector<Fraction>> getFractions(size_t input) const;

  bool has(std::string_view attribute) const { return attributes.contains(attribute); }
  // With no fallback, the attribute is required.
  int64_t getInt(std::string_view name, std::optional<int64_t> fallback = std::nullopt);
  double getFloat(std::string_view name, std::optional<double> fallback = std::nullopt);
  std::string getString(std::string_view name, std::optional<std::string> fallback = std::nullopt);
  std::vector<int64_t> getInts(std::string_view name,
                               std::optional<std::vector<int64_t>> fallback = std::nullopt);
  std::vector<std::string> getStrings(std::string_view name);
  std::vector<double> getFloats(std::string_view name,
                                std::optional<std::vector<double>> fallback = std::nullopt);
  Tensor getTensor(std::string_view name);
  const onnx::TensorProto &getTensorProto(std::string_view name);
  Tensor getSparseTensor(std::string_view name);
  ElementType getElementType(std::string_view name);
  /// One of `choices`, of which the first is the default.
  std::string getChoice(std::string_view name, const std::vector<std::string> &choices);
  /// A list that older opsets have as an attribute and newer ones as an input. Empty if absent.
  std::vector<int64_t> getIntsOrInput(std::string_view name, size_t input);
  /// Builds a graph attribute in this node's scope.
  std::vector<Tensor> buildGraph(std::string_view name, const std::vector<Tensor> &arguments);
  /// Builds the newest form of a standard operator on other inputs, with this node's attributes.
  Tensor buildAs(const std::string &name, std::vector<Tensor> operands);
  /// For attributes that cannot change the result of inference.
  void ignore(std::initializer_list<std::string_view> names);

  void refuseUnreadAttributes() const;

private:
  const onnx::AttributeProto *find(std::string_view name, int type, bool required);
  std::vector<Scalar> getKnown(size_t input) const;

  GraphImporter &importer;
  const onnx::NodeProto &proto;
  std::vector<Tensor> inputs;
  Attributes attributes;
  std::set<std::string, std::less<>> read;
};

} // namespace modelc::onnx_import
