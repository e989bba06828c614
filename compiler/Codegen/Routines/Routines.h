// The ops in which data decides what each thread does, so that tiles cannot describe them.
#pragma once

#include "compiler/Codegen/Emit/TensorReader.h"

namespace modelc {

// These store the op's results as those of the kernel.
void emitSuppression(KernelBuilder &kernel, graph::SuppressOp op);
void emitCompaction(KernelBuilder &kernel, graph::CompactOp op);
void emitFusedLoop(KernelBuilder &kernel, graph::FusedLoopOp op);

/// The result's `elements`, which all lie in one row. Only `active` threads can fail the run.
Values emitSparseProduct(KernelBuilder &kernel, graph::SparseProductOp op,
                         llvm::ArrayRef<Indices> elements, const Condition &active);

} // namespace modelc
