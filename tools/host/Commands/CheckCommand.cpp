// Each case runs in a child process, so that a driver's crash or hang costs only that case. The
// report is written again before each, in case the driver takes the whole machine down.

#include "host/Cases/Case.h"
#include "host/ChildProcess.h"
#include "host/Commands/Commands.h"
#include "host/Console/Report.h"
#include "host/DeviceProfile.h"
#include "host/Errors.h"
#include "host/Files/WholeFiles.h"
#include "host/Loading.h"

#include <iostream>

namespace modelc::host {

namespace fs = std::filesystem;

namespace {

constexpr Option kOutputOption = {.name = "--output",
                                  .shortName = "-o",
                                  .value = "FILE",
                                  .help = "The report to write; default DIR/report.json",
                                  .writes = true};
constexpr Option kTimeoutOption = {
    .name = "--timeout", .value = "SECONDS", .help = "Give up a case after this; default 300"};
/// Makes the command the child process, which runs the case DIR and writes its result there.
constexpr Option kResultOption = {
    .name = "--result", .value = "FILE", .hidden = true, .writes = true};

void refuseOverwritingCases(const std::string &report, const std::vector<fs::path> &cases) {
  std::error_code ignored;
  for (const fs::path &folder : cases)
    for (const fs::directory_entry &entry : fs::directory_iterator(folder, ignored))
      if (std::string name = entry.path().filename().string();
          (hasEnding(name, ".mcb") || hasEnding(name, ".npz") || name == "case.json") &&
          fs::equivalent(entry.path(), report, ignored))
        throw Refusal(concat("the report '", report, "' is '", entry.path().string(),
                             "', which the command reads"));
}

Json runInChild(const fs::path &folder, const Arguments &arguments, const std::string &resultPath,
                unsigned timeout) {
  std::vector<std::string> words = {arguments.program, "check",
                                    concat(kResultOption.name, "=", resultPath)};
  if (std::optional<std::string> selector = arguments.value(kDeviceOption.name))
    words.push_back(concat(kDeviceOption.name, "=", *selector));
  words.insert(words.end(), {"--", folder.string()});
  writeFile(resultPath, {"{}"});
  ChildExit exit = runChild(words, timeout);
  Json result = readJson(resultPath);
  std::error_code ignored;
  fs::remove(resultPath, ignored);
  if (!exit.accident.empty() || exit.status != kExitSuccess)
    result["error"] =
        concat(exit.accident.empty() ? concat("ended with status ", exit.status) : exit.accident,
               " while ", result.value("stage", "finishing"));
  result.erase("stage");
  bool agrees = result.value("agrees", true);
  result.erase("agrees");
  result["status"] = !agrees ? "wrong" : result.contains("error") ? "error" : "passed";
  return result;
}

void print(const Json &entry) {
  std::cout << entry.value("name", "") << ": " << entry.value("status", "");
  if (entry.contains("latency_ms"))
    std::cout << ", " << formatMilliseconds(entry["latency_ms"].value("p50", 0.0) / 1e3);
  if (entry.contains("first_mismatch"))
    std::cout << ", first at '" << entry["first_mismatch"].value("name", "") << "'";
  if (entry.contains("error"))
    std::cout << ": " << entry.value("error", "");
  std::cout << "\n" << std::flush;
}

int checkCases(const Arguments &arguments) {
  fs::path root = arguments.operand;
  if (std::optional<std::string> resultPath = arguments.value(kResultOption.name)) {
    runCase(root, arguments, *resultPath);
    return kExitSuccess;
  }
  unsigned timeout = countOf(arguments, kTimeoutOption, 300);
  std::string path = arguments.value(kOutputOption.name).value_or((root / "report.json").string());
  std::vector<fs::path> cases = findCases(root);
  if (cases.empty())
    throw Refusal(concat(root.string(), ": the folder has no case",
                         "\n  note: `modelc verify MODEL --export DIR` writes one"));
  refuseOverwritingCases(path, cases);
  if (std::error_code ignored; fs::exists(path, ignored) && !fs::is_regular_file(path, ignored))
    throw Refusal(concat(path, ": the report must be a regular file, as it is written repeatedly"));

  Json report = {{"modelc", modelc_version()}, {"passed", false}, {"device", nullptr}};
  for (const fs::path &folder : cases)
    report["cases"].push_back(
        {{"name", folder == root ? "." : folder.lexically_relative(root).generic_string()},
         {"status", "not run"}});
  auto save = [&] { writeFile(path, {formatJson(report, 2), "\n"}); };
  save();
  try {
    Owned<modelc_device> device = openDevice(arguments.value(kDeviceOption.name).value_or(""));
    report["device"] = describeDevice(*modelc_device_get_info(device.get()));
  } catch (const Refusal &refusal) {
    report["error"] = refusal.what();
    save();
    throw;
  }

  size_t passed = 0;
  for (size_t index = 0; index < cases.size(); ++index) {
    Json &entry = report["cases"][index];
    entry["status"] = "started";
    save();
    entry.update(runInChild(cases[index], arguments, path + ".case", timeout));
    passed += entry["status"] == "passed";
    print(entry);
  }
  report["passed"] = passed == cases.size();
  save();
  std::cout << passed << " of " << cases.size() << " cases passed; the report is " << path << "\n";
  return passed == cases.size() ? kExitSuccess : kExitRefused;
}

} // namespace

Command checkCommand() {
  return {.name = "check",
          .operand = "DIR",
          .summary = "Run the cases that `modelc verify --export` wrote, and write a report",
          .options = {kOutputOption, kTimeoutOption, kDeviceOption, kResultOption},
          .examples = {"cases", "cases --device 1 -o report.json"},
          .run = checkCases};
}

} // namespace modelc::host
