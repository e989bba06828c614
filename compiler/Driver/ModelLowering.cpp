#include "compiler/Driver/ModelLowering.h"

#include "compiler/Builder/Interface/DefaultRanges.h"
#include "compiler/Support/RangeRefusal.h"
#include "compiler/Support/Text.h"

#include "ShellWord.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/ThreadPool.h"

using namespace mlir;

namespace modelc {
namespace {

/// With generous default ranges, strips keep down what an app in C reserves, on any target.
constexpr int64_t kGenerousStripBytes = 128 << 20;

Stage getLastStage(const CompileOptions &options) {
  return llvm::StringSwitch<Stage>(options.emit)
      .Case("graph", Stage::Graph)
      .Case("tile", Stage::Tile)
      .Case("kernel", Stage::Kernel)
      .Case("schedule", Stage::Schedule)
      .Default(Stage::Spirv);
}

/// The command line has checked the files that it names. These are the others.
void refuseOverwriting(const CompileOptions &options, std::set<std::string> sources) {
  for (const std::string &target : options.targets)
    sources.insert(getProfilePath(target));
  for (const std::string &source : sources)
    if (llvm::sys::fs::equivalent(source, options.outputPath))
      refuse("the output '{0}' is a file that the command reads: '{1}'", options.outputPath,
             source);
}

bool usesFloat64(ModuleOp module) {
  return module
      .walk([](Operation *op) {
        return llvm::any_of(op->getResultTypes(),
                            [](Type type) { return getElementTypeOrSelf(type).isF64(); })
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

class ModelLowering {
public:
  ModelLowering(MLIRContext &context, const CompileOptions &options, const BundleSource &source,
                const Tuning &tuning, ArrayRef<Tiers> targets)
      : context(context), options(options), source(source), tuning(tuning), targets(targets) {}

  using Choice = ImportOptions;

  /// If no default range is small enough, the first refusal stands.
  LoweredModel lowerWithRangesThatFit(Choice choice, Stage last) {
    std::string first;
    std::set<std::string> decidingInputs;
    choice.decidingInputs = &decidingInputs;
    auto explain = [&](std::string message) {
      for (const std::string &name : decidingInputs)
        if (std::string flag = "--const " + format::toShellWord(name) + "=FILE.npy";
            !StringRef(message).contains(flag))
          message += llvm::formatv("\n  note: the values of '{0}' decide sizes; if they never "
                                   "change, {1} would fix them",
                                   name, flag);
      return Refusal(prefixProblems(options.modelPath, message));
    };
    while (true) {
      try {
        return importAndLower(choice, last);
      } catch (const RangeRefusal &refusal) {
        first = first.empty() ? refusal.what() : first;
        if (!choice.inputs.shrinkDefaults())
          throw explain(first);
      } catch (const Refusal &refusal) {
        throw explain(first.empty() ? refusal.what() : first);
      }
    }
  }

  /// The first release gave some models other default ranges, and laid states out otherwise. Its
  /// tuning files name the dispatches that it thus made.
  std::optional<Choice> findFirstChoice(size_t tunedNow) {
    std::optional<Choice> best;
    Choice choice = {options.inputs, /*isGenerous=*/false};
    do {
      size_t tuned = lowerWithRangesThatFit(choice, Stage::Tilings).programs.tuned.size();
      if (tuned > tunedNow)
        best = choice;
      tunedNow = std::max(tunedNow, tuned);
    } while (canShrink && tunedNow < tuning.tilings.size() && choice.inputs.shrinkDefaults());
    return best;
  }

private:
  ImportedEntries import(Choice choice, bool hasFloat64, WeightStore &weights) const {
    choice.hasFloat64 = hasFloat64;
    choice.splitsRanks = choice.isGenerous && !options.tune;
    ImportedEntries imported = importEntries(context, source, choice, weights);
    refuseOverwriting(options, imported.files);
    return imported;
  }

  LoweredModel importAndLower(const Choice &choice, Stage last) {
    LoweredModel lowered;
    auto hasFloat64 = [](const Tiers &tiers) { return tiers.targets[0].has(Feature::Float64); };
    options.progress(0, "reading the model");
    ImportedEntries imported = import(choice, llvm::all_of(targets, hasFloat64), *lowered.weights);
    const GraphState &graph = *imported.graph;
    try {
      if (Choice wider = choice; widenDefaults(graph, wider.inputs))
        return importAndLower(wider, last);
    } catch (const RangeRefusal &) {
      if (graph.hasDefaultLength && !graph.firstDefaults.empty() &&
          choice.inputs.firstAxisDefault > 1)
        throw;
    } catch (const Refusal &) {
      // The narrower ranges may still fit.
    }
    canShrink = choice.inputs.canShrinkDefaults(graph);
    auto sumsHalves = [](const Tiers &tiers) {
      return tiers.targets[0].has(Feature::Float16) && !tiers.targets[0].has(Quirk::Simd);
    };
    lowered.pipeline = {.last = last,
                        .fuse = options.fuse,
                        .reuseBuffers = options.reuseBuffers,
                        .forcedTiling = options.forcedTiling,
                        .precision = options.precision,
                        .weights = lowered.weights.get(),
                        .taps = options.taps,
                        .sumsHalves = options.precision.half && llvm::any_of(targets, sumsHalves),
                        .memoryAim = options.memoryLimit,
                        .stripBytes = graph.hasDefaultLength ? kGenerousStripBytes : 0,
                        .largeTensors = !canShrink || graph.hasDefaultLength};
    lowered.programs.notes = graph.notes;
    lowered.entries = imported.names;

    // A tier that needs no feature cannot take a model in float64.
    ImportedEntries narrow;
    std::mutex mutex;
    bool needsFloat64 = graph.hasFloat64 && usesFloat64(*imported.module);
    lowerInParallel(lowered, [&](base::TargetAttr target) {
      if (!needsFloat64 || target.has(Feature::Float64))
        return *imported.module;
      std::scoped_lock lock(mutex);
      if (!narrow.module)
        narrow = import(choice, /*hasFloat64=*/false, *lowered.weights);
      return *narrow.module;
    });
    if (narrow.module)
      lowered.programs.notes.emplace_back(
          "on a device that lacks float64, the model's float64 values are computed in float32");
    return lowered;
  }

  /// A pass manager would load the dialects that it needs, which threads must not do at once.
  void loadDialects(const PipelineOptions &pipeline) const {
    PassManager passes(&context);
    buildPipeline(passes, pipeline);
    DialectRegistry needed;
    passes.getDependentDialects(needed);
    context.appendDialectRegistry(needed);
    context.loadAllAvailableDialects();
  }

  void lowerInParallel(LoweredModel &lowered, ModelImporter import) const {
    std::vector<Programs> results(targets.size());
    std::vector<std::exception_ptr> failures(targets.size());
    std::mutex mutex;
    double done = 0;
    auto lower = [&](size_t i) {
      try {
        results[i] = lowerTiers(import, targets[i], options, lowered.pipeline, tuning);
      } catch (...) {
        failures[i] = std::current_exception();
      }
      std::scoped_lock lock(mutex);
      options.progress(0.1 + 0.6 * ++done / static_cast<double>(targets.size()),
                       "generating kernels");
    };
    options.progress(0.1, "generating kernels");
    // Printed IR shows the keys of weights, which depend on the order in which they are added.
    if (targets.size() == 1 || !options.emit.empty()) {
      llvm::for_each(llvm::seq(targets.size()), lower);
    } else {
      loadDialects(lowered.pipeline);
      llvm::DefaultThreadPool threads;
      for (size_t i = 0; i < targets.size(); ++i)
        threads.async(lower, i);
    }
    rethrowFirst(failures);
    for (Programs &own : results) {
      Programs &all = lowered.programs;
      std::ranges::move(own.modules, std::back_inserter(all.modules));
      for (const std::string &note : own.notes)
        if (!llvm::is_contained(all.notes, note))
          all.notes.push_back(note);
      all.tuned.merge(own.tuned);
      all.tunedByNode.merge(own.tunedByNode);
      if (!all.tiled)
        all.tiled = std::move(own.tiled);
    }
  }

  /// A limit has to suit every target, so the highest least one is named.
  void rethrowFirst(ArrayRef<std::exception_ptr> failures) const {
    OverMemoryLimit worst = {0};
    for (const std::exception_ptr &failure : failures) {
      try {
        if (failure)
          std::rethrow_exception(failure);
      } catch (const OverMemoryLimit &over) {
        worst = over.least > worst.least ? over : worst;
      }
    }
    if (worst.least == 0)
      return;
    std::string text =
        llvm::formatv("{0}{1}--memory-limit {2} cannot be met: the least that can is {3} bytes, or "
                      "--memory-limit {4}M",
                      worst.node, worst.node.empty() ? "" : ": ", options.memoryLimit, worst.least,
                      llvm::divideCeilSigned(worst.least, 1 << 20));
    throw Refusal(canShrink ? RangeRefusal(text).what() : text);
  }

  MLIRContext &context;
  const CompileOptions &options;
  const BundleSource &source;
  const Tuning &tuning;
  ArrayRef<Tiers> targets;
  /// Whether the latest import has a default range that can be halved.
  bool canShrink = false;
};

} // namespace

LoweredModel lowerModel(MLIRContext &context, const CompileOptions &options,
                        const BundleSource &source, const Tuning &tuning, ArrayRef<Tiers> targets) {
  ModelLowering lowering(context, options, source, tuning, targets);
  LoweredModel lowered = lowering.lowerWithRangesThatFit({options.inputs}, getLastStage(options));
  if (size_t tuned = lowered.programs.tuned.size(); tuned < tuning.tilings.size())
    if (auto first = lowering.findFirstChoice(tuned))
      lowered = lowering.lowerWithRangesThatFit(*first, getLastStage(options));
  std::set<std::string> used = lowered.programs.tuned;
  used.insert(lowered.programs.tunedByNode.begin(), lowered.programs.tunedByNode.end());
  if (size_t moved = used.size() - lowered.programs.tuned.size())
    lowered.programs.notes.push_back(llvm::formatv(
        "{0} of the {1} dispatches in the tuning file have changed since it was written, and keep "
        "their tilings; `modelc tune` may now find faster ones",
        moved, tuning.tilings.size()));
  if (size_t unused = tuning.tilings.size() - used.size())
    lowered.programs.notes.push_back(
        llvm::formatv("{0} of the {1} tuned tilings fit no dispatch: they are for another model, "
                      "target, flag or compiler",
                      unused, tuning.tilings.size()));
  return lowered;
}

} // namespace modelc
