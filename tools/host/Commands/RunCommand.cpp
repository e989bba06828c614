#include "host/Cases/Comparison.h"
#include "host/Commands/Commands.h"
#include "host/Console/Report.h"
#include "host/Console/Summary.h"
#include "host/Errors.h"
#include "host/Files/Inputs.h"
#include "host/Files/Npy.h"
#include "host/Loading.h"

#include <cstdlib>
#include <filesystem>
#include <iostream>

namespace modelc::host {

namespace {

constexpr Option kOutputDirOption = {
    .name = "--output-dir",
    .value = "DIR",
    .help = "Write each output to DIR/NAME.npy, instead of printing a summary"};
constexpr Option kExpectOption = {
    .name = "--expect",
    .value = "FILE.npz",
    .help = "Compare the outputs with these, as `verify --export` writes"};
constexpr Option kToleranceOption = {
    .name = "--tolerance",
    .value = "SHARE",
    .help = "The error that passes, as a share of the largest value; default 1e-3"};

double parseTolerance(const Arguments &arguments) {
  std::string text = arguments.value(kToleranceOption.name).value_or(concat(kDefaultCaseTolerance));
  char *end = nullptr;
  double share = std::strtod(text.c_str(), &end);
  if (*end != '\0' || !(share >= 0))
    throw UsageError(concat("--tolerance takes a number such as 1e-3, not '", text, "'"));
  return share;
}

int compare(std::span<const modelc_tensor> outputs, const std::string &path, double tolerance) {
  std::optional<std::string> first;
  for (const auto &[name, error, agrees] : compareWithFile(outputs, path, tolerance)) {
    std::cout << name << (agrees ? ": agrees" : ": departs") << ", error " << error << "\n";
    if (!agrees && !first)
      first = name;
  }
  return first ? reportError(concat("'", *first, "' is the first output that departs from ", path))
               : kExitSuccess;
}

void writeOutputs(std::span<const modelc_tensor> outputs, const std::filesystem::path &folder,
                  const Arguments &arguments) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    throw Refusal(concat(folder.string(), ": cannot create the folder: ", error.message()));

  std::vector<std::string> names;
  for (const modelc_tensor &output : outputs)
    names.emplace_back(output.name);
  std::vector<std::string> files = npyFileNames(names);
  for (const std::string &file : files)
    arguments.refuseOverwriting((folder / file).string());
  for (size_t index = 0; index < outputs.size(); ++index) {
    std::string path = (folder / files[index]).string();
    writeNpy(path, outputs[index]);
    std::cout << names[index] << ": " << path << "\n";
  }
}

int run(const Arguments &arguments) {
  double tolerance = parseTolerance(arguments);
  InputFiles files(arguments);
  Owned<modelc_bundle> bundle = openBundle(arguments.operand);
  std::vector<Tensor> inputs = files.getTensors(*bundle, findEntry(*bundle, arguments));
  LoadedModel model(*bundle, arguments);
  std::span<const modelc_tensor> outputs = model.run(viewsOf(inputs));
  std::optional<std::string> folder = arguments.value(kOutputDirOption.name);
  if (folder)
    writeOutputs(outputs, *folder, arguments);
  if (std::optional<std::string> expected = arguments.value(kExpectOption.name))
    return compare(outputs, *expected, tolerance);
  for (const modelc_tensor &output : outputs.first(folder ? 0 : outputs.size()))
    std::cout << summarize(output) << "\n";
  return kExitSuccess;
}

} // namespace

Command runCommand() {
  return {.name = "run",
          .operand = "BUNDLE",
          .summary = "Run a bundle on inputs from files",
          .options = {kInputOption, kOutputDirOption, kExpectOption, kToleranceOption, kEntryOption,
                      kDeviceOption},
          .examples = {"model.mcb --input image=cat.jpg",
                       "model.mcb --input inputs.npz --output-dir out"},
          .run = run};
}

} // namespace modelc::host
