// The ops in which data decides what each thread does, so that tiles cannot describe them.
#pragma once

#include "compiler/Codegen/Emit/TensorReader.h"

namespace modelc {

// These store the op's results as those of the kernel.
void emitSuppression(KernelBuilder &kernel, graph::SuppressOp op);
void emitFusedLoop(KernelBuilder &kernel, graph::FusedLoopOp op);

/// Stores an element of one of an op's results.
using Storer = std::function<void(mlir::Value, unsigned result, const Size &offset)>;

// These do the work of one of the op's workgroups, so a fused loop can take them as steps.
void emitCompaction(KernelBuilder &kernel, graph::CompactOp op, TensorReader &reader,
                    const Size &row, const Storer &store);
void emitUpdate(KernelBuilder &kernel, graph::UpdateOp op, TensorReader &reader, const Size &block,
                const Storer &store);

/// The result's `elements`, which all lie in one row. Only `active` threads can fail the run.
/// An iteration takes `unroll` entries.
Values emitSparseProduct(KernelBuilder &kernel, graph::SparseProductOp op, TensorReader &reader,
                         llvm::ArrayRef<Indices> elements, const Condition &active, int64_t unroll);

} // namespace modelc
