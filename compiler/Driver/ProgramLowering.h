// From an imported model to the programs for one target's tiers.
#pragma once

#include "compiler/Driver/Compile.h"
#include "compiler/Driver/Pipeline.h"
#include "compiler/Target/Target.h"
#include "compiler/Target/TuningFile.h"

namespace modelc {

/// Runs the passes that `build` adds, and refuses with what they report if they fail. Their remarks
/// become notes. Threads may do this side by side, on modules of one context.
void runPipeline(mlir::ModuleOp module, decltype(buildPipeline) build,
                 const PipelineOptions &options, bool verifyEach, std::vector<std::string> &notes);

/// Bytes of device memory, at the upper bounds.
struct MemoryNeeds {
  int64_t weights = 0, activations = 0, states = 0, ports = 0;
};

MemoryNeeds measureMemory(mlir::ModuleOp program);

/// No plan keeps a program within --memory-limit.
struct OverMemoryLimit {
  int64_t least;
  std::string node;
};

struct Programs {
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> modules;
  std::vector<std::string> notes;
  /// The keys of the tuned tilings that they have taken by key, and by node.
  std::set<std::string> tuned, tunedByNode;
  /// Only for tuning: the first module as it was at `Stage::Tilings`.
  mlir::OwningOpRef<mlir::ModuleOp> tiled;
};

/// Gives the model for a target. It may refuse.
using ModelImporter = llvm::function_ref<mlir::ModuleOp(base::TargetAttr)>;

/// Throws a Refusal or an OverMemoryLimit if the best tier fails. Any other is left out, with a
/// note.
Programs lowerTiers(ModelImporter import, const Tiers &tiers, const CompileOptions &options,
                    const PipelineOptions &pipeline, const Tuning &tuning);

} // namespace modelc
