// One operation, as its handler sees it.
#pragma once

#include "compiler/Builder/Ops/Indexing.h"
#include "compiler/Builder/Ops/Layers.h"
#include "compiler/Import/TFLite/Quantized.h"

namespace modelc::tflite {

class GraphImporter;

class Node {
public:
  Node(GraphImporter &graph, const Operation &operation, std::vector<Tensor> inputs);

  size_t countInputs() const { return inputs.size(); }
  size_t countOutputs() const { return operation.outputs() ? operation.outputs()->size() : 0; }
  bool has(size_t input) const { return input < inputs.size() && inputs[input]; }

  /// The real numbers that an input stands for. A float result is quantised if its tensor is.
  Tensor operator[](size_t input) const;
  /// An input as it is stored.
  const Tensor &getRaw(size_t input) const;
  /// For an operator that only moves elements: an input in the first output's quantisation.
  Tensor getCodes(size_t input) const;

  const TensorInfo &getInputInfo(size_t input) const;
  const TensorInfo &getOutputInfo(size_t output = 0) const;
  Scales getScales(size_t input) const { return Scales(getInputInfo(input)); }
  Scales getOutputScales() const { return Scales(getOutputInfo()); }
  ElementType getOutputType() const { return getElementType(getOutputInfo()); }
  /// Whether these inputs and the output have 8-bit codes, with one scale for all but `weights`.
  bool takesBytes(std::initializer_list<size_t> which, std::optional<size_t> weights = {}) const;

  /// Integers that the compiler knows, or that are read back from the device.
  Shape getSizes(size_t input) const;
  /// As `getSizes`, and none is negative.
  Shape getShape(size_t input) const;
  /// Integers that must be constant.
  std::vector<int64_t> getIntegers(size_t input) const;
  int64_t getInteger(size_t input) const;

  /// A file may leave the options out, and then all have their defaults.
  template <typename Table>
  const Table &get() const {
    const Table *given = operation.options_as<Table>();
    return given ? *given : *static_cast<const Table *>(getEmptyTable());
  }
  std::string_view getCustomOptions() const;

  GraphImporter &graph;
  Builder &builder;
  const Operation &operation;

private:
  static const void *getEmptyTable();

  std::vector<Tensor> inputs;
};

Tensor activate(const Tensor &x, Activation activation);

} // namespace modelc::tflite
