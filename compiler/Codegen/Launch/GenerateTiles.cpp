// Replaces each graph.dispatch by launches of tile functions: one for each of its variants, and for
// each piece of those. Dispatches that print alike, as equal layers do, share their functions. The
// parts of a concatenation become launches that add to one result. A reduction that is split over
// workgroups takes two launches, with a scratch tensor between them. The dispatches of a
// chain take turns, with a launch for each strip.
#include "compiler/Analysis/Copies.h"
#include "compiler/Analysis/Structure.h"
#include "compiler/Codegen/Emit/KernelBuilder.h"
#include "compiler/Codegen/Generators/Generators.h"
#include "compiler/Codegen/Launch/Launches.h"
#include "compiler/Codegen/Launch/Reports.h"
#include "compiler/Codegen/Passes.h"
#include "compiler/Support/StateStorage.h"
#include "compiler/Target/TilingLimits.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_GENERATETILES
#include "compiler/Codegen/Passes.h.inc"
namespace {

/// A kernel that only adds up parts needs no more.
constexpr int64_t kFinishingWorkgroup = 64;

std::string getStructure(graph::DispatchOp dispatch) {
  // Without windows, a kernel does not depend on where the strips end.
  SmallVector<StringRef> ignored;
  if (!needsWindows(dispatch))
    ignored.push_back(dispatch.getStripsAttrName());
  std::string text = printStructure(dispatch, ignored);
  llvm::raw_string_ostream stream(text);
  if (dispatch.getStrips())
    for (const Size &extent : getLaunchBox(dispatch, dispatch.getDomain()).shape)
      stream << extent.str(/*withRanges=*/true) << dispatch.getStripsAttr().getGranule() << ";";
  for (Value tensor : dispatch.getTensors())
    if (Texels texels = findTexels(tensor))
      stream << texels.getPort();
    else
      stream << ";";
  // A failure names its node, so those cannot be shared.
  llvm::interleaveComma(graph::findChecks(dispatch), stream);
  return text;
}

void runGenerator(TileBuilder &t, graph::DispatchOp dispatch, graph::TilingAttr tiling,
                  const Box &box, const Splitting &splitting) {
  auto isEmpty = [](const Shape &shape) { return countElements(shape).getMax() <= 0; };
  graph::RoutineInterface routine = dispatch.getRoutine();
  if (std::optional<Size> workgroups =
          routine ? routine.countWorkgroups(tiling.getGrid().workgroup) : std::nullopt) {
    if (!llvm::all_of(dispatch.getResults(), [&](Value v) { return isEmpty(getShape(v)); }))
      t.runRoutine(*workgroups);
    return;
  }
  if (isEmpty(dispatch.getDomain()))
    return;
  Frame frame(t, dispatch, tiling, box, splitting);
  auto generator = isa<graph::RowTilingAttr>(tiling)           ? generateRow
                   : isa<graph::ContractionTilingAttr>(tiling) ? generateMatmul
                   : isa<graph::AttentionTilingAttr>(tiling)   ? generateAttention
                                                               : generateMap;
  generator(t, frame);
}

tile::FuncOp createFunction(graph::DispatchOp dispatch, graph::TilingAttr tiling,
                            ArrayRef<Type> storage, const Piece &piece, size_t number) {
  OpBuilder builder(dispatch->getParentOfType<func::FuncOp>());
  graph::Grid grid = tiling.getGrid();
  return tile::FuncOp::create(
      builder, dispatch.getLoc(), llvm::formatv("{0}_{1}", tiling.getGenerator(), number).str(),
      base::SizeAttr::get(builder.getContext(), 0), grid.workgroup, grid.getTeam(), grid.getParts(),
      grid.simd, builder.getTypeArrayAttr(storage), grid.unroll,
      getKernelWindows(builder.getContext(), piece.windows));
}

tile::FuncOp generate(graph::DispatchOp dispatch, graph::TilingAttr tiling, const Piece &piece,
                      size_t number, const Splitting &splitting = {}) {
  SmallVector<Type> storage = dispatch.getStorageTypes();
  if (!splitting.scratch.empty()) {
    storage.resize(dispatch.getNumOperands());
    storage.push_back(Float32Type::get(dispatch.getContext()));
  }
  tile::FuncOp function = createFunction(dispatch, tiling, storage, piece, number);
  if (usesTexelBuffers(tiling))
    function->setAttr(kernel::kTexelBuffersAttribute, UnitAttr::get(function.getContext()));
  TileBuilder t(function, dispatch);
  runGenerator(t, dispatch, tiling, piece, splitting);
  return function;
}

/// The tiling serves up to `rows` rows. Attention takes as many workgroups as its keys need.
Splitting planSplitting(graph::DispatchOp dispatch, graph::TilingAttr tiling, int64_t rows) {
  graph::Grid grid = tiling.getGrid();
  if (grid.splits == 1 || dispatch.getStrips() || !hasSpareBinding(dispatch))
    return {};
  auto countMost = [&](DenseI64ArrayAttr axes) {
    return countElements(pick(dispatch.getDomain(), axes.asArrayRef())).getMax();
  };
  graph::AxesAttr axes = dispatch.getAxesAttr();
  Splitting splitting = {grid.splits,
                         {grid.splits, countMost(axes.getBatch()),
                          std::min(rows, countMost(axes.getRows())),
                          ceilDiv(countMost(axes.getColumns()), 4) * 4}};
  if (auto attention = dyn_cast<graph::AttentionTilingAttr>(tiling)) {
    Size keys = getShape(dispatch.getRoutine()->getOperand(0)).back();
    splitting.count = min(max(ceilDiv(keys, attention.getBlock() * grid.slices), 1), grid.splits);
    splitting.scratch[3] = splitting.scratch[3] + 4;
  } else {
    splitting.scratch[0] = grid.splits * std::ssize(graph::findOps(dispatch, graph::isContraction));
  }
  return splitting;
}

Generated generateFinish(graph::DispatchOp dispatch, const Piece &whole, const Splitting &splitting,
                         size_t number) {
  Size columns = countElements(pick(whole.shape, dispatch.getAxesAttr().getColumns().asArrayRef()));
  graph::TilingAttr tiling =
      graph::MapTilingAttr::get(dispatch.getContext(), kFinishingWorkgroup, 1, 1, 1,
                                isMultipleOf(columns, 4) ? 4 : 1, 1, false, 1);
  SmallVector<Type> storage = dispatch.getStorageTypes();
  Type element = Float32Type::get(dispatch.getContext());
  storage.insert(storage.begin() + dispatch.getNumOperands(), element);
  tile::FuncOp function = createFunction(dispatch, tiling, storage, whole, number);
  TileBuilder t(function, dispatch);
  Frame frame(t, dispatch, tiling, whole);
  auto finish = dispatch.getRoutine() ? finishAttention : finishMatmul;
  finish(t, frame, t.addInput(getTensorType(splitting.scratch, element)), splitting.count);
  return {function,
          function.countWorkgroups(),
          countElements(whole.shape) * splitting.count,
          {},
          tiling};
}

/// Kernels index with 32 bits.
LogicalResult checkIndexable(graph::DispatchOp dispatch) {
  if (!dispatch.getTiling())
    return dispatch.emitOpError("has no tiling");
  for (Operation &op : *dispatch.getBody()) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (generic && graph::countReductionSteps(generic).getMax() > INT32_MAX)
      return emitError(op.getLoc()) << "it reduces more than 2^31 elements into one";
  }
  return success();
}

/// `runs` is one at the sizes that this variant of the dispatch is for, and else zero.
LogicalResult generateVariant(graph::DispatchOp dispatch, graph::TilingAttr tiling,
                              const Shape &domain, int64_t rows, const Size &runs,
                              std::vector<Generated> &generated, size_t &count) {
  if (Splitting splitting = planSplitting(dispatch, tiling, rows); !splitting.scratch.empty()) {
    Piece whole{{Shape(domain.size()), domain}};
    tile::FuncOp function = generate(dispatch, tiling, whole, count++, splitting);
    generated.push_back(
        {function,
         function.countWorkgroups() * runs,
         estimateCost(dispatch) * runs,
         {},
         tiling,
         getTensorType(splitting.scratch, Float32Type::get(dispatch.getContext()))});
    Generated &finish = generated.emplace_back(generateFinish(dispatch, whole, splitting, count++));
    finish.workgroups = finish.workgroups * runs;
    finish.cost = finish.cost * runs;
    return success();
  }
  std::optional<std::vector<Piece>> pieces = divideIntoPieces(dispatch, tiling, domain);
  if (!pieces)
    return refuseUndivided(dispatch);
  for (const Piece &piece : *pieces) {
    tile::FuncOp function = generate(dispatch, tiling, piece, count++);
    Size cost = floorDiv(estimateCost(dispatch), std::ssize(*pieces));
    if (graph::StripsAttr strips = dispatch.getStripsAttr())
      cost = floorDiv(cost, domain[strips.getAxis()]) * piece.shape[strips.getAxis()];
    generated.push_back(
        {function, function.countWorkgroups() * runs, cost * runs, piece.windows, tiling});
  }
  return success();
}

int64_t getCommonFactor(const Size &size) {
  int64_t factor = size.getConstantTerm();
  for (const Term &term : size.getTerms())
    factor = std::gcd(factor, term.coefficient);
  return factor;
}

LogicalResult generateVariants(graph::DispatchOp dispatch, std::vector<Generated> &generated,
                               size_t &count) {
  if (failed(checkIndexable(dispatch)))
    return failure();
  Shape domain = dispatch.getDomain();
  // One where no variant so far serves.
  Size isLarger = 1;
  for (Attribute each :
       dispatch.getVariants().value_or(ArrayAttr::get(dispatch.getContext(), {}))) {
    auto variant = cast<graph::VariantAttr>(each);
    ArrayRef<int64_t> axes = variant.getAxes();
    Size size = countElements(pick(domain, axes));
    // As after upsampling, where no length but zero is that small.
    if (getCommonFactor(size) > variant.getUpTo())
      continue;
    Size isReached = min(size, std::exchange(isLarger, min(max(size - variant.getUpTo(), 0), 1)));
    Shape own = domain;
    if (variant.getUpTo() == 1)
      place(own, axes, Shape(axes.size(), 1));
    if (failed(generateVariant(dispatch, variant.getTiling(), own, variant.getUpTo(),
                               isReached - isLarger, generated, count)))
      return failure();
  }
  return generateVariant(dispatch, dispatch.getTilingAttr(), domain, INT64_MAX, isLarger, generated,
                         count);
}

/// Gives the states and the images the types that the launches find them in.
void narrowArguments(func::FuncOp model) {
  for (BlockArgument argument : model.getArguments())
    if (Texels texels = findTexels(argument))
      argument.setType(texels.getStoredType());
    else if (auto state = model.getArgAttrOfType<DictionaryAttr>(argument.getArgNumber(),
                                                                 graph::kStateAttribute);
             state && state.contains(kStoredAsHalves))
      argument.setType(getTensorType(getShape(argument), Float16Type::get(model.getContext())));
  model.setType(FunctionType::get(model.getContext(), model.front().getArgumentTypes(),
                                  model.front().getTerminator()->getOperandTypes()));
}

/// For a scatter that keeps the largest values, a dispatch that fills its result with -1 first.
graph::DispatchOp createFill(graph::DispatchOp dispatch) {
  auto scatter = dispatch.getYielded().getDefiningOp<graph::ScatterOp>();
  if (!scatter || !scatter.getLargest())
    return {};
  OpBuilder builder(dispatch);
  Location location = dispatch.getLoc();
  auto fill = graph::DispatchOp::create(builder, location, scatter.getType(), ValueRange(),
                                        dispatch.getLayoutAttr());
  fill.setAxesAttr(dispatch.getAxesAttr());
  fill.setTilingAttr(dispatch.getTilingAttr());
  builder.createBlock(&fill.getGroup());
  graph::YieldOp::create(
      builder, location,
      graph::SplatOp::create(builder, location, scatter.getType(), builder.getI32IntegerAttr(-1))
          .getResult());
  return fill;
}

/// The concatenation that the dispatch stores a part of, or else the dispatch itself.
graph::DispatchOp getWhole(graph::DispatchOp dispatch) {
  return dispatch->hasAttr(graph::kPlacementAttribute)
             ? cast<graph::DispatchOp>(*dispatch->user_begin())
             : dispatch;
}

class GenerateTiles : public impl::GenerateTilesBase<GenerateTiles> {
  void runOnOperation() override {
    llvm::StringMap<std::vector<Generated>> functions;
    size_t count = 0;
    for (func::FuncOp model : getOperation().getOps<func::FuncOp>()) {
      DenseMap<Operation *, SmallVector<Value>> stored;
      auto dispatches = graph::getOpsInOrder<graph::DispatchOp>(model);
      SmallVector<graph::DispatchOp> replaced;
      llvm::MapVector<int64_t, SmallVector<ChainLink, 0>> chains;
      for (graph::DispatchOp last : dispatches) {
        graph::DispatchOp whole = getWhole(last);
        bool isConcatenated = stored.contains(last);
        for (graph::DispatchOp dispatch : {createFill(last), last}) {
          if (!dispatch)
            continue;
          replaced.push_back(dispatch);
          if (isConcatenated)
            continue;
          std::vector<Generated> &pieces = functions[getStructure(dispatch)];
          if (pieces.empty() && failed(generateVariants(dispatch, pieces, count)))
            return signalPassFailure();
          if (graph::StripsAttr strips = dispatch.getStripsAttr())
            chains[strips.getChain()].push_back({dispatch, pieces});
          else
            stored[whole] = createLaunches(dispatch, pieces, whole, stored.lookup(whole));
        }
      }
      for (SmallVector<ChainLink, 0> &chain : llvm::make_second_range(chains)) {
        createLaunches(chain);
        for (const ChainLink &link : chain)
          stored[link.dispatch] = link.results;
      }
      for (graph::DispatchOp dispatch : llvm::reverse(replaced)) {
        if (stored.contains(dispatch))
          dispatch.replaceAllUsesWith(stored[dispatch]);
        dispatch.erase();
      }
      narrowArguments(model);
    }
  }
};

} // namespace
} // namespace modelc
