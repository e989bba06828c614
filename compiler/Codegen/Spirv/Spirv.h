// What the rest of the compiler needs of MLIR's SPIR-V dialect, without its headers.
#pragma once

#include "mlir/IR/Operation.h"

namespace modelc {

// What a `spirv.module` keeps of the `kernel.func` that it came from.
constexpr llvm::StringLiteral kWorkgroupAttribute = "kernel.workgroup";
constexpr llvm::StringLiteral kSubgroupAttribute = "kernel.subgroup";
/// A unit attribute: a thread may take more than `kIterationLimit` iterations.
constexpr llvm::StringLiteral kLongLoopsAttribute = "kernel.long_loops";
constexpr llvm::StringLiteral kBindingsAttribute = "kernel.bindings";
constexpr llvm::StringLiteral kRecordWordsAttribute = "kernel.record_words";
constexpr llvm::StringLiteral kSharedBytesAttribute = "kernel.shared_bytes";
/// The type of its cooperative matrices' operands, if it has any.
constexpr llvm::StringLiteral kMatrixOperandAttribute = "kernel.matrix_operand";
/// The names of the device's features that its capabilities call for.
constexpr llvm::StringLiteral kFeaturesAttribute = "kernel.features";

bool isSpirvModule(mlir::Operation *op);
mlir::LogicalResult serializeSpirv(mlir::Operation *module, llvm::SmallVectorImpl<uint32_t> &words);
void registerSpirvDialect(mlir::DialectRegistry &registry);

} // namespace modelc
