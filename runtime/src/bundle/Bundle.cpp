#include "bundle/Bundle.h"

#include "ShellWord.h"
#include "bundle/FileVerifier.h"
#include "bundle/ScheduleVerifier.h"
#include "bundle/Tensors.h"

#include <cstring>

namespace modelc::runtime {

static_assert(static_cast<int>(schema::ElementType::MAX) == MODELC_TYPE_UINT2,
              "add the new type to modelc.h and ElementTypes.h");

Status Bundle::initFromFile(const char *path, const char *displayName) {
  MODELC_TRY(mapping.init(path));
  return initFromMemory(mapping.bytes(), displayName);
}

Status Bundle::initFromDescriptor(int descriptor, uint64_t offset, uint64_t size,
                                  const char *displayName) {
  MODELC_TRY(mapping.init(descriptor, offset, size, displayName));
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
  summary = {.symbol_count = root->symbols()->size(),
             .data = file.data(),
             .size = file.size(),
             .state_count = root->states()->size()};
  headerChecksum = header.headerChecksum;
  MODELC_TRY(describeSymbols());
  MODELC_TRY(describeTensors());
  return describeEntries();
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
  const auto lists = {root->inputs(), root->outputs(), root->states()};
  size_t axisCount = 0;
  for (const auto *list : lists)
    for (const schema::Tensor *tensor : *list)
      axisCount += tensor->shape()->size();
  MODELC_TRY(
      tensors.allocate(root->inputs()->size() + root->outputs()->size() + summary.state_count));
  MODELC_TRY(axisSizes.allocate(axisCount));
  MODELC_TRY(axisSymbols.allocate(axisCount));

  modelc_tensor_info *next = tensors.begin();
  size_t axis = 0;
  for (const auto *list : lists) {
    for (const schema::Tensor *tensor : *list) {
      *next++ = {tensor->name()->c_str(),   static_cast<modelc_type>(tensor->type()),
                 tensor->shape()->size(),   axisSizes.data() + axis,
                 axisSymbols.data() + axis, tensor->scale(),
                 tensor->zero_point()};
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

Status Bundle::describeEntries() {
  MODELC_TRY(tensorAddresses.allocate(tensors.size()));
  for (size_t index = 0; index < tensors.size(); ++index)
    tensorAddresses[index] = &tensors[index];
  MODELC_TRY(entryList.allocate(format::countEntries(*root)));
  for (uint32_t index = 0; index < entryList.size(); ++index) {
    format::Entry own = format::getEntry(*root, index);
    entryList[index] = {own,
                        {own.name, own.inputs.size(), tensorAddresses.data() + own.inputs.first,
                         own.outputs.size(),
                         tensorAddresses.data() + inputs().size() + own.outputs.first,
                         own.inputs.first, own.outputs.first},
                        inputs().subspan(own.inputs.first, own.inputs.size()),
                        outputs().subspan(own.outputs.first, own.outputs.size())};
    summary.entry_count += own.isAlternative ? 0 : 1;
  }
  summary.input_count = entryList[0].info.input_count;
  summary.output_count = entryList[0].info.output_count;
  return MODELC_OK;
}

Status Bundle::findEntry(const char *wanted, const Entry *&entry) const {
  for (const Entry &each : entryList) {
    if (!each.isAlternative && (!wanted || std::strcmp(each.name, wanted) == 0)) {
      entry = &each;
      return MODELC_OK;
    }
  }
  fail(MODELC_INVALID_ARGUMENT, "%s has no entry named '%s'", name(), wanted);
  const char *separator = "\n  note: its entries are ";
  for (const Entry &each : entryList)
    if (!each.isAlternative)
      appendToError("%s'%s'", std::exchange(separator, ", "), each.name);
  return MODELC_INVALID_ARGUMENT;
}

void noteNames(const char *kind, std::span<const modelc_tensor_info> infos) {
  if (infos.empty())
    return appendToError("\n  note: it has no %ss", kind);
  appendToError("\n  note: its %ss are ", kind);
  const char *separator = "";
  for (const modelc_tensor_info &info : infos)
    appendToError("%s'%s'", std::exchange(separator, ", "), info.name);
}

Status Bundle::find(const char *kind, std::span<const modelc_tensor_info> infos, const char *wanted,
                    uint32_t &index) const {
  if (!wanted)
    return fail(MODELC_INVALID_ARGUMENT, "a given %s has no name", kind);
  for (index = 0; index < infos.size(); ++index)
    if (std::strcmp(infos[index].name, wanted) == 0)
      return MODELC_OK;
  fail(MODELC_INVALID_ARGUMENT, "%s has no %s named '%s'", name(), kind, wanted);
  noteNames(kind, infos);
  return MODELC_INVALID_ARGUMENT;
}

Status Bundle::checkFixedParts(const char *kind, const modelc_tensor &tensor,
                               const modelc_tensor_info &expected) const {
  if (tensor.type != expected.type) {
    const char *type = describeType(tensor.type).name;
    return fail(MODELC_INVALID_ARGUMENT, "%s '%s' has type %s, but %s takes %s", kind, tensor.name,
                type ? type : "unknown", name(), describeType(expected.type).name);
  }
  if (tensor.rank != 0 && !tensor.shape)
    return fail(MODELC_INVALID_ARGUMENT, "%s '%s' has a null shape", kind, tensor.name);
  if (tensor.rank != expected.rank)
    return failOnShape(kind, tensor, expected);
  for (uint32_t axis = 0; axis < tensor.rank; ++axis)
    if (tensor.shape[axis] < 0 ||
        (expected.shape[axis] >= 0 && tensor.shape[axis] != expected.shape[axis]))
      return failOnShape(kind, tensor, expected);
  return MODELC_OK;
}

Status Bundle::checkRange(const char *kind, const char *tensor, uint32_t index,
                          int64_t size) const {
  const modelc_symbol_info &symbol = symbolInfos[index];
  if (size >= symbol.min && size <= symbol.max)
    return MODELC_OK;
  fail(MODELC_INVALID_ARGUMENT,
       "%s '%s' has %s=%" PRId64 ", but %s was compiled for %s=%" PRId64 "..%" PRId64
       "\n  note: compile with --dim ",
       kind, tensor, symbol.name, size, name(), symbol.name, symbol.min, symbol.max);
  format::putShellWord(symbol.name, [](std::string_view piece) {
    appendToError("%.*s", static_cast<int>(piece.size()), piece.data());
  });
  appendToError("=%" PRId64 "..%" PRId64, std::min(size, symbol.min), std::max(size, symbol.max));
  return MODELC_INVALID_ARGUMENT;
}

Status Bundle::failOnShape(const char *kind, const modelc_tensor &tensor,
                           const modelc_tensor_info &expected) const {
  fail(MODELC_INVALID_ARGUMENT, "%s '%s' has shape ", kind, tensor.name);
  appendShape(tensor);
  appendToError(", but %s takes [", name());
  for (uint32_t axis = 0; axis < expected.rank; ++axis) {
    appendToError("%s", axis == 0 ? "" : ", ");
    if (expected.shape[axis] >= 0)
      appendToError("%" PRId64, expected.shape[axis]);
    else
      appendToError("%s", expected.symbols[axis] ? expected.symbols[axis] : "?");
  }
  appendToError("]");
  return MODELC_INVALID_ARGUMENT;
}

} // namespace modelc::runtime
