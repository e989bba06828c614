#include "host/Console/Report.h"
#include "host/Decoders/Decoders.h"
#include "host/Errors.h"

#include "ElementTypes.h"
#include "onnx/onnx_pb.h"

namespace modelc::host {

using onnx::TensorProto;

Tensor decodeTensorProto(const std::string &path, std::string_view contents) {
  TensorProto proto;
  if (!proto.ParseFromString(contents) || !proto.has_data_type())
    throw Refusal(concat(path, ": not a whole ONNX TensorProto"));
  std::optional<modelc_type> type = format::findOnnxType(proto.data_type());
  // ONNX packs narrower elements.
  if (!type || format::describeType(*type).bits < 8)
    throw Refusal(
        concat(path, ": ONNX's element type ", proto.data_type(), " is not supported here"));

  Tensor tensor{proto.name(), *type, {proto.dims().begin(), proto.dims().end()}};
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
