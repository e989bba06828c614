#pragma once

#include "compiler/Serialize/ExpressionTable.h"

#include "mlir/IR/BuiltinOps.h"

namespace modelc {

/// Gives the index of the data segment that holds a recipe's bytes.
using SegmentFinder = llvm::function_ref<uint32_t(mlir::Block &recipe)>;

/// Copies a module's kernels and schedule into the schema's tables.
std::unique_ptr<schema::ProgramT> writeProgram(mlir::ModuleOp module, ExpressionTable &expressions,
                                               SegmentFinder findSegment);

/// `failure` holds a node and a message.
std::unique_ptr<schema::FailureT> writeFailure(llvm::ArrayRef<mlir::Attribute> failure);

template <typename Table>
Table &appendTable(std::vector<std::unique_ptr<Table>> &tables) {
  return *tables.emplace_back(std::make_unique<Table>());
}

} // namespace modelc
