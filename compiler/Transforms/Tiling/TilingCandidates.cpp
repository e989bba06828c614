// Picks a generator for a dispatch, sees its work as a batch of matrices, and rates the rows of the
// family's tile table: a row's speed, times the share of its threads that do useful work, times how
// full it keeps the device. Symbolic sizes are judged at their upper bounds.
#include "compiler/Transforms/Tiling/TilingCandidates.h"

#include "compiler/Analysis/AccessPatterns.h"
#include "compiler/Analysis/Copies.h"
#include "compiler/Analysis/Explain.h"
#include "compiler/Analysis/Pixels.h"
#include "compiler/Target/TilingLimits.h"
#include "compiler/Transforms/Tiling/AttentionCandidates.h"
#include "compiler/Transforms/Tiling/PixelCandidates.h"

using namespace mlir;

namespace modelc {
namespace {

/// A map tile with more scalar ops than this would only make the driver's compiler slow.
constexpr int64_t kMaxTileOps = 1024;
/// A shorter row is not worth combining across threads.
constexpr int64_t kMinSplitRow = 16;
/// The most rows of each variant, and the number at which it is rated.
constexpr std::pair<int64_t, int64_t> kVariantRows[] = {{64, 32}, {8, 4}, {1, 1}};
/// A row of less work takes less time than a launch does, whatever its tiling.
constexpr int64_t kMinVariantWork = 1 << 12, kMinVariantMap = 1 << 14, kMinVariantRow = 1 << 8;
/// A variant is not worth its kernel where the tiling for more rows has this much of its speed.
/// That for one row always is, as its index arithmetic is simpler.
constexpr double kGoodEnough = 0.75;
/// A workgroup's share of a sum must be worth a second launch, and the parts must stay small.
constexpr int64_t kMinSplitDepth = 256, kMaxScratchElements = 1 << 22;
constexpr int64_t kFewRows = 4, kShortLine = 8, kShortSum = 128;
/// What the first stage costs, and what it costs to add up a split sum, in steps of that sum.
constexpr int64_t kStagingSteps = 8, kCombiningSteps = 8, kSecondLaunchSteps = 64;
/// What a round of a row's reduction through shared memory costs, in elements of one thread.
constexpr double kRoundElements = 12;
/// Factors of a rating.
constexpr double kScatteredLoads = 0.4, kBrokenVectors = 0.8, kVariantTrust = 0.9, kSpills = 0.5,
                 kFewSpills = 0.93, kFewerLoops = 1.1;

struct Work {
  graph::Generator generator = graph::Generator::Map;
  Axes batch, rows, columns, reduced;
  bool splitRows = false;
  /// The extents of `reduced`.
  Shape depth;
  /// Whether a product's column operand is contiguous along the sum.
  bool columnsAlongSum = false;
};

/// Whole inner loops, then a divisor of the next, so that the steps differ by constants only.
int64_t chooseUnroll(const Shape &depth, int64_t most) {
  int64_t unroll = 1;
  for (const Size &extent : llvm::reverse(depth)) {
    if (extent.isConstant() && unroll * extent.getMax() <= most + most / 2) {
      unroll *= std::max<int64_t>(extent.getMax(), 1);
      continue;
    }
    int64_t factor = std::max<int64_t>(most / unroll, 1);
    while (!isMultipleOf(extent, factor))
      --factor;
    // With no good divisor, a second loop takes the remainder.
    if (unroll == 1 && factor * 4 <= most)
      return std::min<int64_t>(most, 8);
    return unroll * factor;
  }
  return unroll;
}

int64_t countScalarOps(graph::DispatchOp dispatch) {
  int64_t count = 1;
  for (Operation &op : dispatch.getBody()->without_terminator()) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    int64_t loads = isa<graph::ConcatOp, graph::GatherOp>(op) ? 4 * op.getNumOperands() : 0;
    if (generic && graph::isReduction(generic))
      loads = 4 * std::min(graph::countReductionSteps(generic).getMax(), graph::kMaxUnrolledSteps);
    count +=
        loads + (generic ? static_cast<int64_t>(generic.getBody()->getOperations().size()) : 0);
  }
  return count;
}

graph::TilingAttr createTiling(const TileRow &row, graph::Generator generator,
                               base::TargetAttr target, base::DotAttr matrices, int64_t band) {
  const Family &family = getFamily(target.getFamily());
  int64_t lanes = family.simd ? target.getSimdWidth() : row.lanes;
  int64_t workgroup = family.simd ? lanes : row.workgroup != 0 ? row.workgroup : family.workgroup;
  MLIRContext *context = target.getContext();
  if (generator == graph::Generator::Map)
    return graph::MapTilingAttr::get(context, workgroup, lanes, row.rows, row.columns, row.vector,
                                     row.unroll, family.simd, row.patch);
  if (generator == graph::Generator::Attention)
    return createAttentionTiling(row, target, row.lanes * row.vector * row.columns);
  if (generator == graph::Generator::Row)
    return graph::RowTilingAttr::get(context, workgroup, lanes, row.vector, row.unroll,
                                     row.splitRows, family.simd);
  return graph::ContractionTilingAttr::get(
      context, workgroup, lanes, row.rows, row.columns, row.vector, row.unroll, band, row.splitRows,
      family.simd, row.slices, row.stage, row.buffers,
      countMatrixSubgroups(row, workgroup, matrices), row.splits, row.half, row.texelBuffers);
}

class Ranker {
public:
  explicit Ranker(graph::DispatchOp dispatch)
      : dispatch(dispatch), target(getTarget(dispatch)), family(getFamily(target.getFamily())),
        matrices(findMatrices(dispatch)), shape(dispatch.getDomain()), work(describeWork()) {}

  std::vector<TilingCandidate> rank(bool withVariants) const {
    std::span<const TileRow> table = isProduct()      ? family.contraction
                                     : work.splitRows ? family.splitRow
                                                      : family.map;
    MLIRContext *context = dispatch.getContext();
    auto list = [&](const Axes &axes) { return DenseI64ArrayAttr::get(context, axes); };
    auto axes = graph::AxesAttr::get(context, list(work.batch), list(work.rows), list(work.columns),
                                     list(work.reduced));
    std::vector<TilingCandidate> ranked;
    auto add = [&](graph::TilingAttr tiling, const TileRow &row, double trust) {
      std::optional<std::string> obstacle = findObstacle(tiling, target, matrices);
      for (const char *misfit : {findPrecisionMisfit(dispatch, row), findMisfit(tiling)})
        if (misfit && !obstacle)
          obstacle = misfit;
      if (obstacle && !withVariants && isWhole)
        explain(Topic::Tiling, dispatch.getLoc(), "not {0}, because {1}", describeTiling(tiling),
                *obstacle);
      if (!obstacle && !llvm::is_contained(
                           llvm::map_range(ranked, std::mem_fn(&TilingCandidate::tiling)), tiling))
        ranked.push_back({axes, tiling,
                          getSpeed(row, target, matrices) * rateSpills(row) * trust * rate(tiling),
                          &row});
    };
    // A thread with a row of its own takes one element of it at a time.
    auto rows = llvm::make_filter_range(table, [&](const TileRow &row) {
      return work.generator != graph::Generator::Row || work.splitRows ||
             row.rows * row.columns * row.vector == 1;
    });
    for (const TileRow &row : rows)
      for (TileRow split = row; split.splits == 1 || canSplit(split); split.splits *= 2)
        add(adapt(split), row, 1);
    for (const TileRow &row : rows)
      if (TileRow longer = row; gainsByUnrolling(row)) {
        longer.unroll *= 2;
        add(adapt(longer), row, kFewerLoops);
      }
    if (withVariants)
      for (const TileRow &row : rows)
        for (graph::TilingAttr variant : vary(row))
          add(variant, row, kVariantTrust);
    std::ranges::stable_sort(ranked, std::greater<>(), &TilingCandidate::rating);
    return ranked;
  }

  void assumeRows(int64_t rows) {
    isWhole = false;
    for (int64_t axis : work.rows)
      shape[axis] = axis == work.rows.back() ? rows : 1;
  }

  bool isWorthVariants() const {
    int64_t steps = (count(work.batch) * count(work.columns) * countElements(work.depth)).getMax();
    return steps >= (isProduct()      ? kMinVariantWork
                     : work.splitRows ? kMinVariantRow
                                      : kMinVariantMap);
  }

private:
  bool isProduct() const { return work.generator == graph::Generator::Contraction; }

  bool hasWindow() const {
    return llvm::count_if(work.depth, [](const Size &each) { return each != 1; }) > 1;
  }

  /// As in an image's first layer, where each load then has a test for padding of its own.
  bool hasShortLines() const { return hasWindow() && work.depth.back().getMax() < kShortLine; }

  /// On a CPU, an iteration copies all the sums.
  bool gainsByUnrolling(const TileRow &row) const {
    return family.simd && isProduct() && !row.splitRows &&
           (hasShortLines() || countElements(work.depth).getMax() <= 2 * row.unroll);
  }

  /// Index arithmetic needs registers too. A window needs most where the last tile is cut short,
  /// as each row then has its own position.
  double rateSpills(const TileRow &row) const {
    Size depth = countElements(work.depth);
    if (!isProduct() || (family.simd && row.rows <= kFewRows))
      return 1;
    if (family.simd)
      return hasShortLines()                              ? kSpills
             : hasWindow() || depth.getMax() <= kShortSum ? kFewSpills
                                                          : 1;
    bool isImage = llvm::count_if(work.rows, [&](int64_t axis) { return shape[axis] != 1; }) > 1;
    if (row.tight)
      return hasWindow() || isImage || !isMultipleOf(depth, 4 * row.unroll) ? kSpills : 1;
    bool isFull = 4 * row.rows * row.columns * row.vector >= target.getRegisters();
    return hasWindow() && isFull && row.stage == 0 && !isMultipleOf(count(work.rows), row.rows)
               ? kSpills
               : 1;
  }

  bool isScaled() const { return graph::findOp(dispatch, graph::isScaledByBlocks) != nullptr; }

  bool canSplit(const TileRow &row) const {
    Size depth = countElements(work.depth);
    return isProduct() && row.splits <= family.splits && (row.stage != 0 || row.slices > 1) &&
           depth.isConstant() && depth.getMax() >= row.splits * kMinSplitDepth &&
           isMultipleOf(depth, row.splits * std::max(row.stage, 8 * row.slices)) &&
           countElements(shape).getMax() * row.splits <= kMaxScratchElements &&
           getElementType(graph::findOp(dispatch, graph::isContraction).getResult(0)).isF32() &&
           hasSpareBinding(dispatch);
  }

  graph::TilingAttr adapt(TileRow row, std::optional<int64_t> band = std::nullopt) const {
    row.splitRows = row.splitRows || work.splitRows;
    // Each block has scales of its own, so it is multiplied by itself.
    if (isScaled()) {
      row.unroll = graph::kWordsInBlock;
      row.stage = std::min(row.stage, row.unroll);
    }
    // A row's stage counts halves. As many words would not fit.
    if (row.matrix && sumsBytes(dispatch))
      row.unroll = row.stage /= 2;
    graph::TilingAttr plain = createTiling(row, work.generator, target, matrices, 1);
    if (!isProduct())
      return plain;
    if (row.stage == 0 && !row.half && !isScaled() && plain.getGrid().getParts() == 1)
      row.unroll = chooseUnroll(work.depth, row.unroll);
    return createTiling(row, work.generator, target, matrices,
                        band.value_or(chooseBand(plain.getGrid())));
  }

  SmallVector<graph::TilingAttr> vary(const TileRow &row) const {
    SmallVector<graph::TilingAttr> variants;
    auto addWith = [&](int64_t TileRow::*field, int64_t value) {
      TileRow changed = row;
      changed.*field = value;
      variants.push_back(adapt(changed));
    };
    graph::Grid own = adapt(row).getGrid();
    if (row.stage != 0)
      addWith(&TileRow::buffers, 3 - row.buffers);
    if (row.stage == 0 && work.generator != graph::Generator::Map)
      for (int64_t unroll : {std::max<int64_t>(row.unroll / 2, 1), row.unroll * 2})
        addWith(&TileRow::unroll, unroll);
    if (row.stage == 0 && !family.simd)
      for (int64_t workgroup : {own.workgroup / 2, own.workgroup * 2})
        if (workgroup >= row.lanes * row.slices)
          addWith(&TileRow::workgroup, workgroup);
    if (isProduct())
      for (int64_t band : {int64_t{1}, own.band / 4, own.band * 4})
        variants.push_back(adapt(row, std::clamp<int64_t>(band, 1, countRowTiles(own))));
    return variants;
  }

  Size count(const Axes &axes) const { return countElements(pick(shape, axes)); }

  Work describeWork() const {
    if (std::optional<MatrixProduct> product = matchMatrixProduct(dispatch))
      return {.generator = graph::Generator::Contraction,
              .batch = product->batch,
              .rows = product->rows,
              .columns = product->columns,
              .reduced = product->reduced,
              .depth = pick(graph::getLoopExtents(product->generic), product->reduced),
              .columnsAlongSum = isContiguousAlong(product->generic, product->columnOperand,
                                                   product->reduced.back())
                                     .value_or(false)};
    Work work;
    work.rows = getReadingOrder(dispatch);
    if (linalg::GenericOp reduction = graph::findOp(dispatch, graph::isRowReduction)) {
      Axes loops = graph::getReductionLoops(reduction);
      bool contiguous = llvm::is_contained(loops, work.rows.back());
      auto reduced = std::ranges::stable_partition(
          work.rows, [&](int64_t axis) { return !llvm::is_contained(loops, axis); });
      work.generator = graph::Generator::Row;
      work.reduced.assign(reduced.begin(), reduced.end());
      work.rows.erase(reduced.begin(), reduced.end());
      work.depth = pick(graph::getLoopExtents(reduction), work.reduced);
      // Threads can trade only words.
      bool words = !graph::findOp(dispatch, [](Operation *op) {
        return graph::isRowReduction(op) &&
               getElementType(op->getResult(0)).getIntOrFloatBitWidth() != 32;
      });
      int64_t length = countElements(work.depth).getMax(), rows = count(work.rows).getMax();
      work.splitRows =
          words && length >= kMinSplitRow && (contiguous || (rows < 64 && length > 64 * rows));
    }
    if (!work.splitRows)
      takeColumns(work);
    return work;
  }

  /// Moves the innermost axis to the columns, and then more while that saves idle lanes.
  void takeColumns(Work &work) const {
    std::optional<Access> access = findMainAccess(dispatch.getYielded(), indicesOf(shape));
    std::vector<double> strides = access ? getStrides(*access, shape) : std::vector<double>();
    int64_t unit = family.simd ? target.getSimdWidth() : 4;
    while (!work.rows.empty()) {
      Size columns = count(work.columns);
      int64_t next = work.rows.back();
      bool adjacent = access && strides[next] == static_cast<double>(columns.getMax());
      bool wasteful = columns.isConstant() && columns.getMax() % unit != 0 && columns.getMax() < 64;
      if (columns.getMax() >= unit && !(adjacent && wasteful))
        break;
      work.columns.insert(work.columns.begin(), next);
      work.rows.pop_back();
    }
  }

  /// What a tile's width covers.
  Size countAcross() const {
    return work.splitRows ? countElements(work.depth) : count(work.columns);
  }

  int64_t countRowTiles(const graph::Grid &grid) const {
    return std::max<int64_t>(llvm::divideCeilSigned(count(work.rows).getMax(), grid.getHeight()),
                             1);
  }

  /// Why this dispatch cannot take a tiling that the target could run, or null.
  const char *findMisfit(graph::TilingAttr tiling) const {
    graph::Grid grid = tiling.getGrid();
    if (isScaled() && 3 * grid.rows * grid.columns * grid.vector > target.getRegisters())
      return "its integer and its float accumulators do not fit the registers";
    if (isProduct())
      return nullptr;
    if (grid.patch > 1 && (!graph::findOp(dispatch, graph::isReduction) || work.rows.size() < 2 ||
                           !isMultipleOf(shape[work.rows.back()], grid.rows / grid.patch) ||
                           !isMultipleOf(shape[work.rows.end()[-2]], grid.patch)))
      return "it has no windows over an image that patches divide";
    if (!isMultipleOf(countAcross(), grid.vector))
      return "its vectors do not divide the columns";
    int64_t elements = grid.rows * grid.columns * grid.vector;
    if (work.generator == graph::Generator::Map && elements > 1 &&
        elements * countScalarOps(dispatch) > kMaxTileOps * grid.patch)
      return "the kernel would be too long";
    return nullptr;
  }

  double rate(graph::TilingAttr tiling) const {
    graph::Grid grid = tiling.getGrid();
    int64_t rows = count(work.rows).getMax(), across = countAcross().getMax();
    int64_t tiles = count(work.batch).getMax() * llvm::divideCeilSigned(rows, grid.getHeight()) *
                    (work.splitRows ? 1 : llvm::divideCeilSigned(across, grid.getWidth()));
    int64_t threads = std::max<int64_t>(tiles, 1) * grid.getTeam() * grid.getParts() * grid.splits;
    // Rows of one image line share their address arithmetic, and a window's loads.
    bool inLine =
        work.rows.empty() || isMultipleOf(shape[work.rows.back()], grid.rows / grid.patch);
    double linePenalty = work.generator == graph::Generator::Map ? 0.8 : 0.99;
    auto matmul = dyn_cast<graph::ContractionTilingAttr>(tiling);
    return getUsefulShare(rows, grid.getHeight()) * getUsefulShare(across, grid.getWidth()) *
           rateFullness(threads, target) * (inLine ? 1 : linePenalty) *
           (matmul ? rateSum(matmul) * rateColumnLoads(grid) : rateRounds(grid));
  }

  /// The share of a thread's time that goes into its elements, and not into reducing across lanes.
  double rateRounds(const graph::Grid &grid) const {
    if (!grid.splitRows || grid.simd)
      return 1;
    bool isBySubgroups = grid.lanes == grid.workgroup && target.has(Feature::SubgroupArithmetic);
    double rounds = isBySubgroups ? 1 : std::ceil(std::log2(grid.lanes) / 2);
    auto elements = static_cast<double>(llvm::divideCeilSigned(countAcross().getMax(), grid.lanes));
    return elements / (elements + rounds * kRoundElements);
  }

  /// The share of a thread's time that goes into the steps of the sum.
  double rateSum(graph::ContractionTilingAttr tiling) const {
    int64_t depth = std::max<int64_t>(countElements(work.depth).getMax() / tiling.getSplits(), 1);
    int64_t parts = tiling.getGrid().getParts(), spent = depth;
    if (tiling.getStage() != 0)
      spent = static_cast<int64_t>(llvm::alignTo(depth, tiling.getStage())) + kStagingSteps;
    else if (parts > 1)
      spent = (llvm::divideCeilSigned(depth, parts) + parts / 2 + kCombiningSteps) * parts;
    spent += tiling.getSplits() > 1 ? kSecondLaunchSteps * parts : 0;
    return static_cast<double>(depth) / static_cast<double>(spent);
  }

  /// Neighbouring threads should load neighbouring elements of the column operand. That matters
  /// most where few rows share each load.
  double rateColumnLoads(const graph::Grid &grid) const {
    bool scattered = work.columnsAlongSum && count(work.rows).getMax() <= kFewRows;
    if (grid.getParts() > 1 && grid.getWidth() == grid.columns)
      return scattered ? 1 : kScatteredLoads * kScatteredLoads;
    return (scattered ? kScatteredLoads : 1) *
           (isMultipleOf(count(work.columns), grid.vector) ? 1 : kBrokenVectors);
  }

  /// As many row tiles as keep their operand in cache, unless the column operand fits there whole.
  /// Or all of them, if it takes fewer bytes to read the rows again for each tile of columns than
  /// the columns for each band. That is so in a network's last convolutions, whose images are
  /// small.
  int64_t chooseBand(const graph::Grid &grid) const {
    int64_t lineBytes = std::max<int64_t>(countElements(work.depth).getMax(), 1) * 4;
    int64_t columns = count(work.columns).getMax(), rowTiles = countRowTiles(grid);
    if (columns * lineBytes <= family.cacheBytes)
      return 1;
    int64_t band =
        std::clamp<int64_t>(family.cacheBytes / (lineBytes * grid.getHeight()), 1, rowTiles);
    // Windows overlap, so an image has only one tap's bytes for each row.
    int64_t rowBytes = hasWindow() ? work.depth.back().getMax() * 4 : lineBytes;
    auto countBytes = [](int64_t lines, int64_t bytes, int64_t passes) {
      return static_cast<double>(lines) * static_cast<double>(bytes) *
             static_cast<double>(passes - 1);
    };
    double ofRows = countBytes(count(work.rows).getMax(), rowBytes,
                               llvm::divideCeilSigned(columns, grid.getWidth()));
    double ofColumns = countBytes(columns, lineBytes, llvm::divideCeilSigned(rowTiles, band));
    return ofRows < ofColumns && !family.simd ? rowTiles : band;
  }

  mutable graph::DispatchOp dispatch;
  base::TargetAttr target;
  const Family &family;
  base::DotAttr matrices;
  Shape shape;
  Work work;
  /// False where it rates a variant.
  bool isWhole = true;
};

bool isAttention(graph::DispatchOp dispatch) {
  return isa_and_present<graph::AttentionOp>(dispatch.getRoutine());
}

std::vector<TilingCandidate> rankAt(graph::DispatchOp dispatch, int64_t rows) {
  if (isAttention(dispatch))
    return rankAttentionTilings(dispatch, rows, /*explains=*/false);
  Ranker ranker(dispatch);
  ranker.assumeRows(rows);
  return ranker.rank(/*withVariants=*/false);
}

} // namespace

std::vector<TilingCandidate> rankTilings(graph::DispatchOp dispatch, bool withVariants) {
  if (isAttention(dispatch))
    return rankAttentionTilings(dispatch, dispatch.getDomain().end()[-2].getMax(), !withVariants);
  if (dispatch.getRoutine())
    return {};
  return getChannelAxes(dispatch) ? rankPixelTilings(dispatch)
                                  : Ranker(dispatch).rank(withVariants);
}

SmallVector<Attribute> findVariants(graph::DispatchOp dispatch, const TilingCandidate &chosen) {
  DenseI64ArrayAttr axes = chosen.axes.getRows();
  Interval rows = countElements(pick(dispatch.getDomain(), axes.asArrayRef())).getBounds();
  if (rows.min == rows.max || getChannelAxes(dispatch) ||
      !(isAttention(dispatch) || Ranker(dispatch).isWorthVariants()))
    return {};
  SmallVector<Attribute> variants;
  TilingCandidate larger = chosen;
  for (auto [upTo, typical] : kVariantRows) {
    if (upTo < rows.min || upTo >= rows.max)
      continue;
    std::vector<TilingCandidate> ranked = rankAt(dispatch, std::max(typical, rows.min));
    auto same = llvm::find_if(ranked, [&](const TilingCandidate &each) {
      graph::Grid own = each.tiling.getGrid(), other = larger.tiling.getGrid();
      return each.row == larger.row && own.splits == other.splits && own.group == other.group;
    });
    if (ranked[0].tiling == larger.tiling ||
        (upTo > 1 && same != ranked.end() && same->rating >= kGoodEnough * ranked[0].rating))
      continue;
    larger = ranked[0];
    variants.insert(variants.begin(),
                    graph::VariantAttr::get(dispatch.getContext(), axes, upTo, larger.tiling));
  }
  return variants;
}

graph::TilingAttr createTiling(const TileRow &row, graph::Generator generator,
                               base::TargetAttr target) {
  return createTiling(row, generator, target, target.getMatrixDot(), 1);
}

} // namespace modelc
