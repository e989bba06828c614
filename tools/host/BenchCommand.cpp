#include "Commands.h"
#include "Errors.h"
#include "GeneratedInputs.h"
#include "Loading.h"
#include "Report.h"
#include "Timing.h"

#include <algorithm>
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
constexpr Option kProfileOption = {.name = "--profile", .help = "Also time each dispatch"};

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

void printTimes(std::string_view title, const std::vector<double> &samples) {
  auto at = [&](unsigned percent) { return formatMilliseconds(percentile(samples, percent)); };
  double mean =
      std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
  std::cout << title << ": p50 " << at(50) << ", p90 " << at(90) << ", p99 " << at(99) << ", min "
            << at(0) << ", max " << at(100) << ", mean " << formatMilliseconds(mean) << "\n";
}

/// TFLite's converter joins the names of all that it has fused with ';', into hundreds of letters.
std::string shorten(const std::string &node) {
  constexpr size_t kWidth = 60;
  size_t end = node.size() > kWidth ? node.find(';') : std::string::npos;
  return end == std::string::npos ? node : node.substr(0, end) + ";...";
}

struct DispatchTimes {
  size_t index = 0;
  std::string node;
  std::string tiling;
  // These two sum over one run, in which a loop may repeat the dispatch.
  double operations = 0;
  double seconds = 0;
  /// `seconds` of each run.
  std::vector<double> samples;
};

/// Each dispatch with its median time, the slowest first.
std::vector<DispatchTimes> profileDispatches(LoadedModel &model,
                                             std::span<const modelc_tensor> inputs, Budget budget) {
  using ByIndex = std::map<size_t, DispatchTimes>;
  auto add = [](const modelc_dispatch_info *info, void *userData) {
    DispatchTimes &times =
        static_cast<ByIndex *>(userData)
            ->try_emplace(info->index, DispatchTimes{info->index, info->node, info->tiling})
            .first->second;
    times.operations += static_cast<double>(info->operations);
    times.seconds += info->seconds;
  };
  ByIndex byIndex;
  measure(budget, [&] {
    for (auto &[index, times] : byIndex)
      times.operations = times.seconds = 0;
    check(modelc_session_profile(model.session.get(), inputs.data(), inputs.size(), add, &byIndex));
    model.rewind();
    for (auto &[index, times] : byIndex)
      times.samples.push_back(times.seconds);
  });

  std::vector<DispatchTimes> dispatches;
  for (auto &[index, times] : byIndex) {
    times.seconds = percentile(times.samples, 50);
    dispatches.push_back(std::move(times));
  }
  std::ranges::stable_sort(dispatches, std::greater(), &DispatchTimes::seconds);
  return dispatches;
}

void printProfile(const std::vector<DispatchTimes> &dispatches) {
  double total = 0;
  for (const DispatchTimes &dispatch : dispatches)
    total += dispatch.seconds;
  auto ratio = [](double part, double whole) {
    return whole > 0 ? formatFixed(part / whole, 1) : "-";
  };
  Table table("rrrrll");
  table.add({"#", "ms", "%", "Gop/s", "node", "tiling"});
  for (const DispatchTimes &dispatch : dispatches)
    table.add({std::to_string(dispatch.index), formatFixed(dispatch.seconds * 1e3, 3),
               ratio(100 * dispatch.seconds, total),
               ratio(dispatch.operations / 1e9, dispatch.seconds), shorten(dispatch.node),
               dispatch.tiling});
  std::cout << "\nmedian time of each dispatch, run alone:\n";
  table.print(std::cout);
  std::cout << "total: " << formatMilliseconds(total) << " in " << dispatches.size()
            << " dispatches\n";
}

int bench(const Arguments &arguments) {
  Budget warmup = budgetOf(arguments, kWarmupOption, 0, {0, 0.2});
  Budget runs = budgetOf(arguments, kRunsOption, 1, {10, 1});
  std::map<std::string, int64_t> dims = sizesOf(arguments, kDimOption);
  std::vector<Tensor> inputs = readInputs(arguments);
  size_t givenCount = inputs.size();

  Stopwatch loading;
  Owned<modelc_bundle> bundle = openBundle(arguments.operand);
  adoptRawTypes(inputs, *bundle);
  LoadedModel model(*bundle, arguments);
  double loadSeconds = loading.seconds();
  generateMissingInputs(*bundle, arguments.operand, dims, inputs);
  std::vector<modelc_tensor> views = viewsOf(inputs);
  auto runOnce = [&] {
    model.run(views);
    model.rewind();
  };
  // Some drivers compile a kernel only when it first runs.
  double firstSeconds = measure({1, 0}, runOnce).front();

  std::cout << "device: " << modelc_device_get_info(model.device.get())->name
            << "\ntarget: " << modelc_model_get_info(model.model.get())->target << "\n";
  for (size_t index = 0; index < inputs.size(); ++index)
    std::cout << "input " << inputs[index].name << ": " << modelc_type_name(inputs[index].type)
              << " " << formatShape(inputs[index].shape)
              << (index < givenCount ? "\n" : ", generated\n");
  std::cout << "load: " << formatMilliseconds(loadSeconds)
            << "\nfirst run: " << formatMilliseconds(firstSeconds) << "\n"
            << std::flush;

  measure(warmup, runOnce);
  std::vector<double> hostTimes;
  std::vector<double> latencies = measure(runs, [&] {
    double before = threadSeconds();
    runOnce();
    hostTimes.push_back(threadSeconds() - before);
  });
  std::cout << "runs: " << latencies.size() << "\n";
  printTimes("latency", latencies);
  printTimes("host time per run", hostTimes);
  if (arguments.has(kProfileOption.name))
    printProfile(profileDispatches(model, views, runs));
  return kExitSuccess;
}

} // namespace

Command benchCommand() {
  return {.name = "bench",
          .operand = "BUNDLE",
          .summary = "Time a bundle, generating the inputs that are not given",
          .options = {kInputOption, kDimOption, kRunsOption, kWarmupOption, kProfileOption,
                      kDeviceOption},
          .run = bench};
}

} // namespace modelc::host
