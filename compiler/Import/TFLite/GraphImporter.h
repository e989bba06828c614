// Builds the operations of one subgraph, in the file's order.
#pragma once

#include "compiler/Import/TFLite/Variables.h"

#include <set>

namespace modelc::tflite {

using Numbers = std::vector<int64_t>;

class GraphImporter {
public:
  /// What all the subgraphs of a model share.
  struct Context {
    Builder &builder;
    const ModelFile &file;
    Variables variables;
    std::map<const TensorInfo *, Tensor> constants;
    /// One for each node that could not be built.
    std::vector<std::string> problems;
    int depth = 0;
  };

  /// Unwinds from a subgraph whose problems are already noted.
  struct AlreadyNoted {};

  GraphImporter(Context &context, int64_t number)
      : context(context), subgraph(context.file.getSubgraph(number)) {}

  const TensorInfo &getInfo(int64_t tensor) const {
    return getItem(subgraph.tensors(), tensor, "tensor");
  }
  void define(int64_t tensor, const Tensor &value) { values[tensor] = value; }
  Tensor lookUp(int64_t tensor);

  /// The tensors that `outputs` depend on. `withEffects` adds those that variables depend on.
  std::set<int64_t> findNeeded(const Numbers &outputs, bool withEffects) const;
  /// Builds only what is needed. A null result has its reason among the context's problems.
  std::vector<Tensor> build(const Numbers &outputs, bool withEffects);

  /// Runs the subgraph on its arguments, and gives all its results.
  std::vector<Tensor> call(const std::vector<Tensor> &arguments);
  /// Gives the results at some positions, and changes no variable. Unneeded arguments may be null.
  std::vector<Tensor> evaluate(const std::vector<Tensor> &arguments, const Numbers &positions);

  Context &context;
  const Subgraph &subgraph;

private:
  std::vector<const Operation *> select(std::set<int64_t> &needed, bool withEffects) const;
  bool hasEffect(const Operation &operation) const;
  std::vector<Tensor> enter(const std::vector<Tensor> &arguments, const Numbers &outputs,
                            bool withEffects);
  std::vector<Tensor> buildOperation(const Operation &operation, const std::string &kind);
  void importOperation(const Operation &operation);

  std::map<int64_t, Tensor> values;
};

/// The subgraphs that an operation runs in every run of the model.
Numbers getCalledSubgraphs(const Operation &operation);

} // namespace modelc::tflite
