// Turns a model's variables into states of the bundle.
#pragma once

#include "compiler/Builder/Interface/InputShapes.h"
#include "compiler/Import/TFLite/GraphImporter.h"

namespace modelc::tflite {

/// States start at zero. If a variable starts at anything else, one more state says whether the
/// model has run, and until then the variables have their first values.
class States {
public:
  /// Runs the graph's initialisation, and finds the variables that it can reach. `taken` has the
  /// names that are in use.
  States(GraphImporter &main, std::set<std::string> taken);

  /// Adds an input, an output and their pairing for each state.
  void declare(std::vector<DeclaredInput> &inputs, std::vector<std::string> &outputs,
               InputOverrides &overrides) const;
  /// Takes the tensors of the inputs that `declare` added.
  void start(std::span<const Tensor> stored);
  /// Adds the tensors of the outputs that `declare` added.
  void finish(std::vector<Tensor> &outputs) const;

private:
  struct State {
    std::string name;
    /// Nothing for the flag.
    std::optional<int64_t> variable;
    Tensor first;
  };

  void visit(const GraphImporter &graph, std::map<int64_t, int64_t> handles, int depth);
  void declareVariable(int64_t variable, const TensorInfo &info);

  GraphImporter::Context &context;
  std::set<int64_t> changed;
  std::vector<State> states;
};

} // namespace modelc::tflite
