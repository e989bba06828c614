// Picks a generator for a dispatch, sees its work as a batch of matrices, and rates the rows of the
// family's tile table: a row's speed, times the share of its threads that do useful work, times how
// full it keeps the device. Symbolic sizes are judged at their upper bounds.
#include "compiler/Transforms/Tiling/TilingCandidates.h"

#include "compiler/Analysis/AccessPatterns.h"
#include "compiler/Analysis/Explain.h"
#include "compiler/Target/TilingLimits.h"

using namespace mlir;

namespace modelc {
namespace {

/// A map tile with more scalar ops than this would only make the driver's compiler slow.
constexpr int64_t kMaxTileOps = 1024;
/// A shorter row is not worth combining across threads.
constexpr int64_t kMinSplitRow = 16;
/// A smaller matrix takes less time than a launch does, whatever its tiling.
constexpr int64_t kMinOneRowMatrix = 1 << 16;
constexpr int64_t kFewRows = 4;
/// What the first stage costs, and what it costs to add up a split sum, in steps of that sum.
constexpr int64_t kStagingSteps = 8, kCombiningSteps = 8;
/// Factors of a rating.
constexpr double kScatteredLoads = 0.4, kBrokenVectors = 0.8, kVariantTrust = 0.9;

struct Work {
  graph::Generator generator = graph::Generator::Map;
  Axes batch, rows, columns, reduced;
  bool splitRows = false;
  /// The extents of `reduced`.
  Shape depth;
  /// Whether a product's column operand is contiguous along the sum.
  bool columnsAlongSum = false;
};

double getUsefulShare(int64_t extent, int64_t tile) {
  extent = std::max<int64_t>(extent, 1);
  return static_cast<double>(extent) / static_cast<double>(llvm::alignTo(extent, tile));
}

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
                               base::TargetAttr target, int64_t band) {
  const Family &family = getFamily(target.getFamily());
  int64_t lanes = family.simd ? target.getSimdWidth() : row.lanes;
  int64_t workgroup = family.simd ? lanes : row.workgroup != 0 ? row.workgroup : family.workgroup;
  MLIRContext *context = target.getContext();
  if (generator == graph::Generator::Map)
    return graph::MapTilingAttr::get(context, workgroup, lanes, row.rows, row.columns, row.vector,
                                     row.unroll, family.simd);
  if (generator == graph::Generator::Row)
    return graph::RowTilingAttr::get(context, workgroup, lanes, row.vector, row.unroll,
                                     row.splitRows, family.simd);
  base::DotAttr dot = target.getMatrixDot();
  int64_t subgroups = dot ? std::max<int64_t>(workgroup / dot.getLanes(), 1) : 1;
  return graph::ContractionTilingAttr::get(
      context, workgroup, lanes, row.rows, row.columns, row.vector, row.unroll, band, row.splitRows,
      family.simd, row.slices, row.stage, row.buffers, row.matrix ? subgroups : 0);
}

class Ranker {
public:
  explicit Ranker(graph::DispatchOp dispatch)
      : dispatch(dispatch), target(getTarget(dispatch)), family(getFamily(target.getFamily())),
        shape(dispatch.getDomain()), work(describeWork()) {}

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
      std::optional<std::string> obstacle = findObstacle(tiling, target);
      if (const char *misfit = obstacle ? nullptr : findMisfit(tiling))
        obstacle = misfit;
      if (obstacle && !withVariants)
        explain(Topic::Tiling, dispatch.getLoc(), "not {0}, because {1}", describeTiling(tiling),
                *obstacle);
      if (!obstacle && !llvm::is_contained(
                           llvm::map_range(ranked, std::mem_fn(&TilingCandidate::tiling)), tiling))
        ranked.push_back({axes, tiling, row.speed * trust * rate(tiling), &row});
    };
    // A thread with a row of its own takes one element of it at a time.
    auto rows = llvm::make_filter_range(table, [&](const TileRow &row) {
      return work.generator != graph::Generator::Row || work.splitRows ||
             row.rows * row.columns * row.vector == 1;
    });
    for (const TileRow &row : rows)
      add(adapt(row), row, 1);
    if (withVariants)
      for (const TileRow &row : rows)
        for (graph::TilingAttr variant : vary(row))
          add(variant, row, kVariantTrust);
    std::ranges::stable_sort(ranked, std::greater<>(), &TilingCandidate::rating);
    return ranked;
  }

  /// False if that cannot happen, or is not worth a kernel of its own.
  bool assumeOneRow() {
    Interval rows = count(work.rows).getBounds();
    if (!isProduct() || rows.min > 1 || rows.max <= 1 ||
        (count(work.batch) * count(work.columns) * countElements(work.depth)).getMax() <
            kMinOneRowMatrix)
      return false;
    for (int64_t axis : work.rows)
      shape[axis] = 1;
    return true;
  }

private:
  bool isProduct() const { return work.generator == graph::Generator::Contraction; }

  graph::TilingAttr adapt(TileRow row, std::optional<int64_t> band = std::nullopt) const {
    row.splitRows = row.splitRows || work.splitRows;
    graph::TilingAttr plain = createTiling(row, work.generator, target, 1);
    if (!isProduct())
      return plain;
    if (row.stage == 0 && plain.getGrid().getParts() == 1)
      row.unroll = chooseUnroll(work.depth, row.unroll);
    return createTiling(row, work.generator, target, band.value_or(chooseBand(plain.getGrid())));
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
    if (auto matmul = dyn_cast<graph::ContractionTilingAttr>(tiling)) {
      linalg::GenericOp product = graph::findOp(dispatch, graph::isContraction);
      if (matmul.getStage() != 0 && !getElementType(product.getResult(0)).isF32())
        return "only floats are staged";
      if (matmul.getMatrix() != 0 && !product->hasAttr(graph::kHalfOperandsAttribute))
        return "the operands may not be rounded to f16";
      return nullptr;
    }
    if (!isMultipleOf(countAcross(), grid.vector))
      return "its vectors do not divide the columns";
    int64_t elements = grid.rows * grid.columns * grid.vector;
    if (work.generator == graph::Generator::Map && elements > 1 &&
        elements * countScalarOps(dispatch) > kMaxTileOps)
      return "the kernel would be too long";
    return nullptr;
  }

  double rate(graph::TilingAttr tiling) const {
    graph::Grid grid = tiling.getGrid();
    int64_t rows = count(work.rows).getMax(), across = countAcross().getMax();
    int64_t tiles = count(work.batch).getMax() * llvm::divideCeilSigned(rows, grid.getHeight()) *
                    (work.splitRows ? 1 : llvm::divideCeilSigned(across, grid.getWidth()));
    double fullness =
        static_cast<double>(std::max<int64_t>(tiles, 1) * grid.getTeam() * grid.getParts()) /
        static_cast<double>(target.getCores() * family.threadsPerCore);
    // Rows of one image line share their address arithmetic, and a window's loads.
    bool inLine = work.rows.empty() || isMultipleOf(shape[work.rows.back()], grid.rows);
    double linePenalty = work.generator == graph::Generator::Map ? 0.8 : 0.99;
    auto matmul = dyn_cast<graph::ContractionTilingAttr>(tiling);
    return getUsefulShare(rows, grid.getHeight()) * getUsefulShare(across, grid.getWidth()) *
           std::sqrt(std::min(fullness, 1.0)) * (inLine ? 1 : linePenalty) *
           (matmul ? rateSum(matmul) * rateColumnLoads(grid) : 1);
  }

  /// The share of a thread's time that goes into the steps of the sum.
  double rateSum(graph::ContractionTilingAttr tiling) const {
    int64_t depth = std::max<int64_t>(countElements(work.depth).getMax(), 1);
    int64_t parts = tiling.getGrid().getParts(), spent = depth;
    if (tiling.getStage() != 0)
      spent = static_cast<int64_t>(llvm::alignTo(depth, tiling.getStage())) + kStagingSteps;
    else if (parts > 1)
      spent = (llvm::divideCeilSigned(depth, parts) + parts / 2 + kCombiningSteps) * parts;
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
  int64_t chooseBand(const graph::Grid &grid) const {
    int64_t lineBytes = std::max<int64_t>(countElements(work.depth).getMax(), 1) * 4;
    if (count(work.columns).getMax() * lineBytes <= family.cacheBytes)
      return 1;
    return std::clamp<int64_t>(family.cacheBytes / (lineBytes * grid.getHeight()), 1,
                               countRowTiles(grid));
  }

  mutable graph::DispatchOp dispatch;
  base::TargetAttr target;
  const Family &family;
  Shape shape;
  Work work;
};

} // namespace

std::vector<TilingCandidate> rankTilings(graph::DispatchOp dispatch, bool withVariants) {
  if (dispatch.getRoutine())
    return {};
  return Ranker(dispatch).rank(withVariants);
}

SmallVector<Attribute> findVariants(graph::DispatchOp dispatch) {
  Ranker ranker(dispatch);
  if (dispatch.getTilingAttr().getGrid().getHeight() == 1 || !ranker.assumeOneRow())
    return {};
  graph::TilingAttr single = ranker.rank(false).front().tiling;
  if (single.getGrid().getHeight() != 1)
    return {};
  return {
      graph::VariantAttr::get(dispatch.getContext(), dispatch.getAxesAttr().getRows(), 1, single)};
}

graph::TilingAttr createTiling(const TileRow &row, graph::Generator generator,
                               base::TargetAttr target) {
  return createTiling(row, generator, target, 1);
}

} // namespace modelc
