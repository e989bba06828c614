#include "compiler/Driver/Compile.h"

#include "compiler/Driver/ModelLowering.h"
#include "compiler/Driver/SharedWeights.h"
#include "compiler/Import/Generation/Generator.h"
#include "compiler/Import/Lookalikes.h"
#include "compiler/Serialize/BundleWriter.h"
#include "compiler/Serialize/SpirvBinary.h"
#include "compiler/Support/OutputFile.h"
#include "dialects/Kernel/Kernel.h"

#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Signals.h"

using namespace mlir;

namespace modelc {
namespace {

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

Provenance describe(const CompileOptions &options, const BundleSource &source,
                    const Tuning &tuning) {
  std::string flags;
  for (const std::string &target : options.targets)
    flags += " --target " + target;
  flags += options.inputs.toFlags();
  for (const std::string &name : options.keep)
    flags += " --keep " + name;
  flags += options.precision.toFlags();
  flags += options.memoryLimit == 0 ? "" : " --memory-limit " + std::to_string(options.memoryLimit);
  flags += options.bestTierOnly ? " --best-tier" : "";
  flags += options.createSelfCheck ? " --self-check" : "";
  flags += tuning.tilings.empty() ? "" : " --tuning " + hashTilings(tuning);
  flags += options.fuse ? "" : " --no-fusion";
  flags += options.reuseBuffers ? "" : " --no-buffer-reuse";
  flags += options.forcedTiling.empty() ? "" : " --force-tiling " + options.forcedTiling;
  flags += options.signature.empty() ? "" : " --signature " + options.signature;
  flags += options.context == 0 ? "" : " --context " + std::to_string(options.context);
  llvm::BLAKE3 hash;
  for (const Bytes &file : source.files)
    hash.update(llvm::StringRef(file.data));
  return {MODELC_VERSION, flags.substr(1), llvm::toHex(hash.final(), true)};
}

BundleSource openSource(const CompileOptions &options) {
  if (llvm::sys::fs::is_directory(options.modelPath)) {
    refuseModelFolder(options.modelPath);
    if (!options.keep.empty() || !options.inputs.states.empty())
      refuse("{0}: --keep and --state go only with a model's file, and this is a folder",
             options.modelPath);
    return openGenerator(options.modelPath, options.context);
  }
  BundleSource source;
  auto add = [&](const std::string &name, const std::string &path, const std::string &label) {
    ModelSource model{path, mapFile(path), {}, options.signature};
    source.files.push_back(model.file);
    if (!options.caffemodelPath.empty())
      model.caffemodel = source.files.emplace_back(mapFile(options.caffemodelPath));
    source.entries.push_back({name, label, [model, &options](Builder &builder, auto &overrides) {
                                std::set<std::string> files =
                                    importModel(builder, model, overrides, options.keep);
                                files.insert(model.path);
                                return files;
                              }});
  };
  if (options.entries.empty())
    add("main", options.modelPath, "");
  for (const auto &[name, path] : options.entries)
    add(name, path, path);
  if (options.context != 0)
    refuse("--context goes only with the folder of an exported language model, not with a file");
  return source;
}

SelfCheck createSelfCheck(const CompileOptions &options, ModuleOp portable,
                          const BundleInterface &interface, const WeightStore &weights) {
  SmallString<128> path;
  if (std::error_code error = llvm::sys::fs::createTemporaryFile("modelc", "mcb", path))
    refuse("--self-check: cannot create a temporary file: {0}", error.message());
  llvm::FileRemover remover(path);
  llvm::sys::RemoveFileOnSignal(path);
  replaceFile(path.str().str(), [&](llvm::raw_pwrite_stream &stream) {
    writeBundle(portable, nullptr, interface, weights, {}, std::nullopt, stream);
  });
  return options.createSelfCheck(path.str().str());
}

std::vector<Tiers> resolveTargets(MLIRContext &context, const CompileOptions &options) {
  std::vector<std::string> names = options.targets;
  // A check that fails needs a program to fall back to, and this one runs on every device.
  if (options.createSelfCheck && !llvm::is_contained(expandGroups(names), "portable")) {
    names.emplace_back("portable");
    options.note("--self-check adds the portable program, as the last to fall back to");
  }
  if (!options.tune && !options.precision.standsIn) {
    std::vector<Tiers> all =
        resolveTiers(&context, names, options.nativeProfile, options.precision.half);
    // Here `portable` would be the lower tier.
    if ((options.bestTierOnly || !options.emit.empty()) && names == std::vector<std::string>{"cpu"})
      all.pop_back();
    return all;
  }
  base::TargetAttr target = resolveTarget(&context, names[0], options.nativeProfile);
  if (options.precision.standsIn)
    target = resolveTarget(
        &context, target.has(Quirk::Simd) ? "native" : target.getFamily().str() + "@native",
        options.nativeProfile);
  return {{{target}}};
}

/// Gives the most that any program needs of each kind, unless all would round to zero.
void noteMemory(const CompileOptions &options, ArrayRef<ModuleOp> programs) {
  auto all = llvm::map_to_vector(programs, measureMemory);
  SmallVector<std::string> parts;
  for (auto [kind, name] : {std::pair(&MemoryNeeds::weights, "weights"),
                            std::pair(&MemoryNeeds::activations, "activations"),
                            std::pair(&MemoryNeeds::states, "state"),
                            std::pair(&MemoryNeeds::ports, "inputs and outputs")}) {
    int64_t most = 0;
    for (const MemoryNeeds &needs : all)
      most = std::max(most, needs.*kind);
    if (double megabytes = static_cast<double>(most) / 1e6; megabytes >= 0.05)
      parts.push_back(llvm::formatv("{0:f1} MB of {1}", megabytes, name));
  }
  if (!parts.empty())
    options.note("memory at the largest sizes: " + llvm::join(parts, ", "));
}

} // namespace

void compile(const CompileOptions &options) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.loadDialect<func::FuncDialect, graph::GraphDialect>();
  context.printOpOnDiagnostic(false);

  BundleSource source = openSource(options);
  llvm::for_each(source.notes, options.note);
  std::vector<Tiers> targets = resolveTargets(context, options);
  Tuning tuning;
  for (const std::string &path : options.tuningPaths)
    tuning.tilings.merge(readTuningFile(path).tilings);

  LoweredModel lowered = lowerModel(context, options, source, tuning, targets);
  Programs &programs = lowered.programs;
  WeightStore &weights = *lowered.weights;
  for (const std::string &note : programs.notes)
    options.note(note);
  if (options.tune && lowered.entries.size() > 1)
    refuse("{0}: it becomes several graphs, and `modelc tune` takes one", options.modelPath);
  if (options.tune)
    return options.tune(TunableModel(*programs.tiled, weights, [&](Operation *module) {
      runPipeline(cast<ModuleOp>(module), buildPipelineFromTilings, lowered.pipeline,
                  options.verifyEach, programs.notes);
    }));
  auto modules = llvm::map_to_vector(programs.modules, [](auto &module) { return *module; });
  if (!options.emit.empty()) {
    auto write = [&](llvm::raw_pwrite_stream &stream) {
      for (ModuleOp module : modules)
        print(module, options.emit, stream);
    };
    return options.outputPath.empty() ? writeStandardOutput(write)
                                      : replaceFile(options.outputPath, write);
  }

  BundleInterface interface{lowered.entries, source.endTokens};
  std::optional<SelfCheck> selfCheck;
  base::TargetAttr portable = resolveTarget(&context, "portable", options.nativeProfile);
  if (options.createSelfCheck)
    selfCheck = createSelfCheck(
        options,
        *llvm::find_if(modules, [&](ModuleOp module) { return getTarget(module) == portable; }),
        interface, weights);

  options.progress(0.7, "optimising kernels and packing weights");
  OwningOpRef<ModuleOp> packers = shareWeights(modules, weights);
  if (packers)
    runPipeline(*packers, buildPipelineFromGraph, {.shareKernels = false}, options.verifyEach,
                programs.notes);
  replaceFile(options.outputPath, [&](llvm::raw_pwrite_stream &stream) {
    writeBundle(modules, *packers, interface, weights, describe(options, source, tuning), selfCheck,
                stream);
  });
  noteMemory(options, modules);
}

} // namespace modelc
