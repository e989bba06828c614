#include "compiler/Target/TilingLimits.h"

#include "compiler/Target/TileTables.h"
#include "dialects/Graph/Generics.h"

#include "llvm/Support/FormatVariadic.h"

using llvm::dyn_cast;

namespace modelc {
namespace {

/// Shared memory serves this many vectors at once.
constexpr int64_t kBankVectors = 8;
/// A matrix's lines must start at multiples of 16 bytes.
constexpr int64_t kHalfPadding = 2;

/// How a matmul or attention multiplies.
struct Multiplying {
  int64_t stage = 0, subgroups = 0, buffers = 1;
  bool half = false;
  base::DotAttr matrices;

  explicit Multiplying(graph::TilingAttr tiling, base::DotAttr matrices = {}) : matrices(matrices) {
    auto take = [&](auto each) {
      stage = each.getStage();
      subgroups = each.getMatrix();
      half = each.getHalf();
    };
    if (auto attention = dyn_cast<graph::AttentionTilingAttr>(tiling))
      take(attention);
    if (auto matmul = dyn_cast<graph::ContractionTilingAttr>(tiling)) {
      take(matmul);
      buffers = matmul.getBuffers();
    }
  }

  /// With room for allocation to round it up.
  int64_t countBytes(int64_t vectors) const {
    bool isNarrow = half || (subgroups != 0 && matrices.getOperand().isF16());
    return (vectors + vectors % 2) * (isNarrow ? 8 : 16);
  }

  StageLayout layOut(int64_t height, int64_t width, int64_t steps) const {
    return {height, width, steps, subgroups, matrices};
  }
};

/// The height, the width and the steps of each `tile.dot` whose operands are staged.
llvm::SmallVector<std::array<int64_t, 3>, 2> listStagedDots(graph::TilingAttr tiling) {
  graph::Grid grid = tiling.getGrid();
  int64_t stage = Multiplying(tiling).stage;
  if (stage == 0)
    return {};
  if (auto attention = dyn_cast<graph::AttentionTilingAttr>(tiling))
    return {{grid.getHeight(), attention.getBlock(), stage},
            {grid.getHeight(), grid.getWidth(), attention.getBlock()}};
  return {{grid.getHeight(), grid.getWidth(), stage}};
}

/// Accumulators come back from matrices through shared memory, one row of subgroups at a time.
int64_t countBandBytes(graph::TilingAttr tiling, const Multiplying &how) {
  int64_t bytes = 0;
  if (how.subgroups != 0)
    for (auto [height, width, steps] : listStagedDots(tiling))
      bytes = std::max(bytes, how.layOut(height, width, steps).gridRows * how.matrices.getRows() *
                                  (width + 4) * 4);
  return bytes;
}

int64_t countAttentionBytes(graph::AttentionTilingAttr tiling, const Multiplying &how,
                            bool holdsQueries) {
  graph::Grid grid = tiling.getGrid();
  if (grid.simd)
    return 0;
  int64_t traded = grid.rows * (grid.slices > 1 ? 1 + grid.columns * grid.vector : 1);
  int64_t bytes = traded * grid.workgroup * 4 + countBandBytes(tiling, how);
  StageLayout second = how.layOut(grid.getHeight(), grid.getWidth(), tiling.getBlock());
  if (how.stage == 0)
    return bytes + grid.slices * how.countBytes(second.lhsVectors);
  // The values and the weights take the memory of the queries and the keys.
  StageLayout first = how.layOut(grid.getHeight(), tiling.getBlock(), how.stage);
  int64_t queries = how.countBytes(first.lhsVectors), keys = how.countBytes(first.rhsVectors);
  int64_t weights = how.countBytes(second.lhsVectors), values = how.countBytes(second.rhsVectors);
  return bytes + (holdsQueries ? queries + std::max(keys, values) + weights
                               : std::max(queries, values) + std::max(keys, weights));
}

/// At least what allocation will come to.
int64_t countSharedBytes(graph::TilingAttr tiling, const Multiplying &how, int64_t matmuls) {
  if (auto attention = dyn_cast<graph::AttentionTilingAttr>(tiling))
    return countAttentionBytes(attention, how, /*holdsQueries=*/false);
  graph::Grid grid = tiling.getGrid();
  if (how.stage != 0) {
    StageLayout layout = how.layOut(grid.getHeight(), grid.getWidth(), how.stage);
    return how.buffers *
               (how.countBytes(layout.lhsVectors) + matmuls * how.countBytes(layout.rhsVectors)) +
           countBandBytes(tiling, how);
  }
  if (grid.slices > 1)
    return grid.workgroup * matmuls * grid.rows * grid.columns * grid.vector * 4;
  // A word for each thread, of floats and of integers.
  return grid.splitRows && !grid.simd ? grid.workgroup * 8 : 0;
}

bool fitsMatrices(graph::TilingAttr tiling, const Multiplying &how) {
  graph::Grid grid = tiling.getGrid();
  base::DotAttr dot = how.matrices;
  if (how.subgroups * dot.getLanes() != grid.workgroup || dot.getColumns() % 8 != 0 ||
      dot.getDepth() % 8 != 0)
    return false;
  return llvm::all_of(listStagedDots(tiling), [&](const std::array<int64_t, 3> &sides) {
    auto [height, width, steps] = sides;
    StageLayout layout = how.layOut(height, width, steps);
    int64_t band = layout.gridRows * dot.getRows();
    return layout.gridRows * layout.gridColumns == how.subgroups && height % band == 0 &&
           band % grid.stacked == 0 && width % (layout.gridColumns * dot.getColumns()) == 0 &&
           steps % countMatrixSteps(dot) == 0;
  });
}

} // namespace

bool sumsBytes(graph::DispatchOp dispatch) {
  mlir::linalg::GenericOp matmul = graph::findOp(dispatch, graph::isContraction);
  return matmul && !graph::isScaledByBlocks(matmul) &&
         !matmul.getBody()->getOps<graph::DotOp>().empty();
}

base::DotAttr findMatrices(graph::DispatchOp dispatch) {
  base::TargetAttr target = getTarget(dispatch);
  if (!sumsBytes(dispatch))
    return target.getMatrixDot();
  for (base::DotAttr dot : target.getDots())
    if (dot.getOperand().isInteger(8) && dot.getLanes() > 1)
      return dot;
  return {};
}

int64_t countMatrixSteps(base::DotAttr matrices) {
  return matrices.getDepth() / (matrices.getOperand().isInteger(8) ? 4 : 1);
}

StageLayout::StageLayout(int64_t height, int64_t width, int64_t steps, int64_t subgroups,
                         base::DotAttr matrices)
    : isRhsTransposed(subgroups != 0 && matrices.getOperand().isInteger(8)) {
  int64_t quads = std::max<int64_t>(steps / 4, 1);
  rowStride = subgroups == 0 ? 1 : quads + (isRhsTransposed ? 1 : kHalfPadding);
  quadStride = subgroups == 0 ? height + std::max<int64_t>(kBankVectors / quads, 1) : 1;
  stepStride = width / 4 + (subgroups == 0 ? 1 : kHalfPadding);
  lhsVectors = std::max(height * rowStride, quads * quadStride);
  rhsVectors = isRhsTransposed ? width * rowStride : steps * stepStride;
  // A subgroup's share is kept square, which needs the fewest loads.
  while (gridRows * gridColumns < subgroups)
    (height / gridRows > width / gridColumns ? gridRows : gridColumns) *= 2;
}

bool usesTexelBuffers(graph::TilingAttr tiling) {
  auto matmul = dyn_cast<graph::ContractionTilingAttr>(tiling);
  return matmul && matmul.getTexelBuffers();
}

std::optional<std::string> findObstacle(graph::TilingAttr tiling, base::TargetAttr target,
                                        base::DotAttr matrices, int64_t matmuls) {
  graph::Grid grid = tiling.getGrid();
  if (grid.workgroup > target.getWorkgroupSize())
    return llvm::formatv("it needs {0} threads in a workgroup, but the target has {1}",
                         grid.workgroup, target.getWorkgroupSize());
  Multiplying how(tiling, matrices);
  if (how.subgroups != 0 && !matrices)
    return "it needs cooperative matrices";
  if (how.subgroups != 0 && !fitsMatrices(tiling, how))
    return "the target's cooperative matrices do not divide it";
  if (how.half && !target.has(Feature::Float16))
    return "it needs fp16 arithmetic";
  if (usesTexelBuffers(tiling) && target.getDeviceAddresses())
    return "it needs texel buffers, but the kernels take addresses";
  for (auto [height, width, steps] : listStagedDots(tiling))
    for (int64_t side : {height, width})
      if (side * steps % (grid.workgroup * 4) != 0)
        return "its threads cannot share the staging evenly";
  if (int64_t bytes = countSharedBytes(tiling, how, matmuls); bytes > target.getSharedBytes())
    return llvm::formatv("it needs {0} bytes of shared memory, but the target has {1}", bytes,
                         target.getSharedBytes());
  return std::nullopt;
}

bool canHoldQueries(graph::AttentionTilingAttr tiling, base::TargetAttr target) {
  Multiplying how(tiling, target.getMatrixDot());
  return countAttentionBytes(tiling, how, /*holdsQueries=*/true) <= target.getSharedBytes();
}

int64_t getShuffleWidth(base::TargetAttr target, int64_t workgroup) {
  bool isAllowed = getFamily(target.getFamily()).shuffles && !target.getSubgroupWidths().empty() &&
                   target.has(Feature::SubgroupBasic) && target.has(Feature::SubgroupShuffle) &&
                   target.has(Feature::SubgroupSizeControl);
  return isAllowed && workgroup % target.getSubgroupWidths()[0] == 0 ? target.getSubgroupWidths()[0]
                                                                     : 0;
}

std::string describeTiling(graph::TilingAttr tiling) {
  graph::Grid grid = tiling.getGrid();
  Multiplying how(tiling);
  std::string text =
      llvm::formatv("{0} {1}x{2}", tiling.getGenerator(), grid.getHeight(), grid.getWidth());
  if (auto attention = dyn_cast<graph::AttentionTilingAttr>(tiling))
    text += "x" + std::to_string(attention.getBlock());
  if (llvm::isa<graph::ContractionTilingAttr>(tiling))
    text += "x" + std::to_string(grid.unroll);
  text += llvm::formatv(", {0} of {1} threads", grid.lanes, grid.workgroup);
  if (grid.getParts() > 1)
    text += llvm::formatv(", sum split {0} ways", grid.getParts());
  if (grid.splits > 1)
    text += llvm::formatv(", over {0} workgroups", grid.splits);
  if (grid.group > 1)
    text += llvm::formatv(", {0} heads together", grid.group);
  if (grid.patch > 1)
    text += llvm::formatv(", patches of {0}x{1}", grid.patch, grid.rows / grid.patch);
  if (usesTexelBuffers(tiling))
    text += ", texel buffers";
  if (how.stage != 0)
    text += how.buffers == 2 ? ", double-buffered" : ", staged";
  return text + (how.subgroups != 0 ? ", matrix unit" : how.half ? ", packed fp16" : "");
}

} // namespace modelc
