// From the inputs and outputs that a model declares to those of the bundle. Every importer goes
// through it, and so gets --dim, --shape, --const, --state and --image.
//
//   ModelPorts ports(builder, overrides, inputs, declaredOutputs);
//   ports.includeStates(names);
//   std::vector<Tensor> tensors = ports.addInputs(inputs);
//   ports.addOutputs(names, importGraph(tensors, names));
#pragma once

#include "compiler/Builder/Interface/States.h"

namespace modelc {

/// Only the outputs tell what a state's symbolic sizes mean. Where the first guess was wrong,
/// `addOutputs` throws this, and the model must be imported again with these `stateSizes`.
struct ImportAgain {
  StateSizes sizes;
};

/// Gives an axis a symbolic size of its own if --dim names it as INPUT.AXIS.
void releaseFixedSizes(std::vector<DeclaredInput> &inputs, const InputOverrides &overrides);

class ModelPorts {
public:
  ModelPorts(Builder &builder, InputOverrides overrides, const std::vector<DeclaredInput> &inputs,
             const std::vector<std::string> &outputs);

  /// Adds the outputs that are states' next values, since --keep cannot cut those away.
  void includeStates(std::vector<std::string> &outputs) const;

  /// The outputs that replace states with symbolic sizes.
  std::vector<std::string> listVaryingStates(const std::vector<DeclaredInput> &inputs);

  /// What the graph sees of each input. One that is not kept gives a null tensor.
  std::vector<Tensor> addInputs(std::vector<DeclaredInput> inputs);

  void addOutputs(const std::vector<std::string> &names, const std::vector<Tensor> &values);

  /// Records that an input or an output stands for the real numbers `(value - zero) * scale`.
  void setQuantization(const std::string &name, float scale, int64_t zero);

private:
  State *findState(const std::string &input);
  void prepareImage(const DeclaredInput &input);
  void tieStateSizes(std::vector<DeclaredInput> &inputs, const StateSizes &sizes);
  /// Gives the states the shapes, or at least the ranges, that they have in other entries.
  void adoptStates(std::vector<DeclaredInput> &inputs);
  void addReplacedStates(const std::vector<std::string> &names);
  std::set<std::string> findStateOnlySizes(const std::vector<DeclaredInput> &inputs);
  Shape loosen(Shape shape);
  Tensor addInput(const DeclaredInput &input, const Shape &shape);

  Builder &builder;
  InputOverrides overrides;
  /// Stands in if the overrides have none.
  SharedPorts alone;
  SharedPorts &shared;
  std::vector<State> states;
  std::set<std::string> growing, inputNames;
  /// The sizes of states that other entries have decided.
  std::set<std::string> adopted;
  /// For each size that no state or picture has, the axes of inputs that have had it so far.
  std::map<std::string, int> axisCounts;
  /// The ranges that --dim gives to the sizes of pictures, which the model does not declare.
  std::map<std::string, Interval> pictureRanges;
  /// The extents of the inputs that are fed.
  Shape fedExtents;
};

} // namespace modelc
