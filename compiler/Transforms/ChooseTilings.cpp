// Picks a generator for each dispatch, sees its work as a batch of matrices, and ranks the rows of
// the family's tile table: a row's speed, times the share of its threads that do useful work, times
// how full it keeps the device. Symbolic sizes are judged at their upper bounds.
#include "compiler/Passes.h"
#include "compiler/Target/TileTables.h"
#include "compiler/Transforms/AccessPatterns.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_CHOOSETILINGS
#include "compiler/Passes.h.inc"
namespace {

/// A map tile with more scalar ops than this would only make the driver's compiler slow.
constexpr int64_t kMaxTileOps = 1024;
/// A shorter row is not worth combining across threads.
constexpr int64_t kMinSplitRow = 16;

struct Work {
  graph::Generator generator = graph::Generator::Map;
  Axes batch, rows, columns, reduced;
  bool splitRows = false;
  /// The extents of `reduced`.
  Shape depth;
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

class Chooser {
public:
  explicit Chooser(graph::DispatchOp dispatch)
      : dispatch(dispatch), target(getTarget(dispatch)), family(getFamily(target.getFamily())),
        shape(dispatch.getDomain()) {}

  void run() {
    Work work = describeWork();
    std::span<const TileRow> table = work.generator == graph::Generator::Contraction
                                         ? family.contraction
                                     : work.splitRows ? family.splitRow
                                                      : family.map;
    TileRow tile = withLanes(*std::ranges::max_element(
        table, {}, [&](TileRow row) { return rate(work, withLanes(row)); }));
    MLIRContext *context = dispatch.getContext();
    auto list = [&](const Axes &axes) { return DenseI64ArrayAttr::get(context, axes); };
    dispatch.setAxesAttr(graph::AxesAttr::get(context, list(work.batch), list(work.rows),
                                              list(work.columns), list(work.reduced)));
    bool isProduct = work.generator == graph::Generator::Contraction;
    dispatch.setTilingAttr(graph::TilingAttr::get(
        context, work.generator, family.simd ? tile.lanes : family.workgroup, tile.lanes, tile.rows,
        tile.columns, tile.vector, isProduct ? chooseUnroll(work.depth, tile.unroll) : tile.unroll,
        isProduct ? chooseBand(work, tile) : 1, work.splitRows, family.simd));
  }

private:
  TileRow withLanes(TileRow row) const {
    row.lanes = family.simd ? target.getSubgroupSize() : row.lanes;
    return row;
  }

  Size count(const Axes &axes) const { return countElements(pick(shape, axes)); }

  Work describeWork() const {
    Work work;
    if (std::optional<MatrixProduct> product = matchMatrixProduct(dispatch))
      return {.generator = graph::Generator::Contraction,
              .batch = product->batch,
              .rows = product->rows,
              .columns = product->columns,
              .reduced = product->reduced,
              .depth = pick(graph::getLoopExtents(product->generic), product->reduced)};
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
    int64_t unit = family.simd ? target.getSubgroupSize() : 4;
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

  double rate(const Work &work, const TileRow &tile) const {
    int64_t rows = count(work.rows).getMax(), elements = tile.rows * tile.columns * tile.vector;
    Size columns = work.splitRows ? countElements(work.depth) : count(work.columns);
    int64_t width = tile.lanes * tile.columns * tile.vector;
    if (!isMultipleOf(columns, tile.vector))
      return 0;
    if (elements > 1 && work.generator == graph::Generator::Row)
      return 0;
    if (elements > 1 && work.generator == graph::Generator::Map &&
        elements * countScalarOps(dispatch) > kMaxTileOps)
      return 0;
    int64_t tiles = count(work.batch).getMax() * llvm::divideCeilSigned(rows, tile.rows) *
                    (work.splitRows ? 1 : llvm::divideCeilSigned(columns.getMax(), width));
    double fullness = static_cast<double>(std::max<int64_t>(tiles, 1) * tile.lanes) /
                      static_cast<double>(family.busyThreads);
    // Rows of one image line share their address arithmetic, and a window's loads.
    bool inLine = work.rows.empty() || isMultipleOf(shape[work.rows.back()], tile.rows);
    double linePenalty = work.generator == graph::Generator::Map ? 0.8 : 0.99;
    return tile.speed * getUsefulShare(rows, tile.rows) * getUsefulShare(columns.getMax(), width) *
           std::sqrt(std::min(fullness, 1.0)) * (inLine ? 1 : linePenalty);
  }

  /// As many row tiles as keep their operand in cache, unless the column operand fits there whole.
  int64_t chooseBand(const Work &work, const TileRow &tile) const {
    int64_t lineBytes = std::max<int64_t>(countElements(work.depth).getMax(), 1) * 4;
    if (count(work.columns).getMax() * lineBytes <= family.cacheBytes)
      return 1;
    int64_t rowTiles = llvm::divideCeilSigned(count(work.rows).getMax(), tile.rows);
    return std::max<int64_t>(std::min(family.cacheBytes / (lineBytes * tile.rows), rowTiles), 1);
  }

  mutable graph::DispatchOp dispatch;
  base::TargetAttr target;
  const Family &family;
  Shape shape;
};

class ChooseTilings : public impl::ChooseTilingsBase<ChooseTilings> {
public:
  using ChooseTilingsBase::ChooseTilingsBase;

private:
  void runOnOperation() override {
    for (graph::DispatchOp dispatch : graph::getOpsInOrder<graph::DispatchOp>(getOperation()))
      if (!dispatch.getTiling())
        Chooser(dispatch).run();
  }
};

} // namespace
} // namespace modelc
