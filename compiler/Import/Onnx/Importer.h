#pragma once

#include "compiler/Builder/Interface/InputShapes.h"

namespace modelc {

namespace onnx_import {
class ModelFile;
} // namespace onnx_import

/// An ONNX model as a function of tensors.
class OnnxGraph {
public:
  OnnxGraph(const Bytes &bytes, const std::string &path);

  /// An input that has an initializer is a weight, as old exporters meant it, unless --const
  /// replaces it.
  std::vector<DeclaredInput> declareInputs(const InputOverrides &overrides = {}) const;
  std::vector<std::string> listOutputs() const;
  /// The values of `names`. The `constants` are inputs that a message should not offer to fix.
  std::vector<Tensor> build(Builder &builder, const std::map<std::string, Tensor> &inputs,
                            const std::vector<std::string> &names,
                            const std::set<std::string> &constants = {}) const;
  onnx_import::ModelFile &getFile() const { return *file; }

private:
  std::shared_ptr<onnx_import::ModelFile> file;
  size_t fileBytes;
};

/// Builds the ONNX model in `file`. External data is looked for beside `path`. A Refusal lists
/// every node that cannot be built. `keep`, unless it is empty, replaces the model's outputs.
/// Returns the paths of the external data.
std::set<std::string> importOnnx(Builder &builder, const Bytes &file, const std::string &path,
                                 const InputOverrides &overrides,
                                 const std::vector<std::string> &keep);

} // namespace modelc
