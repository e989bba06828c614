#include "TuneCommand.h"

#include "CompileCommand.h"
#include "Tuner.h"
#include "compiler/Driver/Compile.h"
#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Loading.h"

#include <algorithm>

namespace modelc::host {
namespace {

constexpr Option kOutputOption = {.name = "--output",
                                  .shortName = "-o",
                                  .value = "FILE",
                                  .help = "The tuning file to write",
                                  .required = true,
                                  .writes = true};
constexpr Option kTargetOption = {
    .name = "--target", .value = "NAME", .help = "As for compile, but the default is native"};
constexpr Option kAtOption = {.name = "--at",
                              .value = "NAME=N",
                              .help = "A symbolic size to tune for; the default is its maximum",
                              .repeats = true};
constexpr Option kCandidatesOption = {
    .name = "--candidates", .value = "N", .help = "The most for each dispatch; default 12"};
constexpr Option kExportOption = {.name = "--export",
                                  .value = "DIR",
                                  .help = "Leave the timing to `modelc-run trials DIR` elsewhere"};

int tune(const Arguments &arguments) {
  CompileOptions options = parseCompileOptions(arguments);
  options.targets = {arguments.value(kTargetOption.name).value_or("native")};
  std::optional<std::string> exported = arguments.value(kExportOption.name);
  for (const Option &option : {kBudgetOption, kTimeoutOption, kDeviceOption})
    if (exported && arguments.has(option.name))
      throw UsageError(concat("with --export, give ", option.name, " to `modelc-run trials`"));

  // Sums in another order round differently, and more so if their inputs were rounded to halves.
  bool isExact = arguments.value("--precision").value_or("fp32") == "fp32";
  TuneRequest request{.modelPath = options.modelPath,
                      .outputPath = options.outputPath,
                      .folder = TrialFolder(exported.value_or(options.outputPath + ".trials")),
                      .sizes = sizesOf(arguments, kAtOption),
                      .inputs = InputFiles(arguments),
                      .candidates = countOf(arguments, kCandidatesOption, 12),
                      .tolerance = isExact ? 1e-4 : 1e-2};
  for (const std::string &path : request.folder.listFiles())
    arguments.refuseOverwriting(path);
  std::optional<TrialRunner> runner;
  if (!exported)
    runner.emplace(request.folder, arguments);
  options.tune = [&](const TunableModel &model) {
    runner ? tuneHere(model, request, *runner) : tuneElsewhere(model, request);
  };
  return compileOrReport(options, arguments);
}

} // namespace

Command tuneCommand() {
  std::vector<Option> options = {kOutputOption,     kTargetOption, kBudgetOption,
                                 kCandidatesOption, kAtOption,     kInputOption,
                                 kTimeoutOption,    kDeviceOption, kExportOption};
  // The rest of compile's options shape the dispatches, so they must be the same for both.
  for (const Option &option : compileCommand().options)
    if (std::ranges::count(options, option.name, &Option::name) == 0 && option.name != "--emit" &&
        option.name != "--tuning" && !option.name.starts_with("--self-check"))
      options.push_back(option);
  return {.name = "tune",
          .operand = "MODEL",
          .summary = "Time other tilings of a model's dispatches, for compile --tuning",
          .options = options,
          .examples = {"model.onnx -o tuning.json --budget 300",
                       "model.onnx -o tuning.json --target phone.json --export trials"},
          .run = tune};
}

} // namespace modelc::host
