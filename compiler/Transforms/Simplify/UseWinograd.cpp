// Winograd's F(4x4, 3x3): a 4x4 tile of a 3x3 convolution takes 36 multiplications for each pair of
// channels instead of 144. The convolution becomes three contractions, which the usual generators
// run: the input's 6x6 tiles are transformed, multiplied by the transformed weights in 36 matrix
// products, and transformed back, with the epilogue.
//
// Weak points: the weights take four times the bytes, the two stored tensors 2.25 times those of
// the image, and an infinity in the input makes its whole tile NaN. So only large layers are
// rewritten, and the smaller ones that a family allows only if they are most of the model's work.
#include "compiler/Analysis/Constants.h"
#include "compiler/Analysis/Matchers.h"
#include "compiler/Target/TileTables.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_USEWINOGRAD
#include "compiler/Transforms/Passes.h.inc"
namespace {

constexpr int64_t kTaps = 3, kTile = 4, kWindow = kTile + kTaps - 1;
/// With infinity, the points of the interpolation. They round about three times better than 1
/// and 2.
constexpr std::array<double, kWindow - 1> kPoints = {0, 0.625, -0.625, 1.5, -1.5};

constexpr int64_t kMaxStoredBytes = 120 << 20;

using Row = std::array<double, kWindow>;

/// For each point, the given power of it. Infinity sees only the highest.
Row getPowers(int64_t power, int64_t count) {
  Row powers;
  for (auto [value, point] : llvm::zip(powers, kPoints))
    value = std::pow(point, power);
  powers.back() = power == count - 1 ? 1 : 0;
  return powers;
}

/// The coefficients of the polynomial whose roots are the other points, over its value at this one.
Row getBasis(size_t own) {
  Row basis = {1};
  for (auto [other, root] : llvm::enumerate(kPoints)) {
    if (other == own)
      continue;
    double scale = own < kPoints.size() ? 1 / (kPoints[own] - root) : 1;
    for (size_t power = kWindow; power-- > 0;)
      basis[power] = ((power > 0 ? basis[power - 1] : 0) - root * basis[power]) * scale;
  }
  return basis;
}

/// The loops of a convolution. Any others are the batch.
struct Convolution {
  linalg::GenericOp generic;
  graph::ViewOp windows;
  Axes positions, taps;
  int64_t channel, output;
};

Axes getLoops(linalg::GenericOp generic, size_t operand) {
  Axes loops;
  for (AffineExpr loop : generic.getIndexingMapsArray()[operand].getResults())
    loops.push_back(isa<AffineDimExpr>(loop) ? cast<AffineDimExpr>(loop).getPosition() : -1);
  return loops;
}

/// Whether the view depends on two of its loops through their sum alone.
bool slides(graph::ViewOp windows, const Axes &loops, int64_t position, int64_t tap) {
  Indices own = indicesOf(getShape(windows.getType())), summed = own;
  Size &moved = summed[llvm::find(loops, tap) - loops.begin()];
  Size &kept = summed[llvm::find(loops, position) - loops.begin()];
  kept = kept + std::exchange(moved, 0);
  return windows.mapIndices(summed) == windows.mapIndices(own);
}

std::optional<Convolution> matchConvolution(linalg::GenericOp generic) {
  auto windows = generic.getInputs()[0].getDefiningOp<graph::ViewOp>();
  if (!windows || !startsAtZero(generic) || graph::getNesting(windows.getMap().getResults()) > 0 ||
      (windows.getPad() && !matchPattern(windows.getPadAttr(), m_AnyZeroFloat())))
    return std::nullopt;
  Shape extents = graph::getLoopExtents(generic);
  Axes image = getLoops(generic, 0), weights = getLoops(generic, 1), result = getLoops(generic, 2);
  if (llvm::is_contained(llvm::concat<int64_t>(image, weights, result), -1))
    return std::nullopt;
  Axes positions, taps, channels, outputs;
  for (int64_t loop : weights) {
    bool isSummed = !llvm::is_contained(result, loop), isShared = llvm::is_contained(image, loop);
    if (!isSummed && isShared && extents[loop] == 1)
      continue;
    if (isSummed != isShared)
      return std::nullopt;
    auto position = llvm::find_if(result, [&](int64_t other) {
      return isSummed && extents[loop] == kTaps && llvm::is_contained(image, other) &&
             slides(windows, image, other, loop);
    });
    if (position != result.end())
      positions.push_back(*position);
    (position != result.end() ? taps : isSummed ? channels : outputs).push_back(loop);
  }
  if (taps.size() != 2 || channels.size() != 1 || outputs.size() != 1 ||
      positions[0] == positions[1] || generic.getNumReductionLoops() != 3)
    return std::nullopt;
  return Convolution{generic, windows, positions, taps, channels[0], outputs[0]};
}

/// The loops' extents, with tiles for positions and a tile's window for taps.
Shape getTiledExtents(const Convolution &convolution) {
  Shape extents = graph::getLoopExtents(convolution.generic);
  for (auto [position, tap] : llvm::zip(convolution.positions, convolution.taps)) {
    extents[position] = ceilDiv(extents[position], kTile);
    extents[tap] = kWindow;
  }
  return extents;
}

bool pays(const Convolution &convolution, const WinogradLimits &least) {
  Shape extents = getTiledExtents(convolution);
  Size channels = extents[convolution.channel], outputs = extents[convolution.output];
  Size tiles = countElements(pick(extents, convolution.positions));
  extents[convolution.channel] = max(channels, outputs);
  extents[convolution.output] = 1;
  return min(channels, outputs).getMax() >= least.channels && tiles.getMax() >= least.tiles &&
         countElements(extents).getMax() <= kMaxStoredBytes / 4 &&
         (tiles * channels * outputs * kTile * kTile * kTaps * kTaps).getMax() >=
             least.multiplications;
}

double countMultiplications(linalg::GenericOp generic) {
  double count = 1;
  for (const Size &extent : graph::getLoopExtents(generic))
    count *= static_cast<double>(extent.getMax());
  return count;
}

class Rewriter {
public:
  explicit Rewriter(const Convolution &convolution)
      : convolution(convolution), generic(convolution.generic), builder(generic),
        location(generic.getLoc()), extents(getTiledExtents(convolution)) {}

  void run() {
    Axes products = getLoops(generic, 2);
    llvm::append_range(products, convolution.taps);
    Value image = transformImage(), weights = transformWeights();
    Value summed = contract(image, getLoops(generic, 0), weights, getLoops(generic, 1), products);
    generic.getResult(0).replaceAllUsesWith(transformBack(summed, products));
  }

private:
  Value view(Value source, const Shape &shape, const Indices &indices, TypedAttr pad = {}) {
    return graph::ViewOp::create(builder, location, source, shape, indices, pad);
  }

  /// A contraction with the convolution's own body.
  Value contract(Value lhs, const Axes &lhsLoops, Value rhs, const Axes &rhsLoops,
                 const Axes &resultLoops) {
    int64_t count = std::max(*llvm::max_element(lhsLoops), *llvm::max_element(rhsLoops)) + 1;
    Shape loops(count);
    place(loops, lhsLoops, getShape(lhs));
    place(loops, rhsLoops, getShape(rhs));
    SmallVector<AffineMap> maps;
    for (const Axes &axes : {lhsLoops, rhsLoops, resultLoops})
      maps.push_back(AffineMap::getMultiDimMapWithTargets(count, llvm::to_vector_of<unsigned>(axes),
                                                          builder.getContext()));
    SmallVector<utils::IteratorType> iterators(count, utils::IteratorType::reduction);
    for (int64_t loop : resultLoops)
      iterators[loop] = utils::IteratorType::parallel;
    Type type = getTensorType(pick(loops, resultLoops), builder.getF32Type());
    Value start = graph::SplatOp::create(builder, location, type, builder.getF32FloatAttr(0));
    auto product = linalg::GenericOp::create(builder, location, type, ValueRange{lhs, rhs}, start,
                                             maps, iterators);
    builder.cloneRegionBefore(generic.getRegion(), product.getRegion(), product.getRegion().end());
    return product.getResult(0);
  }

  /// These are larger than their sources, so constant folding would leave them to the device.
  Value createConstant(const Shape &shape, function_ref<Value()> build) {
    auto constant =
        graph::ConstantOp::create(builder, location, getTensorType(shape, builder.getF32Type()));
    OpBuilder::InsertionGuard restore(builder);
    builder.createBlock(&constant.getRecipe());
    graph::YieldOp::create(builder, location, build());
    return constant;
  }

  Value createTable(ArrayRef<Row> rows) {
    Type number = builder.getF32Type();
    SmallVector<Value> entries;
    for (const Row &row : rows)
      for (double entry : row)
        entries.push_back(graph::SplatOp::create(builder, location, getTensorType({1}, number),
                                                 builder.getFloatAttr(number, entry)));
    return graph::ConcatOp::create(builder, location, getTensorType({std::ssize(entries)}, number),
                                   entries, 0);
  }

  template <typename Op>
  Value combine(Value lhs, Value rhs) {
    return graph::createElementwise(
        builder, location, getShape(lhs), builder.getF32Type(), {lhs, rhs},
        [&](OpBuilder &nested, ValueRange values) { return Op::create(nested, location, values); });
  }

  /// The matrix for both axes at once, as [rows, rows, columns, columns].
  Value createSquared(ArrayRef<Row> rows) {
    Shape shape = {std::ssize(rows), std::ssize(rows), kWindow, kWindow};
    return createConstant(shape, [&] {
      Indices at = indicesOf(shape);
      Value table = createTable(rows), first = view(table, shape, {at[0] * kWindow + at[2]});
      return combine<arith::MulFOp>(first, view(table, shape, {at[1] * kWindow + at[3]}));
    });
  }

  Value transformImage() {
    Axes loops = getLoops(generic, 0);
    Shape shape = pick(extents, loops);
    Indices at(extents.size());
    place(at, loops, indicesOf(shape));
    for (auto [position, tap] : llvm::zip(convolution.positions, convolution.taps))
      at[position] = at[position] * kTile + std::exchange(at[tap], 0);
    graph::ViewOp windows = convolution.windows;
    Value tiles = view(windows.getInput(), shape, windows.mapIndices(pick(at, loops)),
                       builder.getF32FloatAttr(0));

    // This contraction numbers its loops as the tiles' axes, and then the two points.
    Axes all = allAxes(loops.size()), spread, result = all;
    Axes own = {std::ssize(all), std::ssize(all) + 1};
    for (int64_t axis : all) {
      if (auto tap = llvm::find(convolution.taps, loops[axis]); tap != convolution.taps.end()) {
        result[axis] = own[tap - convolution.taps.begin()];
        own.push_back(axis);
      } else if (loops[axis] != convolution.channel) {
        spread.push_back(axis);
      }
    }
    // Repeated for each tile, the matrix leaves just the channels to be the columns.
    Shape repeated = pick(shape, spread);
    repeated.insert(repeated.end(), 4, kWindow);
    Indices indices = indicesOf(repeated);
    SmallVector<Row> rows;
    for (size_t point = 0; point < kWindow; ++point)
      rows.push_back(getBasis(point));
    Value matrix = view(createSquared(rows), repeated, {indices.end() - 4, indices.end()});
    spread.insert(spread.end(), {result[own[2]], result[own[3]], own[2], own[3]});
    return contract(matrix, spread, tiles, all, result);
  }

  Value transformWeights() {
    Axes loops = getLoops(generic, 1);
    Shape shape = pick(extents, loops);
    return createConstant(shape, [&] {
      SetVector<Operation *> recipe;
      Value weights = generic.getInputs()[1];
      BackwardSliceOptions options;
      options.inclusive = true;
      (void)getBackwardSlice(weights, &recipe, options);
      IRMapping clones;
      for (Operation *op : recipe)
        builder.clone(*op, clones);
      Indices at(extents.size());
      place(at, loops, indicesOf(shape));
      return evaluateAtPoints(clones.lookup(weights), shape, at, convolution.taps);
    });
  }

  /// Takes the weights along each of `taps` as a polynomial's coefficients.
  Value evaluateAtPoints(Value weights, const Shape &shape, Indices at, ArrayRef<int64_t> taps) {
    if (taps.empty())
      return view(weights, shape, pick(at, getLoops(generic, 1)));
    Size point = at[taps[0]];
    Value sum;
    for (int64_t tap = 0; tap < kTaps; ++tap) {
      at[taps[0]] = tap;
      Value powers = view(createTable(getPowers(tap, kTaps)), shape, {point});
      Value term =
          combine<arith::MulFOp>(powers, evaluateAtPoints(weights, shape, at, taps.drop_front()));
      sum = sum ? combine<arith::AddFOp>(sum, term) : term;
      for (Value step : {term, sum})
        step.getDefiningOp()->setAttr(graph::kPackingAttribute, builder.getI64IntegerAttr(32));
    }
    return sum;
  }

  /// Each pixel sums over its own tile, so the result has the convolution's own indices.
  Value transformBack(Value products, const Axes &loops) {
    Shape shape = getShape(generic.getResult(0));
    Axes result = allAxes(shape.size());
    shape.insert(shape.end(), 2, kWindow);
    Indices at(extents.size()), inTile;
    place(at, loops, indicesOf(shape));
    for (int64_t position : convolution.positions) {
      inTile.push_back(mod(at[position], kTile));
      at[position] = floorDiv(at[position], kTile);
    }
    llvm::append_range(inTile, pick(at, convolution.taps));
    SmallVector<Row> rows;
    for (int64_t power = 0; power < kTile; ++power)
      rows.push_back(getPowers(power, kTile));
    Value sums = view(products, shape, pick(at, loops));
    Axes all = allAxes(shape.size());
    return contract(sums, all, view(createSquared(rows), shape, inTile), all, result);
  }

  const Convolution &convolution;
  linalg::GenericOp generic;
  OpBuilder builder;
  Location location;
  Shape extents;
};

class UseWinograd : public impl::UseWinogradBase<UseWinograd> {
public:
  using UseWinogradBase::UseWinogradBase;

private:
  void runOnOperation() override {
    WinogradLimits least =
        firstRules ? WinogradLimits() : getFamily(getTarget(getOperation()).getFamily()).winograd;
    ConstantAnalysis constants;
    SmallVector<Convolution> convolutions;
    double all = 0, rewritten = 0;
    for (Operation *op : graph::getOpsInOrder(getOperation())) {
      constants.add(op);
      all += graph::isContraction(op) ? countMultiplications(cast<linalg::GenericOp>(op)) : 0;
      if (!graph::isContraction(op) || !constants.isCompact(op->getOperand(1)) ||
          constants.isNarrow(op->getOperand(1)))
        continue;
      std::optional<Convolution> convolution = matchConvolution(cast<linalg::GenericOp>(op));
      if (!convolution || !pays(*convolution, least))
        continue;
      convolutions.push_back(*convolution);
      rewritten += countMultiplications(convolution->generic);
    }
    for (const Convolution &convolution : convolutions)
      if (2 * rewritten > all || pays(convolution, WinogradLimits()))
        Rewriter(convolution).run();
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace modelc
