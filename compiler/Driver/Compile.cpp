#include "compiler/Driver/Compile.h"

#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Interface/DefaultRanges.h"
#include "compiler/Builder/Interface/ModelPorts.h"
#include "compiler/Driver/Pipeline.h"
#include "compiler/Import/Import.h"
#include "compiler/Import/Lookalikes.h"
#include "compiler/Serialize/BundleWriter.h"
#include "compiler/Serialize/SpirvBinary.h"
#include "compiler/Support/OutputFile.h"
#include "compiler/Support/RangeRefusal.h"
#include "compiler/Target/Target.h"
#include "compiler/Transforms/Tiling/Retiling.h"
#include "dialects/Kernel/Kernel.h"

#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Signals.h"

using namespace mlir;

namespace modelc {
namespace {

/// Runs `work`, and refuses with what it reported if it fails. Its remarks become notes.
void runOrRefuse(MLIRContext *context, std::vector<std::string> &notes,
                 function_ref<LogicalResult()> work) {
  std::string report;
  bool isTooLarge = false;
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    std::string node = describeNode(diagnostic.getLocation());
    std::string text = (node.empty() ? "" : node + ": ") + diagnostic.str();
    if (diagnostic.getSeverity() == DiagnosticSeverity::Remark && !llvm::is_contained(notes, text))
      notes.push_back(text);
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error || !report.empty())
      return;
    report = text;
    isTooLarge = blamesRanges(diagnostic);
    for (Diagnostic &note : diagnostic.getNotes())
      report += "\n  note: " + note.str();
  });
  if (succeeded(work()))
    return;
  if (isTooLarge)
    throw RangeRefusal(report);
  throw Refusal(report);
}

Stage getLastStage(const CompileOptions &options) {
  return llvm::StringSwitch<Stage>(options.emit)
      .Case("graph", Stage::Graph)
      .Case("tile", Stage::Tile)
      .Case("kernel", Stage::Kernel)
      .Case("schedule", Stage::Schedule)
      .Default(Stage::Spirv);
}

void lower(ModuleOp module, decltype(buildPipeline) build, Stage last, WeightStore &weights,
           const CompileOptions &options, std::vector<std::string> &notes,
           bool firstRules = false) {
  PassManager passes(module.getContext());
  passes.enableVerifier(options.verifyEach);
  build(passes, {last, options.fuse, options.reuseBuffers, options.forcedTiling, options.precision,
                 &weights, options.taps, firstRules});
  runOrRefuse(module.getContext(), notes, [&] {
    return success(succeeded(verify(module)) && succeeded(passes.run(module)) &&
                   (last == Stage::Tilings || succeeded(verify(module))));
  });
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

/// The model, lowered for each target.
struct Lowered {
  WeightStore weights;
  std::vector<OwningOpRef<ModuleOp>> modules;
  std::vector<std::string> notes;
  /// Only for tuning: the first module as it was at `Stage::Tilings`.
  OwningOpRef<ModuleOp> tiled;
};

/// A copy of `imported` at `Stage::Tilings`, with the tuned tilings, whose keys are added to
/// `tuned`.
OwningOpRef<ModuleOp> tileAndTune(ModuleOp imported, base::TargetAttr target,
                                  const CompileOptions &options, const Tuning &tuning,
                                  Lowered &lowered, std::set<std::string> &tuned) {
  OwningOpRef<ModuleOp> best;
  std::set<std::string> most;
  // A tuning file of the first release may name dispatches that are no longer formed.
  for (bool firstRules : {false, true}) {
    OwningOpRef<ModuleOp> module = imported.clone();
    setTarget(*module, target);
    lower(*module, buildPipeline, Stage::Tilings, lowered.weights, options, lowered.notes,
          firstRules);
    if (options.tune && !lowered.tiled)
      lowered.tiled = module->clone();
    std::set<std::string> taken = tuning.tilings.empty() ? most : applyTuning(*module, tuning);
    if (!best || taken.size() > most.size()) {
      best = std::move(module);
      most = taken;
    }
    if (most.size() == tuning.tilings.size())
      break;
  }
  tuned.merge(most);
  return best;
}

Lowered importAndLower(const CompileOptions &options, const ModelSource &source,
                       const Tuning &tuning, ArrayRef<base::TargetAttr> targets) {
  Lowered lowered;
  OwningOpRef<ModuleOp> imported = ModuleOp::create(UnknownLoc::get(targets[0].getContext()));
  GraphState graph(*imported, lowered.weights);
  graph.hasFloat64 =
      llvm::all_of(targets, [](auto target) { return target.has(Feature::Float64); });
  Builder builder(graph);
  options.progress(0, "reading the model");
  refuseOverwriting(options, importModel(builder, source, options.inputs, options.keep));
  graph.finish();
  try {
    if (CompileOptions wider = options; widenDefaults(graph, wider.inputs))
      return importAndLower(wider, source, tuning, targets);
  } catch (const Refusal &) {
    // The narrower ranges may still fit.
  }
  lowered.notes = graph.notes;
  std::set<std::string> tuned;
  for (base::TargetAttr target : targets) {
    auto report = [&, number = static_cast<double>(lowered.modules.size())](double part,
                                                                            std::string_view work) {
      options.progress(0.1 + 0.6 * (number + part) / static_cast<double>(targets.size()), work);
    };
    report(0, "fusing and tiling");
    ModuleOp module = *lowered.modules.emplace_back(
        tileAndTune(*imported, target, options, tuning, lowered, tuned));
    report(0.2, "generating kernels");
    lower(module, buildPipelineFromTilings, getLastStage(options), lowered.weights, options,
          lowered.notes);
  }
  if (size_t unused = tuning.tilings.size() - tuned.size())
    lowered.notes.push_back(llvm::formatv("{0} of the {1} tuned tilings fit no dispatch: they are "
                                          "for another model, target, flag or compiler",
                                          unused, tuning.tilings.size()));
  return lowered;
}

void print(ModuleOp module, const std::string &stage, llvm::raw_ostream &stream) {
  if (stage == "spirv") {
    SmallVector<Operation *> kernels = getSpirvModules(module);
    for (auto [kernel, binary] : llvm::zip(kernels, buildSpirvBinaries(kernels)))
      stream << "; " << SymbolTable::getSymbolName(kernel).getValue() << "\n"
             << disassemble(binary) << "\n";
    return;
  }
  // The kernels' code would bury the schedule.
  if (stage == "schedule")
    for (kernel::FuncOp function : module.getOps<kernel::FuncOp>())
      function.getBody()->clear();
  module.print(stream);
}

Provenance describe(const CompileOptions &options, const ModelSource &source,
                    const Tuning &tuning) {
  std::string flags;
  for (const std::string &target : options.targets)
    flags += " --target " + target;
  flags += options.inputs.toFlags();
  for (const std::string &name : options.keep)
    flags += " --keep " + name;
  flags += options.precision.toFlags();
  flags += options.createSelfCheck ? " --self-check" : "";
  flags += tuning.tilings.empty() ? "" : " --tuning " + hashTilings(tuning);
  flags += options.fuse ? "" : " --no-fusion";
  flags += options.reuseBuffers ? "" : " --no-buffer-reuse";
  flags += options.forcedTiling.empty() ? "" : " --force-tiling " + options.forcedTiling;
  flags += options.signature.empty() ? "" : " --signature " + options.signature;
  llvm::BLAKE3 hash;
  hash.update(llvm::StringRef(source.file.data));
  hash.update(llvm::StringRef(source.caffemodel.value_or(Bytes()).data));
  return {MODELC_VERSION, flags.substr(1), llvm::toHex(hash.final(), true)};
}

/// Starts each problem with the model's name.
[[noreturn]] void refuseModel(const std::string &path, StringRef problems) {
  SmallVector<std::string> lines;
  for (StringRef line : llvm::split(problems, '\n'))
    lines.push_back((line.starts_with("  ") ? "" : path + ": ") + line.str());
  throw Refusal(llvm::join(lines, "\n"));
}

/// If no default range is small enough, the first refusal stands.
Lowered lowerWithRangesThatFit(CompileOptions options, const ModelSource &source,
                               const Tuning &tuning, ArrayRef<base::TargetAttr> targets) {
  std::string first;
  while (true) {
    try {
      return importAndLower(options, source, tuning, targets);
    } catch (const ImportAgain &again) {
      options.inputs.stateSizes = again.sizes;
    } catch (const RangeRefusal &refusal) {
      first = first.empty() ? refusal.what() : first;
      if (!options.inputs.shrinkDefaults())
        refuseModel(options.modelPath, first);
    } catch (const Refusal &refusal) {
      refuseModel(options.modelPath, first.empty() ? refusal.what() : first);
    }
  }
}

ModelSource openSource(const CompileOptions &options) {
  refuseModelFolder(options.modelPath);
  ModelSource source{options.modelPath, mapFile(options.modelPath), {}, options.signature};
  if (!options.caffemodelPath.empty())
    source.caffemodel = mapFile(options.caffemodelPath);
  return source;
}

SelfCheck createSelfCheck(const CompileOptions &options, ModuleOp portable,
                          const WeightStore &weights) {
  SmallString<128> path;
  if (std::error_code error = llvm::sys::fs::createTemporaryFile("modelc", "mcb", path))
    refuse("--self-check: cannot create a temporary file: {0}", error.message());
  llvm::FileRemover remover(path);
  llvm::sys::RemoveFileOnSignal(path);
  replaceFile(path.str().str(), [&](llvm::raw_pwrite_stream &stream) {
    writeBundle(portable, weights, {}, std::nullopt, stream);
  });
  return options.createSelfCheck(path.str().str());
}

} // namespace

void compile(const CompileOptions &options) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.loadDialect<func::FuncDialect, graph::GraphDialect>();
  context.printOpOnDiagnostic(false);

  ModelSource source = openSource(options);
  auto targets = llvm::map_to_vector(options.targets, [&](const std::string &name) {
    base::TargetAttr target = resolveTarget(&context, name, options.nativeProfile);
    if (!options.precision.standsIn)
      return target;
    return resolveTarget(&context,
                         target.has(Quirk::Simd) ? "native" : target.getFamily().str() + "@native",
                         options.nativeProfile);
  });
  // A check that fails needs a program to fall back to, and this one runs on every device.
  size_t portable = llvm::find(options.targets, "portable") - options.targets.begin();
  if (options.createSelfCheck && portable == targets.size()) {
    targets.push_back(resolveTarget(&context, "portable", options.nativeProfile));
    options.note("--self-check adds the portable program, as the last to fall back to");
  }

  Tuning tuning;
  for (const std::string &path : options.tuningPaths)
    tuning.tilings.merge(readTuningFile(path).tilings);

  Lowered lowered = lowerWithRangesThatFit(options, source, tuning, targets);
  for (const std::string &note : lowered.notes)
    options.note(note);
  if (options.tune)
    return options.tune(TunableModel(*lowered.tiled, lowered.weights, [&](Operation *module) {
      lower(cast<ModuleOp>(module), buildPipelineFromTilings, Stage::Spirv, lowered.weights,
            options, lowered.notes);
    }));
  auto modules = llvm::map_to_vector(lowered.modules, [](auto &module) { return *module; });

  std::optional<SelfCheck> selfCheck;
  if (options.createSelfCheck && options.emit.empty())
    selfCheck = createSelfCheck(options, modules[portable], lowered.weights);

  options.progress(0.7, "optimising kernels and packing weights");
  auto write = [&](llvm::raw_pwrite_stream &stream) {
    if (options.emit.empty())
      return writeBundle(modules, lowered.weights, describe(options, source, tuning), selfCheck,
                         stream);
    for (ModuleOp module : modules)
      print(module, options.emit, stream);
  };
  if (options.outputPath.empty())
    writeStandardOutput(write);
  else
    replaceFile(options.outputPath, write);
}

} // namespace modelc
