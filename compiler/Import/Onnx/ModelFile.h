// An ONNX file: its protobuf, and the tensors stored in or beside it.
#pragma once

#include "compiler/Builder/Core/Builder.h"

#include "onnx/onnx_pb.h"

#include <filesystem>
#include <map>
#include <set>

namespace modelc::onnx_import {

class ModelFile {
public:
  /// Refuses what is not an ONNX model, and says what it seems to be instead.
  ModelFile(const Bytes &file, const std::string &path);

  const onnx::ModelProto &getProto() const { return *proto; }
  /// The files of all its tensors, whether or not they are read.
  std::set<std::string> listExternalFiles() const;
  Tensor readTensor(Builder &builder, const onnx::TensorProto &tensor);

private:
  Bytes readExternal(Builder &builder, const onnx::TensorProto &tensor,
                     std::optional<size_t> length);

  std::shared_ptr<onnx::ModelProto> proto;
  std::filesystem::path folder;
  std::map<std::filesystem::path, Bytes> externalFiles;
};

/// `code` is a TensorProto.DataType.
ElementType convertElementType(int64_t code);
int getElementCode(ElementType type);

} // namespace modelc::onnx_import
