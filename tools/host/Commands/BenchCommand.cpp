#include "host/Commands/BundleFacts.h"
#include "host/Commands/Commands.h"
#include "host/Commands/DispatchTimes.h"
#include "host/Console/ProgressBar.h"
#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Files/Inputs.h"
#include "host/Files/WholeFiles.h"
#include "host/GeneratedInputs.h"
#include "host/Timing.h"

#include <iostream>
#include <numeric>

namespace modelc::host {

namespace {

constexpr Option kDimOption = {.name = "--dim",
                               .value = "NAME=N",
                               .help = "A size for generated inputs; the default is its maximum",
                               .repeats = true};
constexpr Option kRunsOption = {
    .name = "--runs",
    .value = "N",
    .help = "Timed runs; the default is at least 10, for at least a second"};
constexpr Option kWarmupOption = {.name = "--warmup",
                                  .value = "N",
                                  .help =
                                      "Untimed runs after the first; the default is 0.2 s of them"};
constexpr Option kProfileOption = {.name = "--profile",
                                   .help = "Also time each dispatch, and the copies in and out"};
constexpr Option kTraceOption = {.name = "--trace",
                                 .value = "FILE",
                                 .help = "Write the dispatches of a run for Perfetto",
                                 .writes = true};

Budget budgetOf(const Arguments &arguments, const Option &option, int64_t least, Budget otherwise) {
  std::optional<std::string> text = arguments.value(option.name);
  if (!text)
    return otherwise;
  std::optional<int64_t> runs = parseCount(*text);
  if (!runs || *runs < least)
    throw UsageError(
        concat(option.name, " takes a number of at least ", least, ", not '", *text, "'"));
  return {static_cast<size_t>(*runs), 0};
}

struct Results {
  std::string device, target;
  std::vector<Tensor> inputs;
  size_t givenCount = 0;
  double loadSeconds = 0, firstSeconds = 0;
  std::vector<double> latencies, hostTimes;
};

void print(const Results &results) {
  std::cout << "device: " << results.device << "\ntarget: " << results.target << "\n";
  for (size_t index = 0; const Tensor &input : results.inputs)
    std::cout << "input " << input.name << ": " << modelc_type_name(input.type) << " "
              << formatShape(input.shape)
              << (index++ < results.givenCount ? "\n" : ", generated\n");
  auto format = [](const std::vector<double> &samples) {
    std::vector<std::string> parts;
    for (auto [name, seconds] : summarizeTimes(samples))
      parts.push_back(concat(name, " ", formatMilliseconds(seconds)));
    return join(parts);
  };
  std::cout << "load: " << formatMilliseconds(results.loadSeconds)
            << "\nfirst run: " << formatMilliseconds(results.firstSeconds)
            << "\nruns: " << results.latencies.size() << "\nlatency: " << format(results.latencies)
            << "\nhost time per run: " << format(results.hostTimes) << "\n";
}

Json describe(const Results &results, const modelc_bundle &bundle, size_t program) {
  Json inputs = Json::array();
  for (const Tensor &input : results.inputs)
    inputs.push_back(Json::object({{"name", input.name},
                                   {"type", modelc_type_name(input.type)},
                                   {"shape", input.shape},
                                   {"generated", inputs.size() >= results.givenCount}}));
  auto describeTimes = [](const std::vector<double> &samples) {
    Json times = Json::object();
    for (auto [name, seconds] : summarizeTimes(samples))
      times[std::string(name)] = seconds * 1e3;
    return times;
  };
  return Json::object({{"bundle_id", identify(bundle)},
                       {"program", program},
                       {"device", results.device},
                       {"target", results.target},
                       {"inputs", inputs},
                       {"load_ms", results.loadSeconds * 1e3},
                       {"first_run_ms", results.firstSeconds * 1e3},
                       {"runs", results.latencies.size()},
                       {"latency_ms", describeTimes(results.latencies)},
                       {"host_time_ms", describeTimes(results.hostTimes)}});
}

void timeRuns(LoadedModel &model, Budget warmup, Budget runs, Results &results) {
  std::vector<modelc_tensor> views = viewsOf(results.inputs);
  auto runOnce = [&] {
    model.run(views);
    model.rewind();
  };
  ProgressBar progress;
  progress.show(0, "warming up");
  // Some drivers compile a kernel only when it first runs.
  results.firstSeconds = measure({1, 0}, runOnce).front();
  measure(warmup, runOnce);
  Stopwatch sinceShown;
  measure(runs, [&] {
    double before = threadSeconds();
    Stopwatch running;
    runOnce();
    results.latencies.push_back(running.seconds());
    results.hostTimes.push_back(threadSeconds() - before);
    if (sinceShown.seconds() > 0.2) {
      progress.show(static_cast<double>(results.latencies.size()) / static_cast<double>(runs.runs),
                    "timing");
      sinceShown = {};
    }
  });
  if (std::vector<double> &times = results.hostTimes; kThreadClockIsCoarse)
    times.assign(times.size(),
                 std::reduce(times.begin(), times.end()) / static_cast<double>(times.size()));
}

int bench(const Arguments &arguments) {
  Budget warmup = budgetOf(arguments, kWarmupOption, 0, {0, 0.2});
  Budget runs = budgetOf(arguments, kRunsOption, 1, {10, 1});
  std::map<std::string, int64_t> dims = sizesOf(arguments, kDimOption);
  InputFiles files(arguments);

  Stopwatch loading;
  Owned<modelc_bundle> bundle = openBundle(arguments.operand);
  LoadedModel model(*bundle, arguments);
  const modelc_model_info &info = *modelc_model_get_info(model.model.get());
  Results results{.device = modelc_device_get_info(model.device.get())->name,
                  .target = info.target,
                  .loadSeconds = loading.seconds()};
  const modelc_entry_info &entry = findEntry(*bundle, arguments);
  results.inputs = files.getTensors(*bundle, entry);
  results.givenCount = results.inputs.size();
  generateMissingInputs(*bundle, entry, arguments.operand, dims, results.inputs);
  timeRuns(model, warmup, runs, results);

  bool showsProfile = arguments.has(kProfileOption.name);
  std::optional<std::string> trace = arguments.value(kTraceOption.name);
  Profile profile;
  if (showsProfile || trace)
    profile = profileDispatches(model, viewsOf(results.inputs), runs);
  if (trace)
    writeFile(*trace, {formatJson(describeAsTrace(profile, results.device)), "\n"});
  if (arguments.has(kJsonOption.name)) {
    Json document = describe(results, *bundle, info.program_index);
    if (showsProfile)
      describe(profile, document);
    std::cout << formatJson(document) << "\n";
    return kExitSuccess;
  }
  print(results);
  if (showsProfile)
    printProfile(profile);
  return kExitSuccess;
}

} // namespace

Command benchCommand() {
  return {.name = "bench",
          .operand = "BUNDLE",
          .summary = "Time a bundle, generating the inputs that are not given",
          .options = {kInputOption, kDimOption, kRunsOption, kWarmupOption, kProfileOption,
                      kTraceOption, kJsonOption, kEntryOption, kDeviceOption},
          .examples = {"model.mcb --profile", "model.mcb --dim batch=1 --trace trace.json"},
          .run = bench};
}

} // namespace modelc::host
