#include "host/Commands/BundleFacts.h"

#include "CompactSpirv.h"
#include "Entries.h"
#include "Features.h"
#include "FileFormat.h"
#include "Subgroups.h"
#include "host/Console/Report.h"
#include "host/Expressions.h"
#include "host/Loading.h"

#include <iomanip>
#include <set>

namespace modelc::host {

namespace {

template <typename Vector, typename Describe>
Json describeEach(const Vector *items, Describe describe) {
  Json described = Json::array();
  for (uint32_t index = 0; index < flatbuffers::VectorLength(items); ++index)
    described.push_back(describe(*items->Get(index)));
  return described;
}

std::string hashBytes(const void *data, size_t size) {
  return concat(std::hex, std::setw(16), std::setfill('0'), format::checksumOf(data, size));
}

std::string hashKernel(const schema::Kernel &kernel) {
  std::vector<uint32_t> words(kernel.spirv()->begin(), kernel.spirv()->end());
  if (kernel.compact()) {
    format::CompactSpirvReader reader({kernel.compact()->data(), kernel.compact()->size()});
    words.resize(reader.size());
    reader.expand(words.data());
  }
  return hashBytes(words.data(), words.size() * sizeof(uint32_t));
}

size_t countWaits(const flatbuffers::Vector<flatbuffers::Offset<schema::Step>> &steps) {
  size_t count = 0;
  for (const schema::Step *step : steps) {
    if (const schema::Read *read = step->action_as_Read())
      count += read->deferred() ? 0 : 1;
    else if (const schema::If *branch = step->action_as_If())
      count += countWaits(*branch->then_steps()) + countWaits(*branch->else_steps());
    else if (const schema::While *loop = step->action_as_While())
      count += countWaits(*loop->body());
    else if (const schema::Repeat *repeat = step->action_as_Repeat())
      count += countWaits(*repeat->body());
  }
  return count;
}

Json describeTensor(const schema::Bundle &bundle, const schema::Tensor &tensor) {
  Json shape = Json::array();
  for (uint32_t size : *tensor.shape()) {
    std::string formula = formatExpression(bundle, size);
    std::optional<int64_t> number = parseCount(formula);
    shape.push_back(number ? Json(*number) : Json(formula));
  }
  Json described =
      Json::object({{"name", tensor.name()->string_view()},
                    {"type", modelc_type_name(static_cast<modelc_type>(tensor.type()))},
                    {"shape", shape}});
  if (tensor.scale() != 0)
    described.update({{"scale", tensor.scale()}, {"zero_point", tensor.zero_point()}});
  return described;
}

Json describeEntry(const schema::Bundle &bundle, const format::Entry &entry) {
  auto describeAll = [&](const format::Tables<schema::Tensor> &tensors) {
    Json described = Json::array();
    for (const schema::Tensor *tensor : tensors)
      described.push_back(describeTensor(bundle, *tensor));
    return described;
  };
  std::set<std::string> read;
  for (const schema::Expression *node : *bundle.expressions())
    if (node->op() == schema::Operator::Element && node->value() >= entry.inputs.first &&
        node->value() < entry.inputs.last)
      read.insert(bundle.inputs()->Get(node->value())->name()->str());
  return Json::object({{"name", entry.name},
                       {"inputs_that_decide_sizes", read},
                       {"inputs", describeAll(entry.inputs)},
                       {"outputs", describeAll(entry.outputs)}});
}

Json describeProgram(const schema::Bundle &bundle, const schema::Program &program) {
  std::vector<int64_t> sizes = evaluateAtMaxima(bundle);
  uint32_t sharedSize = format::sharedSubgroupSize(program);
  auto describeKernel = [&](const schema::Kernel &kernel) {
    return Json::object({{"name", kernel.name()->string_view()},
                         {"workgroup_size", kernel.workgroup_size()},
                         {"subgroup_size", format::subgroupSizeOf(kernel, sharedSize)},
                         {"hash", hashKernel(kernel)}});
  };
  Json kernels = Json::array(), imageKernels = Json::array();
  for (const schema::Kernel *kernel : *program.kernels())
    (kernel->replaces() ? imageKernels : kernels).push_back(describeKernel(*kernel));
  auto describeDispatch = [&](const schema::Dispatch &dispatch) {
    return Json::object({{"kernel", dispatch.kernel()},
                         {"nodes", listNodes(dispatch)},
                         {"tiling", dispatch.tiling()->string_view()},
                         {"workgroups", sizes[dispatch.workgroups()]},
                         {"operations", sizes[dispatch.cost()]}});
  };
  auto describeActivation = [](const schema::Activation &tensor) {
    return Json::object({{"buffer", tensor.buffer()},
                         {"offset", tensor.offset()},
                         {"bytes", tensor.size()},
                         {"first", tensor.first()},
                         {"last", tensor.last()}});
  };
  return Json::object({{"target", program.target()->string_view()},
                       {"for_family", program.for_family()},
                       {"requirements", listRequirements(program)},
                       {"read_backs", countReadBacks(program)},
                       {"activation_bytes", countBytes(program, schema::BufferKind::Arena)},
                       {"weight_bytes", countBytes(program, schema::BufferKind::Constant)},
                       {"state_bytes", countBytes(program, schema::BufferKind::State)},
                       {"kernels", kernels},
                       {"image_kernels", imageKernels},
                       {"dispatches", describeEach(program.dispatches(), describeDispatch)},
                       {"activations", describeEach(program.activations(), describeActivation)}});
}

} // namespace

std::string identify(const modelc_bundle &bundle) {
  // The header has the FlatBuffer's checksum, and that has those of the weights.
  return hashBytes(modelc_bundle_get_info(&bundle)->data, sizeof(format::Header));
}

uint32_t readFormatVersion(const modelc_bundle &bundle) {
  format::Header header{};
  std::memcpy(&header, modelc_bundle_get_info(&bundle)->data, sizeof(header));
  return header.version;
}

std::vector<std::string> listRequirements(const schema::Program &program) {
  const schema::Requirements &needs = *program.requirements();
  std::vector<std::string> parts;
  auto add = [&](uint64_t amount, std::string_view what) {
    if (amount != 0)
      parts.push_back(concat(what, "=", amount));
  };
  add(format::sharedSubgroupSize(program), "subgroup_size");
  for (auto [lanes, count] : countKernelsBySubgroupSize(program))
    add(lanes, "subgroup_size");
  add(needs.workgroup_size(), "workgroup_size");
  add(needs.shared_memory_bytes(), "shared_memory_bytes");
  add(needs.storage_buffers(), "storage_buffers");
  add(needs.binding_bytes(), "binding_bytes");
  for (schema::Feature feature : *needs.features())
    parts.emplace_back(format::featureName(feature));
  return parts;
}

std::map<uint32_t, size_t> countKernelsBySubgroupSize(const schema::Program &program) {
  std::map<uint32_t, size_t> counts;
  for (const schema::Kernel *kernel : *program.kernels())
    if (kernel->subgroup_size() != 0 && !kernel->replaces())
      ++counts[kernel->subgroup_size()];
  return counts;
}

std::vector<std::string> listNodes(const schema::Dispatch &dispatch) {
  std::vector<std::string> nodes;
  for (const flatbuffers::String *node : *dispatch.nodes())
    nodes.push_back(node->str());
  return nodes;
}

uint64_t countBytes(const schema::Program &program, schema::BufferKind kind) {
  uint64_t bytes = 0;
  for (const schema::Buffer *buffer : *program.buffers())
    if (buffer->kind() == kind)
      bytes += buffer->size();
  return bytes;
}

size_t countReadBacks(const schema::Program &program) {
  size_t count = 0;
  for (const schema::Entry *entry : *program.entries())
    count += countWaits(*entry->steps());
  return count;
}

std::vector<int64_t> evaluateAtMaxima(const schema::Bundle &bundle) {
  std::vector<int64_t> maxima;
  for (const schema::Symbol *symbol : *bundle.symbols())
    maxima.push_back(symbol->max());
  return evaluateAll(bundle, maxima);
}

Json describeBundle(const std::string &path, const modelc_bundle &handle) {
  const schema::Bundle &bundle = scheduleOf(handle);
  const schema::Provenance &provenance = *bundle.provenance();
  auto tensor = [&](const schema::Tensor &each) { return describeTensor(bundle, each); };
  auto program = [&](const schema::Program &each) { return describeProgram(bundle, each); };
  auto symbol = [](const schema::Symbol &each) {
    return Json::object(
        {{"name", each.name()->string_view()}, {"min", each.min()}, {"max", each.max()}});
  };
  Json entries = Json::array();
  for (uint32_t index = 0; index < format::countEntries(bundle); ++index)
    if (format::Entry entry = format::getEntry(bundle, index); !entry.isAlternative)
      entries.push_back(describeEntry(bundle, entry));
  return Json::object({{"path", path},
                       {"bundle_id", identify(handle)},
                       {"bytes", modelc_bundle_get_info(&handle)->size},
                       {"format_version", readFormatVersion(handle)},
                       {"compiler_version", provenance.compiler_version()->string_view()},
                       {"flags", provenance.flags()->string_view()},
                       {"source_hash", provenance.source_hash()->string_view()},
                       {"has_self_check", bundle.self_check() != nullptr},
                       {"inputs", entries[0]["inputs"]},
                       {"outputs", entries[0]["outputs"]},
                       {"entries", entries},
                       {"states", describeEach(bundle.states(), tensor)},
                       {"sizes", describeEach(bundle.symbols(), symbol)},
                       {"programs", describeEach(bundle.programs(), program)}});
}

} // namespace modelc::host
