#include "host/Cases/Case.h"

#include "host/Cases/Comparison.h"
#include "host/Commands/BundleFacts.h"
#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Files/Inputs.h"
#include "host/Files/Npz.h"
#include "host/Files/WholeFiles.h"
#include "host/Loading.h"
#include "host/Timing.h"

#include <algorithm>
#include <set>

namespace modelc::host {

namespace fs = std::filesystem;

namespace {

constexpr Budget kTimedRuns = {3, 0.5};

class CaseRunner {
public:
  CaseRunner(const fs::path &folder, const Arguments &arguments, const std::string &resultPath)
      : folder(folder), arguments(arguments), resultPath(resultPath) {}

  void run() {
    try {
      readTolerance();
      if (!checkModel())
        findFirstMismatch();
    } catch (const Refusal &refusal) {
      result["error"] = refusal.what();
    }
    result.erase("stage");
    save();
  }

private:
  void save() const { writeFile(resultPath, {formatJson(result)}); }

  void enter(std::string_view stage) {
    result["stage"] = stage;
    save();
  }

  [[nodiscard]] std::string file(std::string_view stem, size_t run) const {
    return (folder / concat(stem, run == 1 ? "" : concat(".", run), ".npz")).string();
  }

  [[nodiscard]] bool hasRun(size_t run) const {
    std::error_code ignored;
    return run == 1 || fs::exists(file("inputs", run), ignored) ||
           fs::exists(file("expected", run), ignored);
  }

  /// The first release exported no such file.
  void readTolerance() {
    std::string path = (folder / "case.json").string();
    if (std::error_code ignored; fs::exists(path, ignored)) {
      Json given = readJson(path)["tolerance"];
      if (!given.is_number() || given < 0)
        throw Refusal(concat(path, ": \"tolerance\" must be a number such as 1e-3"));
      tolerance = given;
    }
    result["tolerance"] = tolerance;
  }

  [[nodiscard]] std::vector<Tensor> readInputs(const modelc_bundle &bundle, size_t run) const {
    std::vector<Tensor> inputs = readNpz(file("inputs", run));
    matchInputs(inputs, *modelc_bundle_get_entry(&bundle, 0), file("inputs", run) + ": the model");
    return inputs;
  }

  /// Whether all outputs agree.
  bool checkModel() {
    enter("loading");
    Stopwatch loading;
    Owned<modelc_bundle> bundle = openBundle((folder / "model.mcb").string());
    result["bundle_id"] = identify(*bundle);
    result["flags"] = scheduleOf(*bundle).provenance()->flags()->string_view();
    LoadedModel model(*bundle, arguments);
    result["load_ms"] = loading.seconds() * 1e3;
    const modelc_model_info &info = *modelc_model_get_info(model.model.get());
    result["target"] = info.target;
    result["reason"] = info.reason;

    enter("running");
    bool agrees = true;
    for (size_t run = 1; hasRun(run); ++run) {
      std::vector<Tensor> inputs = readInputs(*bundle, run);
      Stopwatch running;
      std::span<const modelc_tensor> outputs = model.run(viewsOf(inputs));
      result.emplace("first_run_ms", running.seconds() * 1e3);
      for (const Comparison &output : compareWithFile(outputs, file("expected", run), tolerance)) {
        result["outputs"].push_back(describe(output, run));
        agrees = agrees && output.agrees;
      }
    }
    result["agrees"] = agrees;

    enter("timing");
    std::vector<Tensor> inputs = readInputs(*bundle, 1);
    std::vector<modelc_tensor> views = viewsOf(inputs);
    std::vector<double> latencies = measure(kTimedRuns, [&] {
      model.rewind();
      model.run(views);
    });
    result["runs"] = latencies.size();
    for (auto [name, seconds] : summarizeTimes(latencies))
      result["latency_ms"][std::string(name)] = seconds * 1e3;
    return agrees;
  }

  void findFirstMismatch() {
    enter("comparing inner values");
    Owned<modelc_bundle> bundle = openBundle((folder / "nodes.mcb").string());
    LoadedModel model(*bundle, arguments);
    for (size_t run = 1; hasRun(run); ++run) {
      std::span<const modelc_tensor> values = model.run(viewsOf(readInputs(*bundle, run)));
      for (const Comparison &value : compareWithFile(values, file("expected", run), tolerance))
        if (!value.agrees) {
          result["first_mismatch"] = describe(value, run);
          return;
        }
    }
  }

  static Json describe(const Comparison &value, size_t run) {
    return {{"name", value.name}, {"run", run}, {"agrees", value.agrees}, {"error", value.error}};
  }

  const fs::path &folder;
  const Arguments &arguments;
  const std::string &resultPath;
  double tolerance = kDefaultCaseTolerance;
  Json result = Json::object();
};

} // namespace

std::vector<fs::path> findCases(const fs::path &folder) {
  std::vector<fs::path> cases;
  // Links are followed, and may form a cycle.
  std::set<fs::path> visited;
  for (std::vector<fs::path> pending = {folder}; !pending.empty();) {
    fs::path next = pending.back();
    pending.pop_back();
    std::error_code error, ignored;
    if (!visited.insert(fs::canonical(next, ignored)).second)
      continue;
    bool isCase = false;
    for (const fs::directory_entry &entry : fs::directory_iterator(next, error)) {
      fs::path name = entry.path().filename();
      isCase = isCase || name == "model.mcb" || name == "expected.npz" || name == "case.json";
      if (entry.is_directory(ignored))
        pending.push_back(entry.path());
    }
    if (error && next == folder)
      throw Refusal(concat(folder.string(), ": cannot read the folder: ", error.message()));
    // A folder that cannot be read may be a case, and running it reports the cause.
    if (isCase || error)
      cases.push_back(next);
  }
  std::ranges::sort(cases);
  return cases;
}

void runCase(const fs::path &folder, const Arguments &arguments, const std::string &resultPath) {
  CaseRunner(folder, arguments, resultPath).run();
}

} // namespace modelc::host
