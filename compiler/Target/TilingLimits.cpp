#include "compiler/Target/TilingLimits.h"

#include "llvm/Support/FormatVariadic.h"

using llvm::dyn_cast;

namespace modelc {
namespace {

/// Shared memory serves this many vectors at once.
constexpr int64_t kBankVectors = 8;
/// A matrix's lines must start at multiples of 16 bytes.
constexpr int64_t kHalfPadding = 2;

/// At least what allocation will come to.
int64_t getSharedBytes(graph::TilingAttr tiling, base::TargetAttr target, int64_t matmuls) {
  graph::Grid grid = tiling.getGrid();
  auto matmul = dyn_cast<graph::ContractionTilingAttr>(tiling);
  if (matmul && matmul.getStage() != 0) {
    StageLayout layout(matmul, target);
    int64_t vectors =
        std::max(grid.getHeight() * layout.rowStride, matmul.getStage() / 4 * layout.quadStride) +
        matmuls * matmul.getStage() * layout.stepStride;
    if (matmul.getMatrix() == 0)
      return matmul.getBuffers() * vectors * 16;
    // The accumulators come back through shared memory, one row of subgroups at a time.
    return matmul.getBuffers() * vectors * 8 +
           layout.gridRows * target.getMatrixDot().getRows() * (grid.getWidth() + 4) * 4;
  }
  if (grid.slices > 1)
    return grid.workgroup * matmuls * grid.rows * grid.columns * grid.vector * 4;
  // A word for each thread, of floats and of integers.
  return grid.splitRows && !grid.simd ? grid.workgroup * 8 : 0;
}

bool fitsMatrices(graph::ContractionTilingAttr tiling, base::TargetAttr target) {
  base::DotAttr dot = target.getMatrixDot();
  if (tiling.getMatrix() * dot.getLanes() != tiling.getWorkgroup() || dot.getColumns() % 8 != 0 ||
      dot.getDepth() % 8 != 0)
    return false;
  StageLayout layout(tiling, target);
  graph::Grid grid = tiling.getGrid();
  int64_t band = layout.gridRows * dot.getRows();
  return layout.gridRows * layout.gridColumns == tiling.getMatrix() &&
         grid.getHeight() % band == 0 && band % grid.stacked == 0 &&
         grid.getWidth() % (layout.gridColumns * dot.getColumns()) == 0 &&
         tiling.getStage() % dot.getDepth() == 0;
}

} // namespace

StageLayout::StageLayout(graph::ContractionTilingAttr tiling, base::TargetAttr target) {
  graph::Grid grid = tiling.getGrid();
  int64_t height = grid.getHeight(), width = grid.getWidth(), quads = tiling.getStage() / 4;
  if (tiling.getMatrix() == 0) {
    rowStride = 1;
    quadStride = height + std::max<int64_t>(kBankVectors / quads, 1);
    stepStride = width / 4 + 1;
    return;
  }
  rowStride = quads + kHalfPadding;
  quadStride = 1;
  stepStride = width / 4 + kHalfPadding;
  // A subgroup's share is kept square, which needs the fewest loads.
  while (gridRows * gridColumns < tiling.getMatrix())
    (height / gridRows > width / gridColumns ? gridRows : gridColumns) *= 2;
}

std::optional<std::string> findObstacle(graph::TilingAttr tiling, base::TargetAttr target,
                                        int64_t matmuls) {
  graph::Grid grid = tiling.getGrid();
  if (grid.workgroup > target.getWorkgroupSize())
    return llvm::formatv("it needs {0} threads in a workgroup, but the target has {1}",
                         grid.workgroup, target.getWorkgroupSize());
  if (auto matmul = dyn_cast<graph::ContractionTilingAttr>(tiling)) {
    if (matmul.getMatrix() != 0 && !target.getMatrixDot())
      return "it needs cooperative matrices";
    if (matmul.getMatrix() != 0 && !fitsMatrices(matmul, target))
      return "the target's cooperative matrices do not divide it";
    for (int64_t side : {grid.getHeight(), grid.getWidth()})
      if (side * matmul.getStage() % (grid.workgroup * 4) != 0)
        return "its threads cannot share the staging evenly";
  }
  if (int64_t bytes = getSharedBytes(tiling, target, matmuls); bytes > target.getSharedBytes())
    return llvm::formatv("it needs {0} bytes of shared memory, but the target has {1}", bytes,
                         target.getSharedBytes());
  return std::nullopt;
}

std::string describeTiling(graph::TilingAttr tiling) {
  graph::Grid grid = tiling.getGrid();
  auto matmul = dyn_cast<graph::ContractionTilingAttr>(tiling);
  std::string text =
      llvm::formatv("{0} {1}x{2}", tiling.getGenerator(), grid.getHeight(), grid.getWidth());
  if (matmul)
    text += "x" + std::to_string(grid.unroll);
  text += llvm::formatv(", {0} of {1} threads", grid.lanes, grid.workgroup);
  if (grid.getParts() > 1)
    text += llvm::formatv(", sum split {0} ways", grid.getParts());
  if (matmul && matmul.getStage() != 0)
    text += matmul.getBuffers() == 2 ? ", double-buffered" : ", staged";
  return matmul && matmul.getMatrix() != 0 ? text + ", matrix unit" : text;
}

} // namespace modelc
