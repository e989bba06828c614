// What a TFLite model remembers between runs: its resource variables, and the tensors in which
// recurrent operators keep their state. Each that a run may change becomes a state of the bundle.
#pragma once

#include "compiler/Import/TFLite/ModelFile.h"

#include <map>

namespace modelc::tflite {

struct Variable {
  std::string name;
  /// Null while the variable has no value.
  Tensor value;
};

class Variables {
public:
  /// The number of a resource variable, which is what its handle holds.
  int64_t identify(const VarHandleOptions &options);
  /// The number of a tensor that is marked as a variable.
  int64_t identify(const TensorInfo &info);
  Variable &operator[](int64_t number);

  /// A branch or a loop passes on the variables that have a value, after its own results.
  std::vector<int64_t> listDefined() const;
  void append(const std::vector<int64_t> &numbers, std::vector<Tensor> &values) const;
  void takeBack(const std::vector<int64_t> &numbers, std::vector<Tensor> &values);

  std::vector<Variable> all;

private:
  std::map<std::pair<std::string, std::string>, int64_t> resources;
  std::map<const TensorInfo *, int64_t> tensors;
};

} // namespace modelc::tflite
