// What a tiling asks of a device. The chooser and the generators both take it from here.
#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// With no more than this, a kernel does more work rather than keep more values.
constexpr int64_t kFewRegisters = 64;

/// Whether the dispatch's matmul sums dot products of words of four bytes, with no scales.
bool sumsBytes(graph::DispatchOp dispatch);

/// The target's cooperative matrices for the dispatch's matmul: of i8 or of f16. Null if it has
/// none.
base::DotAttr findMatrices(graph::DispatchOp dispatch);

/// The steps of a sum that one matrix takes. A step of i8 is a word of four.
int64_t countMatrixSteps(base::DotAttr matrices);

/// Where a staged `tile.dot` keeps its operands, counted in vectors of four.
///
/// The row operand's vectors run along the steps, and the column operand's along the columns. Lines
/// are padded so that the threads which write or read together reach different banks.
struct StageLayout {
  /// With `subgroups`, that many multiply `matrices`.
  StageLayout(int64_t height, int64_t width, int64_t steps, int64_t subgroups,
              base::DotAttr matrices);

  /// Matrices of i8 take four steps from one word, so the column operand is then laid out as the
  /// row operand is, with a column for a row.
  bool isRhsTransposed;
  /// The row operand's vector `quad` of row `row` is at `row * rowStride + quad * quadStride`.
  int64_t rowStride, quadStride;
  /// The column operand's vector `column` of step `step` is at `step * stepStride + column`.
  int64_t stepStride;
  /// With cooperative matrices, the subgroups form a grid that is repeated over the block.
  int64_t gridRows = 1, gridColumns = 1;
  int64_t lhsVectors, rhsVectors;
};

/// Why the target cannot run the tiling, or nothing if it can. `matmuls` share the row operand.
std::optional<std::string> findObstacle(graph::TilingAttr tiling, base::TargetAttr target,
                                        base::DotAttr matrices, int64_t matmuls = 1);

/// Whether shared memory has room to keep the queries beside all else that attention stages.
bool canHoldQueries(graph::AttentionTilingAttr tiling, base::TargetAttr target);

/// The subgroup width in which this workgroup may shuffle, or zero.
int64_t getShuffleWidth(base::TargetAttr target, int64_t workgroup);

/// For people, such as "contraction 64x64x16, 16 of 256 threads, double-buffered".
std::string describeTiling(graph::TilingAttr tiling);

bool usesTexelBuffers(graph::TilingAttr tiling);

} // namespace modelc
