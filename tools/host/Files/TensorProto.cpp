// Reads protobuf's wire format itself, so that `modelc-run` needs no library for it.

#include "host/Files/TensorProto.h"

#include "host/Console/Report.h"
#include "host/Errors.h"

#include <algorithm>
#include <map>

namespace modelc::host {

namespace {

enum Field : uint8_t {
  Dims = 1,
  DataType = 2,
  Floats = 4,
  Int32s = 5,
  Int64s = 7,
  Name = 8,
  Raw = 9,
  Doubles = 10,
  Uint64s = 11
};
enum Wire : uint8_t { Varint = 0, EightBytes = 1, Delimited = 2, FourBytes = 5 };

/// By ONNX's numbers, for the types whose elements fill whole bytes.
const std::map<uint64_t, modelc_type> kTypes = {{1, MODELC_TYPE_FLOAT32},
                                                {2, MODELC_TYPE_UINT8},
                                                {3, MODELC_TYPE_INT8},
                                                {4, MODELC_TYPE_UINT16},
                                                {5, MODELC_TYPE_INT16},
                                                {6, MODELC_TYPE_INT32},
                                                {7, MODELC_TYPE_INT64},
                                                {9, MODELC_TYPE_BOOL},
                                                {10, MODELC_TYPE_FLOAT16},
                                                {11, MODELC_TYPE_FLOAT64},
                                                {12, MODELC_TYPE_UINT32},
                                                {13, MODELC_TYPE_UINT64},
                                                {16, MODELC_TYPE_BFLOAT16},
                                                {17, MODELC_TYPE_FLOAT8_E4M3FN},
                                                {18, MODELC_TYPE_FLOAT8_E4M3FNUZ},
                                                {19, MODELC_TYPE_FLOAT8_E5M2},
                                                {20, MODELC_TYPE_FLOAT8_E5M2FNUZ},
                                                {24, MODELC_TYPE_FLOAT8_E8M0FNU}};

class ProtoReader {
public:
  explicit ProtoReader(const std::string &path) : path(path) {}

  Tensor read(std::string_view unread) {
    // A repeated field is the same bytes, whether it is packed or not.
    std::map<uint64_t, std::string> fields;
    while (!unread.empty()) {
      uint64_t tag = takeVarint(unread);
      fields[tag >> 3] += takePayload(unread, tag & 7);
    }
    std::vector<uint64_t> type = listVarints(fields[DataType]);
    require(!type.empty());
    if (!kTypes.contains(type.back()))
      throw Refusal(concat(path, ": ONNX's element type ", type.back(), " is not supported here"));

    Tensor tensor{.name = fields[Name], .type = kTypes.at(type.back())};
    for (uint64_t extent : listVarints(fields[Dims]))
      tensor.shape.push_back(static_cast<int64_t>(extent));
    std::string bytes = fields[Raw] + fields[Floats] + fields[Doubles];
    for (uint64_t bits : listVarints(fields[Int32s] + fields[Int64s] + fields[Uint64s]))
      bytes.append(reinterpret_cast<const char *>(&bits), modelc_type_size(tensor.type));
    if (byteSize(tensor.type, tensor.shape) != bytes.size())
      throw Refusal(concat(path, ": its ", bytes.size(), " bytes do not fit its shape, ",
                           formatShape(tensor.shape)));
    std::span<const std::byte> data = std::as_bytes(std::span(bytes));
    tensor.data.assign(data.begin(), data.end());
    return tensor;
  }

private:
  void require(bool holds) const {
    if (!holds)
      throw Refusal(concat(path, ": not a whole ONNX TensorProto"));
  }

  uint64_t takeVarint(std::string_view &unread) const {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      require(!unread.empty() && shift < 64);
      auto next = static_cast<uint8_t>(unread.front());
      unread.remove_prefix(1);
      value |= uint64_t{next & 0x7FU} << shift;
      if (next < 0x80)
        return value;
    }
  }

  std::string_view takePayload(std::string_view &unread, uint64_t wire) const {
    uint64_t length = wire == EightBytes ? 8 : 4;
    if (std::string_view after = unread; wire == Varint) {
      takeVarint(after);
      length = unread.size() - after.size();
    } else if (wire == Delimited) {
      length = takeVarint(unread);
    } else {
      require(wire == EightBytes || wire == FourBytes);
    }
    require(length <= unread.size());
    std::string_view payload = unread.substr(0, length);
    unread.remove_prefix(length);
    return payload;
  }

  [[nodiscard]] std::vector<uint64_t> listVarints(std::string_view unread) const {
    std::vector<uint64_t> values;
    while (!unread.empty())
      values.push_back(takeVarint(unread));
    return values;
  }

  const std::string &path;
};

} // namespace

Tensor parseTensorProto(const std::string &path, std::string_view contents) {
  return ProtoReader(path).read(contents);
}

} // namespace modelc::host
