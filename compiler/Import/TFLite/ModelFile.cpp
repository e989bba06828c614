#include "compiler/Import/TFLite/ModelFile.h"

#include "compiler/Builder/Core/Limits.h"
#include "compiler/Import/TFLite/SparseTensors.h"

#include "llvm/ADT/StringRef.h"

#include <cmath>

namespace modelc::tflite {

ElementType getElementType(const TensorInfo &info) {
  std::string name = llvm::StringRef(EnumNameTensorType(info.type())).lower();
  if (std::optional<ElementType> type = parseElementType(name))
    return *type;
  refuse("the element type {0} is not supported",
         name.empty() ? std::to_string(static_cast<int>(info.type())) : name);
}

Scales::Scales(const TensorInfo &info) {
  using enum TensorType;
  const Quantization *given = info.quantization();
  constexpr TensorType kCodes[] = {INT8, UINT8, INT16, INT32, INT64, INT4, UINT4, INT2, UINT16};
  if (!given || !given->scale() || !llvm::is_contained(kCodes, info.type()))
    return;
  scales.assign(given->scale()->begin(), given->scale()->end());
  // Old converters write a scale of zero on tensors that hold plain integers.
  if (scales.empty() || (scales.size() == 1 && scales[0] == 0)) {
    scales.clear();
    return;
  }
  zeros = toIntegers(given->zero_point());
  if (zeros.size() <= 1)
    zeros.assign(scales.size(), zeros.empty() ? 0 : zeros[0]);
  // Some converters give a bias the axis of its filter.
  if (scales.size() > 1 && info.shape() && info.shape()->size() > 1)
    axis = given->axis();
  if (zeros.size() != scales.size() ||
      llvm::any_of(scales, [](float scale) { return scale < 0 || !std::isfinite(scale); }) ||
      llvm::any_of(zeros, [](int64_t zero) { return zero < INT16_MIN || zero > UINT16_MAX; }))
    refuse("tensor '{0}' has scales or zero points that are not valid", toText(info.name()));
}

ModelFile::ModelFile(Bytes bytes) : file(std::move(bytes)) {
  flatbuffers::Verifier verifier(
      reinterpret_cast<const uint8_t *>(file.data.data()),
      std::min<size_t>(file.data.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  if (!VerifyModelBuffer(verifier))
    refuse("this TFLite model is truncated or damaged");
  model = GetModel(file.data.data());
  constexpr uint32_t kVersion = 3;
  if (model->version() != kVersion)
    refuse("this TFLite model has version {0}, and only {1} is supported", model->version(),
           kVersion);
}

Builtin ModelFile::getBuiltin(const Operation &operation) const {
  const OperatorCode &code = getItem(model->codes(), operation.code_index(), "operator code");
  return static_cast<Builtin>(std::max<int32_t>(code.short_code(), code.code()));
}

std::string ModelFile::getKind(const Operation &operation) const {
  Builtin builtin = getBuiltin(operation);
  if (builtin == Builtin::CUSTOM)
    return toText(model->codes()->Get(operation.code_index())->custom_name());
  std::string name = EnumNameBuiltin(builtin);
  return name.empty() ? "builtin operator " + std::to_string(static_cast<int>(builtin)) : name;
}

std::string_view ModelFile::getData(const TensorInfo &info) const {
  if (info.external_buffer() != 0)
    refuse("the data of '{0}' is in another file, which is not supported", toText(info.name()));
  if (info.buffer() == 0)
    return {};
  const Buffer &buffer = getItem(model->buffers(), info.buffer(), "buffer");
  if (buffer.offset() > 1) {
    if (buffer.offset() > file.data.size() || buffer.size() > file.data.size() - buffer.offset())
      refuse("the file is truncated: the data of '{0}' lies past its end", toText(info.name()));
    return file.data.substr(buffer.offset(), buffer.size());
  }
  if (!buffer.data())
    return {};
  return {reinterpret_cast<const char *>(buffer.data()->data()), buffer.data()->size()};
}

Tensor ModelFile::readConstant(Builder &builder, const TensorInfo &info) const {
  ElementType type = getElementType(info);
  std::vector<int64_t> extents = toIntegers(info.shape());
  Shape shape(extents.begin(), extents.end());
  checkLimits(shape);
  if (countElements(shape) == 0)
    return builder.full(type, shape, 0);
  Bytes bytes{getData(info), file.owner, file.evict};
  if (info.sparsity())
    bytes = makeDense(builder, *info.sparsity(), extents, type, bytes.data);
  if (countElements(shape) * getBitWidth(type) == std::ssize(bytes.data) * 8 &&
      bytes.data.find_first_not_of('\0') == std::string_view::npos)
    return builder.full(type, shape, 0);
  return builder.constant(type, shape, std::move(bytes));
}

} // namespace modelc::tflite
