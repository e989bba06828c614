// Each generator writes the kernel of a dispatch, and gives its number of workgroups.
#pragma once

#include "compiler/Codegen/Emit/KernelBuilder.h"

namespace modelc {

/// Any dispatch at all: each thread computes its elements on its own.
Size generateMap(KernelBuilder &kernel, graph::DispatchOp dispatch);

/// Reductions over the same rows, with the work before, between and after them.
Size generateRow(KernelBuilder &kernel, graph::DispatchOp dispatch);

/// A contraction, as a matrix product in register tiles or staged blocks, with its epilogue.
Size generateContraction(KernelBuilder &kernel, graph::DispatchOp dispatch);

/// graph.attention, with the product and whatever else makes its logits, and its epilogue.
Size generateAttention(KernelBuilder &kernel, graph::DispatchOp dispatch);

/// graph.suppress.
Size generateSuppression(KernelBuilder &kernel, graph::DispatchOp dispatch);

/// graph.sparse_product, with its epilogue.
Size generateSparseProduct(KernelBuilder &kernel, graph::DispatchOp dispatch);

/// graph.compact.
Size generateCompaction(KernelBuilder &kernel, graph::DispatchOp dispatch);

/// graph.fused_loop.
Size generateLoop(KernelBuilder &kernel, graph::DispatchOp dispatch);

} // namespace modelc
