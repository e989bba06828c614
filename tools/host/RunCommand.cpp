#include "Commands.h"
#include "Errors.h"
#include "Loading.h"
#include "Npy.h"
#include "Report.h"

#include <filesystem>
#include <iostream>

namespace modelc::host {

namespace {

constexpr Option kOutputDirOption = {
    .name = "--output-dir",
    .value = "DIR",
    .help = "Write each output to DIR/NAME.npy, instead of printing a summary"};

void writeOutputs(std::span<const modelc_tensor> outputs, const std::filesystem::path &folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    throw Refusal(concat(folder.string(), ": cannot create the folder: ", error.message()));

  std::vector<std::string> names;
  for (const modelc_tensor &output : outputs)
    names.emplace_back(output.name);
  std::vector<std::string> files = npyFileNames(names);
  for (size_t index = 0; index < outputs.size(); ++index) {
    std::string path = (folder / files[index]).string();
    writeNpy(path, outputs[index]);
    std::cout << names[index] << ": " << path << "\n";
  }
}

int run(const Arguments &arguments) {
  std::vector<Tensor> inputs = readInputs(arguments);
  Owned<modelc_bundle> bundle = openBundle(arguments.operand);
  adoptRawTypes(inputs, *bundle);
  LoadedModel model(*bundle, arguments);
  std::span<const modelc_tensor> outputs = model.run(viewsOf(inputs));
  if (std::optional<std::string> folder = arguments.value(kOutputDirOption.name)) {
    writeOutputs(outputs, *folder);
    return kExitSuccess;
  }
  for (const modelc_tensor &output : outputs)
    std::cout << summarize(output) << "\n";
  return kExitSuccess;
}

} // namespace

Command runCommand() {
  return {.name = "run",
          .operand = "BUNDLE",
          .summary = "Run a bundle on inputs from .npy files",
          .options = {kInputOption, kOutputDirOption, kDeviceOption},
          .run = run};
}

} // namespace modelc::host
