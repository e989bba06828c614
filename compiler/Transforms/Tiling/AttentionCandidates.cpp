// Rates each row of the family's attention table: its speed, times the shares of its queries, keys
// and columns that are useful, times how full it keeps the device. A head too wide for a row goes
// in parts, each of which computes all the scores again.
#include "compiler/Transforms/Tiling/AttentionCandidates.h"

#include "compiler/Analysis/Copies.h"
#include "compiler/Analysis/Explain.h"
#include "compiler/Analysis/Scores.h"
#include "compiler/Target/TilingLimits.h"

using namespace mlir;

namespace modelc {
namespace {

/// With more queries, each head fills its tiles by itself.
constexpr int64_t kMaxGroupedQueries = 64;
/// A SIMD block of keys may be this much longer, so as to divide them.
constexpr int64_t kMaxSimdKeys = 12;
/// A stage is a multiple of this, as matrices need.
constexpr int64_t kStageUnit = 16;
/// A thread holds its share of a query whose depth is split.
constexpr int64_t kMaxSplitDepth = 512;
/// What a thread needs besides its sums: scores, operands and addresses.
constexpr int64_t kOtherRegisters = 56;
/// A workgroup's share must be worth a second launch, and reading and storing its queries' rows.
constexpr int64_t kMinKeysInSplit = 256, kKeysPerQuery = 8;
constexpr double kSplitSpeed = 0.9;
/// With fewer registers than this, a thread that has more keys spills, as on Intel's Xe2.
constexpr int64_t kRoomyRegisters = 128, kLeanKeys = 4;
constexpr double kSpillingSpeed = 0.5;

/// A row, as it is adapted to one dispatch.
struct Choice {
  TileRow row;
  int64_t group = 1;

  Choice(const TileRow &from, base::TargetAttr target, int64_t width) : row(from) {
    if (int64_t simd = target.getSimdWidth()) {
      row.workgroup = simd;
      row.lanes = row.splitRows ? simd : 1;
    }
    int64_t most = std::clamp<int64_t>(
        (target.getRegisters() - kOtherRegisters) / (row.rows * row.vector), 1, row.columns);
    int64_t needed = std::max<int64_t>(llvm::divideCeilSigned(width, row.lanes * row.vector), 1);
    row.columns = llvm::divideCeilSigned(needed, llvm::divideCeilSigned(needed, most));
  }

  graph::AttentionTilingAttr create(base::TargetAttr target) const {
    return graph::AttentionTilingAttr::get(
        target.getContext(), row.workgroup, row.lanes, row.rows, row.columns, row.vector,
        row.unroll, row.slices, group, row.splits, row.stage,
        countMatrixSubgroups(row, row.workgroup, target.getMatrixDot()), row.half, row.splitRows,
        target.has(Quirk::Simd));
  }
};

/// Takes scores to cost as much as the weighted sums do.
double rateWidth(const graph::Grid &grid, int64_t width) {
  int64_t parts = std::max<int64_t>(llvm::divideCeilSigned(width, grid.getWidth()), 1);
  return static_cast<double>(2 * std::max<int64_t>(width, 1)) /
         static_cast<double>(parts * (width + grid.getWidth()));
}

int64_t chooseStage(int64_t most, const Size &depth) {
  auto whole =
      static_cast<int64_t>(llvm::alignTo(std::max<int64_t>(depth.getMax(), 1), kStageUnit));
  int64_t stage = std::min(most, whole);
  while (whole % stage != 0)
    stage -= kStageUnit;
  return stage;
}

int64_t chooseSimdKeys(int64_t least, const Size &keys) {
  for (int64_t block = least; block <= kMaxSimdKeys; ++block)
    if (isMultipleOf(keys, block))
      return block;
  return least;
}

} // namespace

std::vector<TilingCandidate> rankAttentionTilings(graph::DispatchOp dispatch, int64_t queries,
                                                  bool explains) {
  auto attention = cast<graph::AttentionOp>(*dispatch.getRoutine());
  base::TargetAttr target = getTarget(dispatch);
  const Family &family = getFamily(target.getFamily());
  Shape shape = dispatch.getDomain();
  int64_t last = std::ssize(shape) - 1, width = shape.back().getMax();
  Size keys = getShape(attention.getLogits()).back();
  std::optional<Scores> scores = Scores::find(attention);
  Size depth = scores ? scores->getDepth() : kStageUnit;
  int64_t group = queries <= kMaxGroupedQueries ? countHeadsInGroup(attention) : 1;
  int64_t matrices = countElements(std::span(shape).first(last - 1)).getMax() / group;
  Builder builder(dispatch);
  auto axes =
      graph::AxesAttr::get(dispatch.getContext(), builder.getDenseI64ArrayAttr(allAxes(last - 1)),
                           builder.getDenseI64ArrayAttr({last - 1}),
                           builder.getDenseI64ArrayAttr({last}), builder.getDenseI64ArrayAttr({}));

  std::vector<TilingCandidate> ranked;
  for (const TileRow &row : family.attention) {
    Choice choice(row, target, width);
    choice.group = group;
    choice.row.stage = row.stage == 0 ? 0 : chooseStage(row.stage, depth);
    choice.row.unroll = family.simd ? chooseSimdKeys(row.unroll, keys) : row.unroll;
    graph::AttentionTilingAttr tiling = choice.create(target);
    graph::Grid grid = tiling.getGrid();
    std::optional<std::string> obstacle = findObstacle(tiling, target, target.getMatrixDot());
    if (const char *misfit = findPrecisionMisfit(dispatch, row))
      obstacle = misfit;
    if (row.splitRows && (!scores || !depth.isConstant() || !isMultipleOf(depth, grid.lanes) ||
                          depth == 0 || depth.getMax() > kMaxSplitDepth))
      obstacle = "its lanes cannot share the depth evenly";
    if (obstacle && explains)
      explain(Topic::Tiling, dispatch.getLoc(), "not {0}, because {1}", describeTiling(tiling),
              *obstacle);
    if (obstacle)
      continue;
    int64_t round = tiling.getBlock() * grid.slices;
    int64_t threads = matrices * llvm::divideCeilSigned(queries * group, grid.getHeight()) *
                      llvm::divideCeilSigned(width, grid.getWidth()) * grid.workgroup;
    double rating = getSpeed(row, target, target.getMatrixDot()) *
                    getUsefulShare(queries * group, grid.getHeight()) *
                    getUsefulShare(keys.getMax(), round) * rateWidth(grid, width);
    if (row.matrix && row.unroll > kLeanKeys && target.getRegisters() < kRoomyRegisters)
      rating *= kSpillingSpeed;
    ranked.push_back({axes, tiling, rating * rateFullness(threads, target), &row});

    int64_t &splits = choice.row.splits;
    while (family.splits > 1 && splits < 2 * family.splits &&
           threads * splits < countBusyThreads(target) &&
           keys.getMax() >=
               2 * splits * std::max({round, kMinKeysInSplit, kKeysPerQuery * grid.getHeight()}))
      splits *= 2;
    if (splits > 1 && grid.getWidth() >= width && hasSpareBinding(dispatch))
      ranked.push_back({axes, choice.create(target),
                        rating * kSplitSpeed * rateFullness(threads * splits, target), &row});
  }
  std::ranges::stable_sort(ranked, std::greater<>(), &TilingCandidate::rating);
  return ranked;
}

graph::AttentionTilingAttr createAttentionTiling(const TileRow &row, base::TargetAttr target,
                                                 int64_t width) {
  return Choice(row, target, width).create(target);
}

bool prefersUnfusedAttention(base::TargetAttr target, int64_t width) {
  const Family &family = getFamily(target.getFamily());
  return llvm::all_of(family.attention, [&](const TileRow &row) {
    graph::Grid grid = createAttentionTiling(row, target, width).getGrid();
    // A narrow head would leave a matmul's tiles idle too.
    return row.half || row.matrix ||
           row.speed * rateWidth(grid, std::max(width, grid.getWidth())) < family.unfusedAttention;
  });
}

} // namespace modelc
