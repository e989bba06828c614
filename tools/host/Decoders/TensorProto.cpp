#include "host/Console/Report.h"
#include "host/Decoders/Decoders.h"
#include "host/Errors.h"

#include "onnx/onnx_pb.h"

#include <map>

namespace modelc::host {

using onnx::TensorProto;

Tensor decodeTensorProto(const std::string &path, std::string_view contents) {
  // The types whose elements fill whole bytes.
  const std::map<int, modelc_type> types = {
      {TensorProto::FLOAT, MODELC_TYPE_FLOAT32},
      {TensorProto::FLOAT16, MODELC_TYPE_FLOAT16},
      {TensorProto::BFLOAT16, MODELC_TYPE_BFLOAT16},
      {TensorProto::DOUBLE, MODELC_TYPE_FLOAT64},
      {TensorProto::BOOL, MODELC_TYPE_BOOL},
      {TensorProto::INT8, MODELC_TYPE_INT8},
      {TensorProto::INT16, MODELC_TYPE_INT16},
      {TensorProto::INT32, MODELC_TYPE_INT32},
      {TensorProto::INT64, MODELC_TYPE_INT64},
      {TensorProto::UINT8, MODELC_TYPE_UINT8},
      {TensorProto::UINT16, MODELC_TYPE_UINT16},
      {TensorProto::UINT32, MODELC_TYPE_UINT32},
      {TensorProto::UINT64, MODELC_TYPE_UINT64},
      {TensorProto::FLOAT8E4M3FN, MODELC_TYPE_FLOAT8_E4M3FN},
      {TensorProto::FLOAT8E4M3FNUZ, MODELC_TYPE_FLOAT8_E4M3FNUZ},
      {TensorProto::FLOAT8E5M2, MODELC_TYPE_FLOAT8_E5M2},
      {TensorProto::FLOAT8E5M2FNUZ, MODELC_TYPE_FLOAT8_E5M2FNUZ},
      {TensorProto::FLOAT8E8M0, MODELC_TYPE_FLOAT8_E8M0FNU}};
  TensorProto proto;
  if (!proto.ParseFromString(contents) || !proto.has_data_type())
    throw Refusal(concat(path, ": not a whole ONNX TensorProto"));
  if (!types.contains(proto.data_type()))
    throw Refusal(
        concat(path, ": ONNX's element type ", proto.data_type(), " is not supported here"));

  Tensor tensor{
      proto.name(), types.at(proto.data_type()), {proto.dims().begin(), proto.dims().end()}};
  // Narrow elements are the low bytes of wider fields.
  auto append = [&](const auto &values, size_t width) {
    for (auto value : values) {
      const auto *bytes = reinterpret_cast<const std::byte *>(&value);
      tensor.data.insert(tensor.data.end(), bytes, bytes + std::min(width, sizeof(value)));
    }
  };
  std::span<const std::byte> raw = std::as_bytes(std::span(proto.raw_data()));
  tensor.data.assign(raw.begin(), raw.end());
  append(proto.float_data(), sizeof(float));
  append(proto.double_data(), sizeof(double));
  append(proto.int32_data(), modelc_type_size(tensor.type));
  append(proto.int64_data(), modelc_type_size(tensor.type));
  append(proto.uint64_data(), modelc_type_size(tensor.type));
  if (byteSize(tensor.type, tensor.shape) != tensor.data.size())
    throw Refusal(concat(path, ": its ", tensor.data.size(), " bytes do not fit its shape, ",
                         formatShape(tensor.shape)));
  return tensor;
}

} // namespace modelc::host
