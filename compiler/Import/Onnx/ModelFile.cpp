#include "compiler/Import/Onnx/ModelFile.h"

#include "compiler/Builder/Core/Limits.h"

#include "ElementTypes.h"
#include "llvm/ADT/StringRef.h"

namespace modelc::onnx_import {
namespace {

using onnx::TensorProto;

/// Small tensors are copied, because those in a standard function's body do not outlive it.
constexpr size_t kMaxCopiedBytes = 1 << 16;

/// The low `width` bytes of each value.
template <typename Values>
Bytes packValues(const Values &values, size_t width) {
  std::string bytes;
  for (auto value : values)
    bytes.append(reinterpret_cast<const char *>(&value), width);
  return Bytes::own(std::move(bytes));
}

Bytes readTypedField(const TensorProto &tensor, ElementType type) {
  // Elements of less than a byte are packed, with one byte in each value.
  size_t width = std::max(getBitWidth(type) / 8, 1);
  switch (type) {
  case ElementType::Float32:
    return packValues(tensor.float_data(), width);
  case ElementType::Float64:
    return packValues(tensor.double_data(), width);
  case ElementType::Int64:
    return packValues(tensor.int64_data(), width);
  case ElementType::UInt32:
  case ElementType::UInt64:
    return packValues(tensor.uint64_data(), width);
  default:
    return packValues(tensor.int32_data(), width);
  }
}

/// Tensors lie in graphs, attributes, subgraphs and functions, so every message is searched.
void collectLocations(const google::protobuf::Message &message, std::set<std::string> &locations) {
  if (const auto *tensor = google::protobuf::DynamicCastMessage<TensorProto>(&message)) {
    for (const onnx::StringStringEntryProto &entry : tensor->external_data())
      if (entry.key() == "location")
        locations.insert(entry.value());
    return;
  }
  const google::protobuf::Reflection &reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor *> fields;
  reflection.ListFields(message, &fields);
  for (const auto *field : fields) {
    if (!field->message_type())
      continue;
    if (!field->is_repeated())
      collectLocations(reflection.GetMessage(message, field), locations);
    for (int at = 0; field->is_repeated() && at < reflection.FieldSize(message, field); ++at)
      collectLocations(reflection.GetRepeatedMessage(message, field, at), locations);
  }
}

} // namespace

ElementType convertElementType(int64_t code) {
  if (std::optional<uint32_t> type = format::findOnnxType(code))
    return static_cast<ElementType>(*type);
  if (code < 0 || code > TensorProto::DataType_MAX)
    refuse("{0} is not an element type", code);
  refuse("the element type {0} is not supported",
         llvm::StringRef(TensorProto::DataType_Name(static_cast<int>(code))).lower());
}

int getElementCode(ElementType type) {
  return format::describeType(static_cast<uint32_t>(type)).onnxCode;
}

ModelFile::ModelFile(const Bytes &file, const std::string &path)
    : proto(std::make_shared<onnx::ModelProto>()),
      folder(std::filesystem::absolute(path).parent_path()) {
  if (file.data.size() > INT32_MAX)
    refuse("an ONNX file cannot be larger than 2 GiB\n  note: save its weights as external data");
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t *>(file.data.data()),
                                                static_cast<int>(file.data.size()));
  // A subgraph takes three levels. The importer's own limit, which says more, comes far earlier.
  stream.SetRecursionLimit(1000);
  if (!proto->ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage())
    refuse("this is not an ONNX model, or it is truncated or damaged\n"
           "  note: nor is it a TFLite model or a Caffe prototxt");
  if (!proto->has_graph())
    refuse("the file has no graph: it is not an ONNX model, or it is truncated");
  if (proto->opset_import().empty())
    refuse("the model names no opset: it is probably truncated");
}

std::set<std::string> ModelFile::listExternalFiles() const {
  std::set<std::string> locations, paths;
  collectLocations(*proto, locations);
  for (const std::string &location : locations)
    paths.insert(folder / std::filesystem::path(location).lexically_normal());
  return paths;
}

Bytes ModelFile::readExternal(Builder &builder, const TensorProto &tensor,
                              std::optional<size_t> length) {
  std::string location;
  size_t offset = 0;
  for (const onnx::StringStringEntryProto &entry : tensor.external_data()) {
    size_t number = 0;
    bool isNumber = !llvm::StringRef(entry.value()).getAsInteger(10, number);
    if (entry.key() == "location")
      location = entry.value();
    else if ((entry.key() == "offset" || entry.key() == "length") && !isNumber)
      refuse("the {0} of its external data, '{1}', is not a number", entry.key(), entry.value());
    else if (entry.key() == "offset")
      offset = number;
    else if (entry.key() == "length")
      length = number;
  }
  // A model from a stranger must not copy the user's other files into its bundle. Links are
  // followed, because download caches are made of them.
  std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == "..")
    refuse("its external data '{0}' is outside the model's folder", location);
  Bytes &file = externalFiles[relative];
  if (!file.owner) {
    file = mapFile(folder / relative);
    grantSteps(builder, file.data.size());
  }
  if (offset > file.data.size() || length.value_or(0) > file.data.size() - offset)
    refuse(
        "its external data '{0}' is too short: it has {1} bytes, but {2} are needed at offset {3}",
        location, file.data.size(), length.value_or(0), offset);
  return {file.data.substr(offset, length.value_or(std::string_view::npos)), file.owner,
          file.evict};
}

Tensor ModelFile::readTensor(Builder &builder, const TensorProto &tensor) {
  ElementType type = convertElementType(tensor.data_type());
  Shape shape(tensor.dims().begin(), tensor.dims().end());
  Bytes bytes;
  if (tensor.data_location() == TensorProto::EXTERNAL)
    bytes = readExternal(builder, tensor,
                         ceilDiv(countElements(shape) * getBitWidth(type), 8).asConstant());
  else if (tensor.has_raw_data() && tensor.raw_data().size() > kMaxCopiedBytes)
    bytes = {tensor.raw_data(), proto};
  else if (tensor.has_raw_data())
    bytes = Bytes::own(tensor.raw_data());
  else
    bytes = readTypedField(tensor, type);
  return builder.constant(type, shape, std::move(bytes));
}

} // namespace modelc::onnx_import
