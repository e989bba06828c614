// Each generator says, in tile ops, how one tile of a dispatch is computed.
#pragma once

#include "compiler/Codegen/Generators/Frame.h"

namespace modelc {

/// Any dispatch at all: each thread computes its elements on its own.
void generateMap(TileBuilder &t, Frame &frame);

/// Reductions over the same rows, with the work before, between and after them.
void generateRow(TileBuilder &t, Frame &frame);

/// One contraction, or several of one operand, with their epilogue.
void generateMatmul(TileBuilder &t, Frame &frame);

/// graph.attention, with the matmul and whatever else makes its logits, and its epilogue.
void generateAttention(TileBuilder &t, Frame &frame);

/// The second kernels of a split reduction, which combine `count` parts and run the epilogue.
void finishMatmul(TileBuilder &t, Frame &frame, mlir::Value scratch, const Size &count);
void finishAttention(TileBuilder &t, Frame &frame, mlir::Value scratch, const Size &count);

} // namespace modelc
