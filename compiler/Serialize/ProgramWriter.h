#pragma once

#include "compiler/Serialize/ExpressionTable.h"
#include "dialects/Schedule/Schedule.h"

namespace modelc {

/// Gives the placement, at offset zero, of what an upload fills its slices with.
using Placer = llvm::function_ref<schema::PlacementT(schedule::UploadOp)>;

/// Copies a module's kernels and schedule into the schema's tables. `binaries` are those of its
/// SPIR-V modules.
std::unique_ptr<schema::ProgramT> writeProgram(mlir::ModuleOp module,
                                               llvm::ArrayRef<std::vector<uint32_t>> binaries,
                                               ExpressionTable &expressions, Placer place);

/// `failure` holds a node and a message.
std::unique_ptr<schema::FailureT> writeFailure(llvm::ArrayRef<mlir::Attribute> failure);

template <typename Table>
Table &appendTable(std::vector<std::unique_ptr<Table>> &tables) {
  return *tables.emplace_back(std::make_unique<Table>());
}

} // namespace modelc
