#include "host/GeneratedInputs.h"

#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Expressions.h"
#include "host/Loading.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <random>

#include "Entries.h"
#include "ShellWord.h"

namespace modelc::host {

namespace {

using Dims = std::map<std::string, int64_t>;

/// The bits of a generated element. Those of 0.5 have no fraction, so noise can fill it.
uint64_t generateBits(modelc_type type, uint64_t noise) {
  switch (type) {
  case MODELC_TYPE_FLOAT16:
    return 0x3800 | noise >> 54;
  case MODELC_TYPE_BFLOAT16:
    return 0x3F00 | noise >> 57;
  case MODELC_TYPE_FLOAT32:
    return std::bit_cast<uint32_t>(0.5F) | noise >> 41;
  case MODELC_TYPE_FLOAT64:
    return std::bit_cast<uint64_t>(0.5) | noise >> 12;
  case MODELC_TYPE_FLOAT8_E4M3FN:
    return 0x30 | noise >> 61;
  case MODELC_TYPE_FLOAT8_E4M3FNUZ:
    return 0x38 | noise >> 61;
  case MODELC_TYPE_FLOAT8_E5M2:
    return 0x38 | noise >> 62;
  case MODELC_TYPE_FLOAT8_E5M2FNUZ:
    return 0x3C | noise >> 62;
  case MODELC_TYPE_FLOAT8_E8M0FNU:
    return 0x7E;
  default:
    // That is 0.5 as a 4-bit float.
    return 1;
  }
}

const Tensor *findTensor(const std::vector<Tensor> &tensors, const std::string &name) {
  auto found = std::ranges::find(tensors, name, &Tensor::name);
  return found == tensors.end() ? nullptr : &*found;
}

void checkDims(const schema::Bundle &schedule, const std::string &path, const Dims &dims,
               std::string_view flag) {
  std::vector<std::string> names;
  for (const schema::Symbol *symbol : *schedule.symbols()) {
    std::string name = symbol->name()->str();
    names.push_back(name);
    auto dim = dims.find(name);
    if (dim != dims.end() && (dim->second < symbol->min() || dim->second > symbol->max()))
      throw Refusal(concat(flag, " asks for ", name, "=", dim->second, ", but ", path,
                           " was compiled for ", name, "=", symbol->min(), "..", symbol->max(),
                           "\n  note: compile with --dim ", format::toShellWord(name), "=",
                           std::min(dim->second, symbol->min()), "..",
                           std::max(dim->second, symbol->max())));
  }
  for (const auto &[name, size] : dims)
    if (std::ranges::find(names, name) == names.end())
      throw Refusal(
          concat(path, " has no size named '", name, "'\n  note: ",
                 names.empty() ? "all its sizes are fixed" : "its sizes are " + join(names)));
}

void addDimsOfInputs(const modelc_entry_info &entry, const std::vector<Tensor> &inputs, Dims &dims,
                     std::string_view flag) {
  const Dims asked = dims;
  for (size_t index = 0; index < entry.input_count; ++index) {
    const modelc_tensor_info &info = *entry.inputs[index];
    const Tensor *tensor = findTensor(inputs, info.name);
    // The run reports a wrong rank.
    if (!tensor || tensor->shape.size() != info.rank)
      continue;
    for (uint32_t axis = 0; axis < info.rank; ++axis) {
      const char *symbol = info.symbols[axis];
      if (!symbol)
        continue;
      if (auto dim = asked.find(symbol); dim != asked.end() && dim->second != tensor->shape[axis])
        throw Refusal(concat(flag, " asks for ", symbol, "=", dim->second, ", but input '",
                             info.name, "' has ", symbol, "=", tensor->shape[axis]));
      dims.emplace(symbol, tensor->shape[axis]);
    }
  }
}

} // namespace

Tensor generateTensor(std::string name, modelc_type type, std::vector<int64_t> shape) {
  std::optional<size_t> bytes = byteSize(type, shape);
  if (!bytes)
    throw Refusal(concat("cannot generate input '", name, "' with shape ", formatShape(shape)));
  Tensor tensor{std::move(name), type, std::move(shape), std::vector<std::byte>(*bytes)};
  std::mt19937_64 random;
  size_t elementSize = modelc_type_size(type);
  for (size_t offset = 0; offset < *bytes; offset += elementSize) {
    uint64_t bits = generateBits(type, random());
    std::memcpy(&tensor.data[offset], &bits, elementSize);
  }
  return tensor;
}

void generateMissingInputs(const modelc_bundle &bundle, const modelc_entry_info &entry,
                           const std::string &path, const Dims &dims, std::vector<Tensor> &inputs,
                           std::string_view flag) {
  const schema::Bundle &schedule = scheduleOf(bundle);
  checkDims(schedule, path, dims, flag);
  Dims known = dims;
  addDimsOfInputs(entry, inputs, known, flag);

  std::vector<int64_t> symbols;
  for (const schema::Symbol *symbol : *schedule.symbols()) {
    auto dim = known.find(symbol->name()->str());
    symbols.push_back(dim == known.end() ? symbol->max() : dim->second);
  }
  format::Entry own = format::getEntry(schedule, 0);
  while (own.name != std::string_view(entry.name))
    own = format::getEntry(schedule, own.index + 1);
  for (const schema::Growth *growth : own.growths)
    if (!growth->replaces())
      symbols[growth->symbol()] = schedule.symbols()->Get(growth->symbol())->min();
  std::vector<int64_t> sizes = evaluateAll(schedule, symbols);
  for (const schema::Tensor *input : own.inputs) {
    if (findTensor(inputs, input->name()->str()))
      continue;
    std::vector<int64_t> shape;
    for (uint32_t size : *input->shape())
      shape.push_back(sizes[size]);
    inputs.push_back(generateTensor(input->name()->str(), static_cast<modelc_type>(input->type()),
                                    std::move(shape)));
  }
}

} // namespace modelc::host
