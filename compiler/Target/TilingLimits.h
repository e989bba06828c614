// What a tiling asks of a device. The chooser and the generators both take it from here.
#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// Where a staged matmul keeps its operands, counted in vectors of four.
///
/// The row operand's vectors run along the steps, and the column operand's along the columns. Lines
/// are padded so that the threads which write or read together reach different banks.
struct StageLayout {
  StageLayout(graph::ContractionTilingAttr tiling, base::TargetAttr target);

  /// The row operand's vector `quad` of row `row` is at `row * rowStride + quad * quadStride`.
  int64_t rowStride, quadStride;
  /// The column operand's vector `column` of step `step` is at `step * stepStride + column`.
  int64_t stepStride;
  /// With cooperative matrices, the subgroups form a grid that is repeated over the block.
  int64_t gridRows = 1, gridColumns = 1;
};

/// Why the target cannot run the tiling, or nothing if it can. `matmuls` share the row operand.
std::optional<std::string> findObstacle(graph::TilingAttr tiling, base::TargetAttr target,
                                        int64_t matmuls = 1);

/// For people, such as "contraction 64x64x16, 16 of 256 threads, double-buffered".
std::string describeTiling(graph::TilingAttr tiling);

} // namespace modelc
