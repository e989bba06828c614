#include "compiler/Target/TilingLimits.h"

#include "llvm/Support/FormatVariadic.h"

namespace modelc {
namespace {

/// Shared memory serves this many vectors at once.
constexpr int64_t kBankVectors = 8;
/// A matrix's lines must start at multiples of 16 bytes.
constexpr int64_t kHalfPadding = 2;

int64_t getSharedBytes(graph::TilingAttr tiling, base::TargetAttr target) {
  if (tiling.getStage() != 0)
    return StageLayout(tiling, target).bytes;
  if (tiling.getSlices() > 1)
    return tiling.getWorkgroup() * tiling.getRows() * tiling.getColumns() * tiling.getVector() * 4;
  // A word for each thread, of floats and of integers.
  return tiling.getSplitRows() && !tiling.getSimd() ? tiling.getWorkgroup() * 8 : 0;
}

bool fitsMatrixUnit(graph::TilingAttr tiling, base::TargetAttr target) {
  base::TargetAttr::MatrixUnit unit = *target.getMatrixUnit();
  if (tiling.getMatrix() * unit.lanes != tiling.getWorkgroup() || unit.columns % 8 != 0 ||
      unit.depth % 8 != 0)
    return false;
  StageLayout layout(tiling, target);
  return layout.gridRows * layout.gridColumns == tiling.getMatrix() &&
         tiling.getHeight() % layout.sumRows == 0 &&
         tiling.getWidth() % (layout.gridColumns * unit.columns) == 0 &&
         tiling.getStage() % unit.depth == 0 && layout.sumRows % tiling.getTilesInGroup() == 0;
}

} // namespace

StageLayout::StageLayout(graph::TilingAttr tiling, base::TargetAttr target) {
  int64_t height = tiling.getHeight(), width = tiling.getWidth(), quads = tiling.getStage() / 4;
  if (tiling.getMatrix() == 0) {
    rowStride = 1;
    quadStride = height + std::max<int64_t>(kBankVectors / quads, 1);
    stepStride = width / 4 + 1;
    rowVectors = quads * quadStride;
  } else {
    rowStride = quads + kHalfPadding;
    quadStride = 1;
    stepStride = width / 4 + kHalfPadding;
    rowVectors = height * rowStride;

    // A subgroup's share is kept square, which needs the fewest loads.
    base::TargetAttr::MatrixUnit unit = *target.getMatrixUnit();
    while (gridRows * gridColumns < tiling.getMatrix())
      (height / gridRows > width / gridColumns ? gridRows : gridColumns) *= 2;
    sumRows = gridRows * unit.rows;
    sumStride = width / 4 + 1;
  }
  columnVectors = tiling.getStage() * stepStride;
  bytes = tiling.getBuffers() * (rowVectors + columnVectors) * (tiling.getMatrix() == 0 ? 16 : 8) +
          sumRows * sumStride * 16;
}

std::optional<std::string> findObstacle(graph::TilingAttr tiling, base::TargetAttr target) {
  if (tiling.getWorkgroup() > target.getWorkgroupSize())
    return llvm::formatv("it needs {0} threads in a workgroup, but the target has {1}",
                         tiling.getWorkgroup(), target.getWorkgroupSize());
  if (tiling.getMatrix() != 0 && !target.getMatrixUnit())
    return "it needs cooperative matrices";
  if (tiling.getMatrix() != 0 && !fitsMatrixUnit(tiling, target))
    return "the target's cooperative matrices do not divide it";
  for (int64_t side : {tiling.getHeight(), tiling.getWidth()})
    if (side * tiling.getStage() % (tiling.getWorkgroup() * 4) != 0)
      return "its threads cannot share the staging evenly";
  if (int64_t bytes = getSharedBytes(tiling, target); bytes > target.getSharedBytes())
    return llvm::formatv("it needs {0} bytes of shared memory, but the target has {1}", bytes,
                         target.getSharedBytes());
  return std::nullopt;
}

std::string describeTiling(graph::TilingAttr tiling) {
  std::string text =
      llvm::formatv("{0} {1}x{2}", tiling.getGenerator(), tiling.getHeight(), tiling.getWidth());
  bool isProduct = tiling.getGenerator() == graph::Generator::Contraction;
  if (isProduct)
    text += "x" + std::to_string(tiling.getUnroll());
  text += llvm::formatv(", {0} of {1} threads", tiling.getLanes(), tiling.getWorkgroup());
  if (tiling.getSlices() > 1 || (isProduct && tiling.getSplitRows()))
    text += llvm::formatv(", sum split {0} ways",
                          tiling.getSplitRows() ? tiling.getLanes() : tiling.getSlices());
  if (tiling.getStage() != 0)
    text += tiling.getBuffers() == 2 ? ", double-buffered" : ", staged";
  return tiling.getMatrix() != 0 ? text + ", matrix unit" : text;
}

} // namespace modelc
