// A first trial, in fp32, gives the right outputs and the largest value of each layer. Layers whose
// values do not suit fp16 are ruled out at once, and the rest are tried together. If that is too
// far off, they are halved: a group that passes together with those already accepted joins them,
// and one that fails is halved again, the largest first. What is accepted has therefore always been
// measured, and when the trials run out the remaining layers stay in fp32.
//
// A trial runs each program that will be shipped. For one that this machine cannot run, its
// family's program for this device stands in, and rounds wherever any target might.
#include "AutoPrecision.h"

#include "Float16.h"
#include "compiler/Target/Target.h"
#include "compiler/Weights/HalfRange.h"
#include "host/Console/Report.h"
#include "host/DeviceProfile.h"
#include "host/Errors.h"
#include "host/Files/Inputs.h"
#include "host/Files/Npy.h"
#include "host/Files/Npz.h"
#include "host/Loading.h"
#include "host/Numbers.h"
#include "host/Tolerance.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Signals.h"

#include <deque>
#include <map>

namespace modelc::host {
namespace {

constexpr double kDefaultTolerance = 1e-2;
constexpr int kMaxTrials = 16;
/// Other inputs will give other values, so a layer must fit with room to spare.
constexpr double kLargestSafe = kLargestHalf / 2;

struct Sample {
  std::string path;
  std::vector<Tensor> inputs;
};

/// Those of all samples, in order.
using Outputs = std::vector<Tensor>;
using Layers = std::vector<std::string>;

class Search {
public:
  Search(CompileOptions wanted, std::vector<Sample> samples, double tolerance)
      : options(std::move(wanted)), samples(std::move(samples)), tolerance(tolerance),
        device(openDevice("")) {
    if (std::error_code failure = llvm::sys::fs::createTemporaryFile("modelc", "mcb", path))
      throw Refusal("cannot create a temporary file: " + failure.message());
    remover.setFile(path);
    llvm::sys::RemoveFileOnSignal(path);
    options.outputPath = path.str();
    options.emit.clear();
    // A self-check brings the portable program with it.
    if (options.createSelfCheck)
      options.targets.emplace_back("portable");
    options.createSelfCheck = nullptr;
    options.tune = nullptr;
    options.bestTierOnly = true;
    options.note = [](const std::string &) {};
    for (const std::string &target : expandGroups(options.targets))
      standsIn.emplace(target, false);
    options.nativeProfile = [] { return queryDeviceProfile().json; };
  }

  std::set<std::string> run() {
    std::set<std::string> unfit = measureFullPrecision();
    Layers fitting;
    llvm::copy_if(layers, std::back_inserter(fitting),
                  [&](const std::string &layer) { return !unfit.contains(layer); });
    if (!fitting.empty() && !accept(fitting))
      bisect(fitting);
    report();
    return half;
  }

private:
  /// Null if the device lacks what the target needs.
  Owned<modelc_model> load(const std::string &target, Precision precision,
                           Owned<modelc_bundle> &bundle) {
    CompileOptions trial = options;
    precision.standsIn = standsIn[target];
    trial.precision = precision;
    trial.targets = {target};
    if (precision.standsIn)
      trial.forcedTiling.clear();
    compile(trial);
    bundle = openBundle(options.outputPath);
    modelc_model *created = nullptr;
    modelc_status status = modelc_model_create(device.get(), bundle.get(), nullptr, &created);
    if (status != MODELC_UNSUPPORTED || precision.standsIn)
      check(status);
    return Owned<modelc_model>(created);
  }

  /// The outputs of each target's program.
  std::vector<Outputs> compileAndRun(const Precision &precision) {
    ++trials;
    std::vector<Outputs> all;
    for (auto &[target, isReplaced] : standsIn) {
      Owned<modelc_bundle> bundle;
      Owned<modelc_model> model = load(target, precision, bundle);
      if (!model) {
        isReplaced = true;
        model = load(target, precision, bundle);
      }
      all.push_back(runSamples(*bundle, *model));
    }
    return all;
  }

  Outputs runSamples(const modelc_bundle &bundle, modelc_model &model) {
    modelc_session *opened = nullptr;
    check(modelc_session_create(&model, nullptr, &opened));
    Owned<modelc_session> session(opened);

    Outputs outputs;
    for (Sample &sample : samples) {
      matchInputs(sample.inputs, *modelc_bundle_get_entry(&bundle, 0), sample.path + ": the model");
      std::vector<modelc_tensor> inputs = viewsOf(sample.inputs);
      const modelc_tensor *results = nullptr;
      if (modelc_session_run(session.get(), inputs.data(), inputs.size(), &results) != MODELC_OK)
        throw RunFailure(concat(sample.path, ": ", modelc_last_error()));
      for (const modelc_tensor &result :
           std::span(results, modelc_bundle_get_info(&bundle)->output_count))
        outputs.push_back(copyOf(result));
    }
    return outputs;
  }

  /// Sets `layers` and `expected`, and gives the layers whose range rules them out.
  std::set<std::string> measureFullPrecision() {
    Precision precision = options.precision;
    precision.measuresRanges = true;
    precision.candidates = &layers;
    std::map<std::string, double> ranges;
    std::set<std::string> unfit;
    for (auto [target, outputs] : llvm::enumerate(compileAndRun(precision))) {
      expected.clear();
      for (Tensor &output : outputs) {
        if (!output.name.starts_with(kRangePrefix)) {
          expected.push_back(std::move(output));
          continue;
        }
        double &range = ranges[concat(target, output.name)];
        double value = getNumber(output.view(), 0);
        range = std::isnan(value) ? INFINITY : std::max(range, value);
      }
    }
    for (const auto &[name, range] : ranges)
      if (range > kLargestSafe || (range != 0 && range < kMinHalfRange))
        unfit.insert(name.substr(name.find(':') + 1));
    return unfit;
  }

  /// Moves the group to fp16 if the outputs then stay within the tolerance.
  bool accept(const Layers &group) {
    Precision precision = options.precision;
    std::set<std::string> more = half;
    more.insert(group.begin(), group.end());
    precision.halfLayers = more;
    double largest = 0;
    try {
      for (const Outputs &outputs : compileAndRun(precision))
        for (auto [actual, exact] : llvm::zip_equal(outputs, expected))
          largest = std::max(largest, measureError(actual.view(), exact.view()));
    } catch (const RunFailure &) {
      // An overflow can lead to an index or a size that is out of range.
      return false;
    }
    if (largest > tolerance)
      return false;
    half = more;
    error = largest;
    return true;
  }

  void bisect(const Layers &group) {
    for (std::deque<Layers> failed = {group}; !failed.empty(); failed.pop_front()) {
      const Layers &whole = failed.front();
      if (whole.size() == 1)
        continue;
      if (trials + 2 > kMaxTrials) {
        isCutShort = true;
        return;
      }
      auto middle = whole.begin() + std::ssize(whole) / 2;
      Layers first(whole.begin(), middle), second(middle, whole.end());
      bool firstPasses = accept(first);
      if (!firstPasses)
        failed.push_back(first);
      // After the first half, the second would make up the whole, which has failed.
      if (firstPasses || !accept(second))
        failed.push_back(second);
    }
  }

  void report() const {
    std::string text =
        concat("--precision auto keeps ", layers.size() - half.size(), " of ", layers.size(),
               " layers in fp32; the error is ", llvm::formatv("{0:e1}", error).str(),
               " of the largest output, after ", trials, " trials");
    text += isCutShort ? ", which is the limit, so fewer layers might do" : "";
    for (const std::string &layer : layers)
      text += half.contains(layer) ? "" : concat("\n  fp32: '", layer, "'");
    reportNote(text);
  }

  struct RunFailure : Refusal {
    using Refusal::Refusal;
  };

  CompileOptions options;
  /// For each target, whether this device cannot run its program.
  std::map<std::string, bool> standsIn;
  std::vector<Sample> samples;
  double tolerance;
  Owned<modelc_device> device;
  llvm::SmallString<128> path;
  llvm::FileRemover remover;
  Layers layers;
  Outputs expected;
  std::set<std::string> half;
  double error = 0;
  int trials = 0;
  bool isCutShort = false;
};

} // namespace

std::set<std::string> chooseHalfLayers(const CompileOptions &options, const Arguments &arguments) {
  double tolerance = kDefaultTolerance;
  if (std::optional<std::string> text = arguments.value(kToleranceOption.name);
      text && (!llvm::to_float(*text, tolerance) || !std::isfinite(tolerance) || tolerance <= 0))
    throw UsageError("--tolerance takes a positive number, not '" + *text + "'");
  if (!arguments.has(kSamplesOption.name))
    throw UsageError("--precision auto needs typical inputs: give --samples FILE.npz");
  std::vector<Sample> samples;
  for (const std::string &path : arguments.values(kSamplesOption.name))
    samples.push_back({path, readNpz(path)});
  return Search(options, std::move(samples), tolerance).run();
}

} // namespace modelc::host
