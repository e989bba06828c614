// From a model's file to its programs for all targets.
#pragma once

#include "compiler/Driver/Entries.h"
#include "compiler/Driver/ProgramLowering.h"

namespace modelc {

struct LoweredModel {
  std::unique_ptr<WeightStore> weights = std::make_unique<WeightStore>();
  /// What the programs were lowered with.
  PipelineOptions pipeline;
  /// In the order of the targets.
  Programs programs;
  std::vector<EntryName> entries;
};

/// Chooses the default ranges too. Throws a Refusal, each of whose problems starts with the model's
/// name.
LoweredModel lowerModel(mlir::MLIRContext &context, const CompileOptions &options,
                        const BundleSource &source, const Tuning &tuning,
                        llvm::ArrayRef<Tiers> targets);

} // namespace modelc
