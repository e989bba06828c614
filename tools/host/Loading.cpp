#include "host/Loading.h"

#include "Entries.h"
#include "FileFormat.h"
#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Threads.h"

namespace modelc::host {

namespace {

template <typename Handle, typename Create, typename... Parameters>
Owned<Handle> own(Create create, Parameters... parameters) {
  Handle *handle = nullptr;
  check(create(parameters..., &handle));
  return Owned<Handle>(handle);
}

} // namespace

std::vector<std::pair<std::string, std::string>> assignmentsOf(const Arguments &arguments,
                                                               const Option &option) {
  std::vector<std::pair<std::string, std::string>> assignments;
  for (const std::string &text : arguments.values(option.name)) {
    size_t equals = text.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == text.size())
      throw UsageError(concat(option.name, " takes ", option.value, ", not '", text, "'"));
    assignments.emplace_back(text.substr(0, equals), text.substr(equals + 1));
  }
  return assignments;
}

std::map<std::string, int64_t> sizesOf(const Arguments &arguments, const Option &option) {
  std::map<std::string, int64_t> sizes;
  for (const auto &[name, text] : assignmentsOf(arguments, option)) {
    std::optional<int64_t> size = parseCount(text);
    if (!size)
      throw UsageError(
          concat(option.name, " takes one size here, such as ", name, "=8, not '", text, "'"));
    if (!sizes.emplace(name, *size).second)
      throw UsageError(concat(option.name, " gives '", name, "' more than once"));
  }
  return sizes;
}

unsigned countOf(const Arguments &arguments, const Option &option, unsigned otherwise) {
  constexpr int64_t kLargest = 200'000;
  std::optional<std::string> text = arguments.value(option.name);
  if (!text)
    return otherwise;
  std::optional<int64_t> count = parseCount(*text);
  if (!count || *count < 1 || *count > kLargest)
    throw UsageError(
        concat(option.name, " takes a number from 1 to ", kLargest, ", not '", *text, "'"));
  return static_cast<unsigned>(*count);
}

Owned<modelc_bundle> openBundle(const std::string &path, const modelc_bundle_options *options) {
  return own<modelc_bundle>(modelc_bundle_open_file, path.c_str(), options);
}

const schema::Bundle &scheduleOf(const modelc_bundle &bundle) {
  const auto *file = static_cast<const std::byte *>(modelc_bundle_get_info(&bundle)->data);
  return *schema::GetBundle(file + sizeof(format::Header));
}

const modelc_entry_info &findEntry(const modelc_bundle &bundle, const Arguments &arguments) {
  std::optional<std::string> wanted = arguments.value(kEntryOption.name);
  std::vector<std::string> names;
  while (const modelc_entry_info *entry = modelc_bundle_get_entry(&bundle, names.size())) {
    if (!wanted || entry->name == *wanted)
      return *entry;
    names.push_back(concat("'", entry->name, "'"));
  }
  throw Refusal(concat(arguments.operand, " has no entry named '", wanted.value_or(""),
                       "'\n  note: its entries are ", join(names)));
}

Owned<modelc_device> openDevice(const std::string &selector) {
  modelc_device_options options{.struct_size = sizeof(options), .selector = selector.c_str()};
  return own<modelc_device>(modelc_device_create, &options);
}

void noteIfSoftware(const modelc_device_info &device) {
  if (device.kind == MODELC_DEVICE_KIND_SOFTWARE)
    reportNote(concat(device.name, " is a software device: it runs on the CPU, not on a GPU"));
}

std::string describeChoice(const modelc_model_info &model) {
  std::string text = concat("program ", model.program_index, " (", model.target, ") runs");
  if (model.self_check != MODELC_SELF_CHECK_NONE)
    text += ", and has passed the self-check";
  std::istringstream reasons(model.reason);
  for (std::string line; std::getline(reasons, line);)
    text += "\n  " + line;
  return text;
}

LoadedModel::LoadedModel(modelc_bundle &bundle, const Arguments &arguments)
    : device(openDevice(arguments.value(kDeviceOption.name).value_or(""))) {
  for (const schema::Growth *growth : format::allOf(scheduleOf(bundle).growths()))
    grows = grows || format::grows(scheduleOf(bundle), *growth);
  noteIfSoftware(*modelc_device_get_info(device.get()));
  modelc_model_options options{.struct_size = sizeof(options), .parallel_for = runOnAllCores};
  model = own<modelc_model>(modelc_model_create, device.get(), &bundle, &options);
  if (const modelc_model_info &info = *modelc_model_get_info(model.get()); info.program_index != 0)
    reportNote(describeChoice(info));
  modelc_session_options growing{.struct_size = sizeof(growing), .grow_on_demand = 1};
  session = own<modelc_session>(modelc_session_create, model.get(), &growing);
  check(modelc_session_select_entry(session.get(), findEntry(bundle, arguments).name));
  if (uint64_t bytes = modelc_model_get_info(model.get())->system_memory_bytes)
    reportNote(concat("the GPU's memory is full, so ", bytes,
                      " bytes of the model are in system memory, which is much slower"));
}

std::span<const modelc_tensor> LoadedModel::run(std::span<const modelc_tensor> inputs) {
  const modelc_tensor *outputs = nullptr;
  check(modelc_session_run(session.get(), inputs.data(), inputs.size(), &outputs));
  return {outputs, modelc_session_get_info(session.get())->entry->output_count};
}

void LoadedModel::rewind() {
  if (grows)
    check(modelc_session_truncate_state(session.get(), nullptr, 0));
}

} // namespace modelc::host
