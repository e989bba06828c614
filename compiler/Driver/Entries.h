// Imports all entries of a bundle into one module.
#pragma once

#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Import/Import.h"
#include "compiler/Serialize/Interfaces.h"

namespace modelc {

struct ImportedEntries {
  /// It has a function for each of the interfaces, in their order.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::vector<EntryName> names;
  /// The first entry's, with the notes, checks and default ranges of all.
  std::unique_ptr<GraphState> graph;
  std::set<std::string> files;
};

struct ImportOptions {
  InputOverrides inputs;
  /// As in GraphState.
  bool isGenerous = true, hasFloat64 = false;
  /// Whether a size of 1 that changes a rank may get a graph of its own.
  bool splitsRanks = true;
  /// As in GraphState. It outlives an import that is refused.
  std::set<std::string> *decidingInputs = nullptr;
};

ImportedEntries importEntries(mlir::MLIRContext &context, const BundleSource &source,
                              const ImportOptions &options, WeightStore &weights);

} // namespace modelc
