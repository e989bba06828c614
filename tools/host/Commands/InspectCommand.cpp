#include "Entries.h"
#include "FileFormat.h"
#include "InspectPage.inc"
#include "host/Commands/BundleFacts.h"
#include "host/Commands/Commands.h"
#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Expressions.h"
#include "host/Files/WholeFiles.h"
#include "host/Loading.h"

#include <array>
#include <charconv>
#include <iostream>

namespace modelc::host {

namespace {

constexpr Option kHtmlOption = {.name = "--html",
                                .value = "FILE",
                                .help = "Write one page that needs no other file",
                                .writes = true};
constexpr Option kProfileOption = {.name = "--profile",
                                   .value = "FILE",
                                   .help = "Show there the times from `bench --profile --json`"};
/// The word in the page whose place the data takes.
constexpr std::string_view kPageData = "PAGE_DATA";

using Tensors = format::Tables<schema::Tensor>;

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
  std::cout << title << (tensors.size() == 0 ? ": none\n" : ":\n");
  table.print(std::cout);
}

std::string describeGrowth(const schema::Bundle &bundle, uint32_t symbol) {
  for (const schema::Growth *growth : format::allOf(bundle.growths()))
    if (growth->symbol() == symbol && format::grows(bundle, *growth))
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
  add(format::allOf(bundle.inputs()), *check.inputs(), false);
  add(format::allOf(bundle.outputs()), *check.outputs(), true);
  std::cout << "self-check:\n";
  table.print(std::cout);
}

void printDispatches(const schema::Bundle &bundle, const schema::Program &program) {
  std::vector<int64_t> sizes = evaluateAtMaxima(bundle);
  Table table("rlrll");
  table.add({"#", "kernel", "workgroups", "tiling", "nodes"});
  size_t index = 0;
  for (const schema::Dispatch *dispatch : *program.dispatches()) {
    table.add({std::to_string(index++), program.kernels()->Get(dispatch->kernel())->name()->str(),
               std::to_string(sizes[dispatch->workgroups()]), dispatch->tiling()->str(),
               join(listNodes(*dispatch))});
  }
  std::cout << (flatbuffers::VectorLength(bundle.symbols()) == 0
                    ? "\n"
                    : "\n  with every size at its maximum:\n");
  table.print(std::cout);
}

void printProgram(const schema::Bundle &bundle, uint32_t index) {
  const schema::Program &program = *bundle.programs()->Get(index);
  std::vector<std::string> needs = listRequirements(program);
  size_t imageKernels = 0;
  for (const schema::Kernel *kernel : *program.kernels())
    imageKernels += kernel->replaces() ? 1 : 0;
  std::cout << "\nprogram " << index << ":"
            << "\n  target: " << program.target()->str()
            << "\n  requirements: " << (needs.empty() ? "none" : join(needs))
            << "\n  dispatches: " << program.dispatches()->size()
            << "\n  kernels: " << program.kernels()->size() - imageKernels
            << "\n  read-backs: " << countReadBacks(program) << "\n  activation memory: "
            << formatBytes(countBytes(program, schema::BufferKind::Arena))
            << "\n  weights: " << formatBytes(countBytes(program, schema::BufferKind::Constant))
            << "\n";
  if (imageKernels != 0)
    std::cout << "  further kernels for images in place: " << imageKernels << "\n";
  for (auto [lanes, count] : countKernelsBySubgroupSize(program))
    std::cout << "  kernels that need subgroups of " << lanes << ": " << count << "\n";
  if (bundle.states()->size() > 0)
    std::cout << "  state memory: " << formatBytes(countBytes(program, schema::BufferKind::State))
              << "\n";
  if (program.dispatches()->size() > 0)
    printDispatches(bundle, program);
}

void printChoice(const LoadedModel &loaded) {
  const modelc_model_info &info = *modelc_model_get_info(loaded.model.get());
  std::cout << "\non " << modelc_device_get_info(loaded.device.get())->name << ":\n  "
            << describeChoice(info) << "\n";
}

void printBundle(const std::string &path, const modelc_bundle &handle) {
  const schema::Bundle &bundle = scheduleOf(handle);
  const schema::Provenance &provenance = *bundle.provenance();
  std::cout << "bundle: " << path
            << "\nsize: " << formatBytes(modelc_bundle_get_info(&handle)->size)
            << "\nformat version: " << readFormatVersion(handle)
            << "\ncompiler version: " << provenance.compiler_version()->str()
            << "\nflags: " << provenance.flags()->str()
            << "\nsource hash: " << provenance.source_hash()->str() << "\n\n";

  for (uint32_t index = 0; index < format::countEntries(bundle); ++index) {
    format::Entry entry = format::getEntry(bundle, index);
    if (entry.isAlternative)
      continue;
    std::string owner =
        modelc_bundle_get_info(&handle)->entry_count == 1 ? "" : concat(" of '", entry.name, "'");
    printTensors(bundle, "inputs" + owner, entry.inputs);
    printTensors(bundle, "outputs" + owner, entry.outputs);
  }
  if (bundle.states()->size() > 0)
    printTensors(bundle, "states", format::allOf(bundle.states()));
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
}

Json readProfile(const std::string &path, const modelc_bundle &bundle) {
  Json profile = readJson(path);
  if (profile["bundle_id"] != identify(bundle) || !profile["dispatches"].is_array())
    throw Refusal(concat(path, ": not a profile of this bundle\n"
                               "  note: `modelc bench BUNDLE --profile --json` prints one"));
  return profile;
}

/// With a '<', a name could end the script element that holds the data.
std::string formatForPage(const Json &data) {
  std::string text;
  for (char letter : formatJson(data))
    text += letter == '<' ? "\\u003c" : std::string(1, letter);
  return text;
}

int inspect(const Arguments &arguments) {
  std::optional<std::string> page = arguments.value(kHtmlOption.name);
  std::optional<std::string> profile = arguments.value(kProfileOption.name);
  if (profile && !page)
    throw UsageError("--profile goes only with --html");
  Owned<modelc_bundle> bundle = openBundle(arguments.operand);
  std::optional<LoadedModel> loaded;
  if (arguments.has(kDeviceOption.name))
    loaded.emplace(*bundle, arguments);
  Json document = describeBundle(arguments.operand, *bundle);
  if (loaded) {
    const modelc_model_info &info = *modelc_model_get_info(loaded->model.get());
    document["choice"] = {{"device", modelc_device_get_info(loaded->device.get())->name},
                          {"program", info.program_index},
                          {"reason", info.reason}};
  }
  if (page) {
    Json data = Json::object(
        {{"bundle", document}, {"profile", profile ? readProfile(*profile, *bundle) : Json()}});
    size_t gap = kPage.find(kPageData);
    writeFile(*page,
              {kPage.substr(0, gap), formatForPage(data), kPage.substr(gap + kPageData.size())});
  }
  if (arguments.has(kJsonOption.name)) {
    std::cout << formatJson(document) << "\n";
  } else if (!page) {
    printBundle(arguments.operand, *bundle);
    if (loaded)
      printChoice(*loaded);
  }
  return kExitSuccess;
}

} // namespace

Command inspectCommand() {
  return {.name = "inspect",
          .operand = "BUNDLE",
          .summary = "Verify a bundle and describe what it holds",
          .options = {{.name = kDeviceOption.name,
                       .value = kDeviceOption.value,
                       .help = "Also load it on this device, and say which program runs and why"},
                      kHtmlOption,
                      kProfileOption,
                      kJsonOption},
          .examples = {"model.mcb", "model.mcb --html model.html --profile times.json"},
          .run = inspect};
}

} // namespace modelc::host
