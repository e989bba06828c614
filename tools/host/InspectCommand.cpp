#include "Commands.h"
#include "Expressions.h"
#include "Features.h"
#include "FileFormat.h"
#include "Loading.h"
#include "Report.h"

#include <array>
#include <charconv>
#include <iostream>

namespace modelc::host {

namespace {

using Tensors = flatbuffers::Vector<flatbuffers::Offset<schema::Tensor>>;

std::string describeQuantization(const schema::Tensor &tensor) {
  if (tensor.scale() == 0)
    return "";
  // The shortest text that gives the same float back.
  std::array<char, 32> scale{};
  std::to_chars(scale.data(), scale.data() + scale.size() - 1, tensor.scale());
  return concat("scale ", scale.data(), ", zero point ", tensor.zero_point());
}

void printTensors(const schema::Bundle &bundle, std::string_view title, const Tensors &tensors) {
  Table table("llll");
  for (const schema::Tensor *tensor : tensors) {
    std::vector<std::string> sizes;
    for (uint32_t size : *tensor->shape())
      sizes.push_back(formatExpression(bundle, size));
    table.add({tensor->name()->str(), modelc_type_name(static_cast<modelc_type>(tensor->type())),
               concat("[", join(sizes), "]"), describeQuantization(*tensor)});
  }
  std::cout << title << (tensors.empty() ? ": none\n" : ":\n");
  table.print(std::cout);
}

std::string describeGrowth(const schema::Bundle &bundle, uint32_t symbol) {
  if (bundle.growths())
    for (const schema::Growth *growth : *bundle.growths())
      if (growth->symbol() == symbol)
        return concat(", which each run makes ", formatExpression(bundle, growth->next()));
  return "";
}

void printSelfCheck(const schema::Bundle &bundle, const schema::SelfCheck &check) {
  Table table("lll");
  auto add = [&](const Tensors &tensors, const auto &tests, bool areOutputs) {
    for (uint32_t index = 0; index < tests.size(); ++index) {
      const schema::TestTensor &test = *tests[index];
      std::vector<int64_t> shape(test.shape()->begin(), test.shape()->end());
      table.add({tensors[index]->name()->str(), formatShape(shape),
                 areOutputs ? concat("expected within ", test.tolerance()) : "given"});
    }
  };
  add(*bundle.inputs(), *check.inputs(), false);
  add(*bundle.outputs(), *check.outputs(), true);
  std::cout << "self-check:\n";
  table.print(std::cout);
}

std::string describe(const schema::Requirements &needs) {
  std::vector<std::string> parts;
  auto add = [&](uint64_t amount, std::string_view what) {
    if (amount != 0)
      parts.push_back(concat(what, "=", amount));
  };
  add(needs.subgroup_size(), "subgroup_size");
  add(needs.workgroup_size(), "workgroup_size");
  add(needs.shared_memory_bytes(), "shared_memory_bytes");
  add(needs.storage_buffers(), "storage_buffers");
  add(needs.binding_bytes(), "binding_bytes");
  for (schema::Feature feature : *needs.features())
    parts.emplace_back(format::featureName(feature));
  return parts.empty() ? "none" : join(parts);
}

std::string totalSize(const schema::Program &program, schema::BufferKind kind) {
  uint64_t bytes = 0;
  for (const schema::Buffer *buffer : *program.buffers())
    if (buffer->kind() == kind)
      bytes += buffer->size();
  return formatBytes(bytes);
}

void printDispatches(const schema::Bundle &bundle, const schema::Program &program) {
  std::vector<int64_t> maxima;
  for (const schema::Symbol *symbol : *bundle.symbols())
    maxima.push_back(symbol->max());
  std::vector<int64_t> sizes = evaluateAll(bundle, maxima);

  Table table("rlrll");
  table.add({"#", "kernel", "workgroups", "tiling", "nodes"});
  size_t index = 0;
  for (const schema::Dispatch *dispatch : *program.dispatches()) {
    std::vector<std::string> nodes;
    for (const flatbuffers::String *node : *dispatch->nodes())
      nodes.push_back(node->str());
    table.add({std::to_string(index++), program.kernels()->Get(dispatch->kernel())->name()->str(),
               std::to_string(sizes[dispatch->workgroups()]), dispatch->tiling()->str(),
               join(nodes)});
  }
  std::cout << (maxima.empty() ? "\n" : "\n  with every size at its maximum:\n");
  table.print(std::cout);
}

/// The places where the host must wait for the device before it can go on.
size_t countReadBacks(const flatbuffers::Vector<flatbuffers::Offset<schema::Step>> &steps) {
  size_t count = 0;
  for (const schema::Step *step : steps) {
    if (const schema::Read *read = step->action_as_Read())
      count += read->deferred() ? 0 : 1;
    else if (const schema::If *branch = step->action_as_If())
      count += countReadBacks(*branch->then_steps()) + countReadBacks(*branch->else_steps());
    else if (const schema::While *loop = step->action_as_While())
      count += countReadBacks(*loop->body());
    else if (const schema::Repeat *repeat = step->action_as_Repeat())
      count += countReadBacks(*repeat->body());
  }
  return count;
}

void printProgram(const schema::Bundle &bundle, uint32_t index) {
  const schema::Program &program = *bundle.programs()->Get(index);
  std::cout << "\nprogram " << index << ":"
            << "\n  target: " << program.target()->str()
            << "\n  requirements: " << describe(*program.requirements())
            << "\n  dispatches: " << program.dispatches()->size()
            << "\n  kernels: " << program.kernels()->size()
            << "\n  read-backs: " << countReadBacks(*program.entries()->Get(0)->steps())
            << "\n  activation memory: " << totalSize(program, schema::BufferKind::Arena)
            << "\n  weights: " << totalSize(program, schema::BufferKind::Constant) << "\n";
  if (bundle.states()->size() > 0)
    std::cout << "  state memory: " << totalSize(program, schema::BufferKind::State) << "\n";
  if (program.dispatches()->size() > 0)
    printDispatches(bundle, program);
}

void printChoice(const LoadedModel &loaded) {
  const modelc_model_info &info = *modelc_model_get_info(loaded.model.get());
  std::cout << "\non " << modelc_device_get_info(loaded.device.get())->name << ":\n  "
            << describeChoice(info) << "\n";
}

int inspect(const Arguments &arguments) {
  Owned<modelc_bundle> handle = openBundle(arguments.operand);
  const schema::Bundle &bundle = scheduleOf(*handle);
  const schema::Provenance &provenance = *bundle.provenance();
  std::cout << "bundle: " << arguments.operand
            << "\nsize: " << formatBytes(modelc_bundle_get_info(handle.get())->size)
            << "\nformat version: " << format::kVersion
            << "\ncompiler version: " << provenance.compiler_version()->str()
            << "\nflags: " << provenance.flags()->str()
            << "\nsource hash: " << provenance.source_hash()->str() << "\n\n";

  printTensors(bundle, "inputs", *bundle.inputs());
  printTensors(bundle, "outputs", *bundle.outputs());
  if (bundle.states()->size() > 0)
    printTensors(bundle, "states", *bundle.states());
  if (bundle.symbols()->size() > 0)
    std::cout << "sizes:\n";
  for (uint32_t index = 0; index < bundle.symbols()->size(); ++index) {
    const schema::Symbol &symbol = *bundle.symbols()->Get(index);
    std::cout << "  " << symbol.name()->str() << "=" << symbol.min() << ".." << symbol.max()
              << describeGrowth(bundle, index) << "\n";
  }
  if (bundle.self_check())
    printSelfCheck(bundle, *bundle.self_check());

  for (uint32_t index = 0; index < bundle.programs()->size(); ++index)
    printProgram(bundle, index);
  if (arguments.has(kDeviceOption.name))
    printChoice(LoadedModel(*handle, arguments));
  return kExitSuccess;
}

} // namespace

Command inspectCommand() {
  return {.name = "inspect",
          .operand = "BUNDLE",
          .summary = "Verify a bundle and describe what it holds",
          .options = {{.name = kDeviceOption.name,
                       .value = kDeviceOption.value,
                       .help = "Also load it on this device, and say which program runs and why"}},
          .run = inspect};
}

} // namespace modelc::host
