#include "compiler/Driver/ProgramLowering.h"

#include "compiler/Codegen/Spirv/Spirv.h"
#include "compiler/Serialize/Interfaces.h"
#include "compiler/Serialize/SpirvBinary.h"
#include "compiler/Support/RangeRefusal.h"
#include "compiler/Transforms/Tiling/Retiling.h"

#include "mlir/IR/Verifier.h"

#include <thread>

using namespace mlir;

namespace modelc {
namespace {

void runOrRefuse(MLIRContext *context, std::vector<std::string> &notes,
                 function_ref<LogicalResult()> work) {
  std::string report;
  bool isTooLarge = false;
  // A pass manager hands on what its workers report from the thread that has started it.
  ScopedDiagnosticHandler handler(context, [&, own = std::this_thread::get_id()](
                                               Diagnostic &diagnostic) {
    if (std::this_thread::get_id() != own)
      return failure();
    std::string node = describeNode(diagnostic.getLocation());
    std::string text = (node.empty() ? "" : node + ": ") + diagnostic.str();
    if (diagnostic.getSeverity() == DiagnosticSeverity::Remark && !llvm::is_contained(notes, text))
      notes.push_back(text);
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error || !report.empty())
      return success();
    report = text;
    isTooLarge = blamesRanges(diagnostic);
    for (Diagnostic &note : diagnostic.getNotes())
      report += "\n  note: " + note.str();
    return success();
  });
  if (succeeded(work()))
    return;
  if (isTooLarge)
    throw RangeRefusal(report);
  throw Refusal(report);
}

int64_t countActivations(schedule::EntryOp entry) {
  int64_t bytes = 0;
  for (auto buffer : entry.getOps<schedule::BufferOp>())
    if (buffer.getKind() == schedule::BufferKind::Arena)
      bytes += static_cast<int64_t>(buffer.getSize());
  return bytes;
}

/// The node at which the most memory is in use.
std::string findFullestNode(ModuleOp program) {
  auto entries = llvm::to_vector(program.getOps<schedule::EntryOp>());
  return std::ranges::max(entries, {}, countActivations)
      ->getAttrOfType<StringAttr>(schedule::kFullestAttribute)
      .str();
}

/// Whether every device that the target describes can run the program.
bool serves(ModuleOp program, base::TargetAttr target) {
  auto fits = [&](Operation *kernel) {
    auto count = [&](StringRef name) { return kernel->getAttrOfType<IntegerAttr>(name).getInt(); };
    auto has = [&](StringRef name) {
      return target.has(findByName<Feature>(name).value_or(Feature::Last));
    };
    return llvm::all_of(
               kernel->getAttrOfType<ArrayAttr>(kFeaturesAttribute).getAsValueRange<StringAttr>(),
               has) &&
           count(kWorkgroupAttribute) <= target.getWorkgroupSize() &&
           count(kSharedBytesAttribute) <= target.getSharedBytes() &&
           (!kernel->hasAttr(kSubgroupAttribute) ||
            llvm::is_contained(target.getSubgroupWidths(), count(kSubgroupAttribute)));
  };
  bool canBind = true;
  for (auto entry : program.getOps<schedule::EntryOp>())
    entry.walk([&](schedule::DispatchOp dispatch) {
      canBind = canBind && std::ssize(dispatch.getBindings()) <= target.getStorageBuffers() &&
                llvm::all_of(dispatch.getBindings(), [&](Value binding) {
                  return std::cmp_less_equal(schedule::getSlice(binding).getSize(),
                                             target.getBindingBytes());
                });
    });
  return canBind && llvm::all_of(getSpirvModules(program), fits);
}

class TierLowering {
public:
  TierLowering(const Tiers &tiers, const CompileOptions &options, const PipelineOptions &pipeline,
               const Tuning &tuning)
      : tiers(tiers), options(options), pipeline(pipeline), tuning(tuning) {}

  Programs run(ModelImporter import) {
    bool hasMore = pipeline.last == Stage::Spirv && options.emit.empty() && !options.bestTierOnly;
    for (base::TargetAttr target : ArrayRef(tiers.targets).take_front(hasMore ? SIZE_MAX : 1)) {
      bool isBest = programs.modules.empty();
      if (!isBest && serves(*programs.modules.back(), target))
        continue;
      try {
        programs.modules.push_back(finish(tileAndTune(import(target), target)));
      } catch (const Refusal &refusal) {
        if (isBest)
          throw;
        noteMissing(target, StringRef(refusal.what()).split('\n').first);
      } catch (const OverMemoryLimit &over) {
        if (isBest)
          throw;
        noteMissing(target, llvm::formatv("it needs --memory-limit {0}", over.least).str());
      }
    }
    return std::move(programs);
  }

private:
  void noteMissing(base::TargetAttr target, StringRef reason) {
    programs.notes.push_back(llvm::formatv(
        "target '{0}' gets no program for devices with fewer features or lower limits: {1}",
        target.getFamily(), reason));
  }

  /// A copy of `imported` at `Stage::Tilings`, with the tuned tilings.
  OwningOpRef<ModuleOp> tileAndTune(ModuleOp imported, base::TargetAttr target) {
    OwningOpRef<ModuleOp> best;
    std::set<std::string> most;
    PipelineOptions upToTilings = pipeline;
    upToTilings.last = Stage::Tilings;
    // A tuning file of the first release may name dispatches that are no longer formed.
    for (bool firstRules : {false, true}) {
      OwningOpRef<ModuleOp> module = imported.clone();
      setTarget(*module, target);
      if (tiers.tunedAs)
        (*module)->setAttr(kTunedAsAttribute, tiers.tunedAs);
      upToTilings.firstRules = firstRules;
      runPipeline(*module, buildPipeline, upToTilings, options.verifyEach, programs.notes);
      if (options.tune && !programs.tiled)
        programs.tiled = module->clone();
      std::set<std::string> taken = tuning.tilings.empty() ? most : applyTuning(*module, tuning);
      if (!best || taken.size() > most.size()) {
        best = std::move(module);
        most = taken;
      }
      if (most.size() == tuning.tilings.size())
        break;
    }
    programs.tunedByNode.merge(applyTuningByNode(*best, tuning, most));
    programs.tuned.merge(most);
    return best;
  }

  OwningOpRef<ModuleOp> finish(OwningOpRef<ModuleOp> tiled) {
    if (pipeline.last == Stage::Tilings)
      return tiled;
    if (options.memoryLimit == 0 || pipeline.last < Stage::Schedule) {
      runPipeline(*tiled, buildPipelineFromTilings, pipeline, options.verifyEach, programs.notes);
      return tiled;
    }
    // Strips are planned by an estimate, which gaps in the arenas can exceed. An aim of one byte
    // gives the smallest plan, whatever the limit, so the figure in the refusal can be met.
    PipelineOptions aimed = pipeline;
    for (int tries = 1;; ++tries) {
      OwningOpRef<ModuleOp> module = tiled->clone();
      std::vector<std::string> notes = programs.notes;
      runPipeline(*module, buildPipelineFromTilings, aimed, options.verifyEach, notes);
      int64_t bytes = measureMemory(*module).activations;
      if (bytes <= options.memoryLimit) {
        programs.notes = notes;
        return module;
      }
      if (aimed.memoryAim == 1)
        throw OverMemoryLimit{bytes, findFullestNode(*module)};
      int64_t lower =
          aimed.memoryAim - (bytes - options.memoryLimit) - tries * options.memoryLimit / 32;
      aimed.memoryAim = tries < kMaxTries ? std::max<int64_t>(lower, 1) : 1;
    }
  }

  static constexpr int kMaxTries = 3;

  const Tiers &tiers;
  const CompileOptions &options;
  const PipelineOptions &pipeline;
  const Tuning &tuning;
  Programs programs;
};

} // namespace

void runPipeline(ModuleOp module, decltype(buildPipeline) build, const PipelineOptions &options,
                 bool verifyEach, std::vector<std::string> &notes) {
  PassManager passes(module.getContext());
  passes.enableVerifier(verifyEach);
  build(passes, options);
  runOrRefuse(module.getContext(), notes, [&] {
    return success(succeeded(verify(module)) && succeeded(passes.run(module)) &&
                   (options.last == Stage::Tilings || succeeded(verify(module))));
  });
}

MemoryNeeds measureMemory(ModuleOp program) {
  MemoryNeeds needs;
  for (const SmallVector<schedule::BufferOp> &same : joinBuffers(program)) {
    using enum schedule::BufferKind;
    schedule::BufferOp buffer = std::ranges::max(same, {}, [](auto op) { return op.getSize(); });
    schedule::BufferKind kind = buffer.getKind();
    (kind == Arena      ? needs.activations
     : kind == Constant ? needs.weights
     : kind == State    ? needs.states
                        : needs.ports) += static_cast<int64_t>(buffer.getSize());
  }
  return needs;
}

Programs lowerTiers(ModelImporter import, const Tiers &tiers, const CompileOptions &options,
                    const PipelineOptions &pipeline, const Tuning &tuning) {
  return TierLowering(tiers, options, pipeline, tuning).run(import);
}

} // namespace modelc
