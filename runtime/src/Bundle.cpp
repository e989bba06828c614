#include "Bundle.h"

#include "FileVerifier.h"
#include "ScheduleVerifier.h"

#include <cstring>

namespace modelc::runtime {

static_assert(static_cast<int>(schema::ElementType::MAX) == MODELC_TYPE_UINT2,
              "add the new type to modelc.h and ElementTypes.h");

Status Bundle::initFromFile(const char *path, const char *displayName) {
  MODELC_TRY(mapping.init(path));
  return initFromMemory(mapping.bytes(), displayName);
}

Status Bundle::initFromMemory(Bytes file, const char *displayName) {
  MODELC_TRY(nameText.allocate(std::strlen(displayName) + 1));
  std::memcpy(nameText.data(), displayName, nameText.size());

  format::Header header{};
  MODELC_TRY(readHeader(name(), file, header));
  MODELC_TRY(flatbuffer.allocate(header.flatbufferSize));
  std::memcpy(flatbuffer.data(), file.data() + sizeof(header), flatbuffer.size());
  MODELC_TRY(verifyFlatBuffer(name(), header, flatbuffer));
  root = schema::GetBundle(flatbuffer.data());
  MODELC_TRY(verifySegments(name(), file, header, *root));
  MODELC_TRY(verifySchedule(name(), *root));

  dataSection = file.subspan(format::dataOffset(header.flatbufferSize));
  summary = {.input_count = root->inputs()->size(),
             .output_count = root->outputs()->size(),
             .symbol_count = root->symbols()->size(),
             .data = file.data(),
             .size = file.size()};
  MODELC_TRY(describeSymbols());
  return describeTensors();
}

Bytes Bundle::segment(uint32_t index) const {
  const schema::DataSegment &segment = *root->segments()->Get(index);
  return dataSection.subspan(segment.offset(), segment.size());
}

Status Bundle::describeSymbols() {
  MODELC_TRY(symbolInfos.allocate(summary.symbol_count));
  modelc_symbol_info *next = symbolInfos.begin();
  for (const schema::Symbol *symbol : *root->symbols())
    *next++ = {symbol->name()->c_str(), symbol->min(), symbol->max()};
  return MODELC_OK;
}

Status Bundle::describeTensors() {
  const auto lists = {root->inputs(), root->outputs()};
  size_t axisCount = 0;
  for (const auto *list : lists)
    for (const schema::Tensor *tensor : *list)
      axisCount += tensor->shape()->size();
  MODELC_TRY(tensors.allocate(summary.input_count + summary.output_count));
  MODELC_TRY(axisSizes.allocate(axisCount));
  MODELC_TRY(axisSymbols.allocate(axisCount));

  modelc_tensor_info *next = tensors.begin();
  size_t axis = 0;
  for (const auto *list : lists) {
    for (const schema::Tensor *tensor : *list) {
      *next++ = {tensor->name()->c_str(), static_cast<modelc_type>(tensor->type()),
                 tensor->shape()->size(), axisSizes.data() + axis, axisSymbols.data() + axis};
      for (uint32_t size : *tensor->shape()) {
        const schema::Expression &node = *root->expressions()->Get(size);
        axisSizes[axis] = node.op() == schema::Operator::Constant ? node.value() : -1;
        if (node.op() == schema::Operator::Symbol)
          axisSymbols[axis] = symbolInfos[node.value()].name;
        ++axis;
      }
    }
  }
  return MODELC_OK;
}

} // namespace modelc::runtime
