// Replaces each graph.dispatch by launches of tile functions: one for each of its variants, and for
// each piece of those. Dispatches that print alike, as equal layers do, share their functions. The
// parts of a concatenation become launches that add to one result.
#include "compiler/Analysis/Structure.h"
#include "compiler/Codegen/Emit/KernelBuilder.h"
#include "compiler/Codegen/Generators/Generators.h"
#include "compiler/Codegen/Launch/Pieces.h"
#include "compiler/Codegen/Launch/Reports.h"
#include "compiler/Codegen/Passes.h"
#include "compiler/Codegen/Tile/Lowering.h"
#include "compiler/Support/StateStorage.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_GENERATETILES
#include "compiler/Codegen/Passes.h.inc"
namespace {

struct Generated {
  tile::FuncOp function;
  Size workgroups, cost;
  DenseI64ArrayAttr windows;
  graph::TilingAttr tiling;
};

std::string getStructure(graph::DispatchOp dispatch) {
  std::string text = printStructure(dispatch);
  llvm::raw_string_ostream stream(text);
  // A failure names its node, so those cannot be shared.
  llvm::interleaveComma(graph::findChecks(dispatch), stream);
  return text;
}

void runGenerator(TileBuilder &t, graph::DispatchOp dispatch, graph::TilingAttr tiling,
                  const Box &box) {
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
  Frame frame(t, dispatch, tiling, box);
  auto generator = isa<graph::RowTilingAttr>(tiling)           ? generateRow
                   : isa<graph::ContractionTilingAttr>(tiling) ? generateMatmul
                   : isa<graph::AttentionTilingAttr>(tiling)   ? generateAttention
                                                               : generateMap;
  generator(t, frame);
}

tile::FuncOp generate(graph::DispatchOp dispatch, graph::TilingAttr tiling, const Piece &piece,
                      size_t number) {
  OpBuilder builder(dispatch->getParentOfType<func::FuncOp>());
  std::vector<int64_t> windows;
  for (Interval window : piece.windows)
    windows.insert(windows.end(), {window.min, window.max});
  graph::Grid grid = tiling.getGrid();
  auto function = tile::FuncOp::create(
      builder, dispatch.getLoc(), llvm::formatv("{0}_{1}", tiling.getGenerator(), number).str(),
      base::SizeAttr::get(builder.getContext(), 0), grid.workgroup, grid.getTeam(), grid.getParts(),
      grid.simd, builder.getTypeArrayAttr(dispatch.getStorageTypes()), grid.unroll,
      windows.empty() ? nullptr : builder.getDenseI64ArrayAttr(windows));
  TileBuilder t(function, dispatch);
  runGenerator(t, dispatch, tiling, piece);
  return function;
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
                              const Shape &domain, const Size &runs,
                              std::vector<Generated> &generated, size_t &count) {
  FailureOr<std::vector<Piece>> pieces =
      divideIntoPieces(dispatch, tiling, domain, [&](const Piece &piece) {
        OwningOpRef<tile::FuncOp> trial = generate(dispatch, tiling, piece, count);
        LoweredKernel lowered = lowerToKernel(*trial);
        lowered.function.erase();
        return lowered.touched;
      });
  if (failed(pieces))
    return failure();
  for (const Piece &piece : *pieces) {
    tile::FuncOp function = generate(dispatch, tiling, piece, count++);
    generated.push_back({function, function.countWorkgroups() * runs,
                         floorDiv(estimateCost(dispatch), std::ssize(*pieces)) * runs,
                         getWindowBytes(dispatch, piece), tiling});
  }
  return success();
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
    Size isReached = min(size, std::exchange(isLarger, min(max(size - variant.getUpTo(), 0), 1)));
    Shape own = domain;
    if (variant.getUpTo() == 1)
      place(own, axes, Shape(axes.size(), 1));
    if (failed(generateVariant(dispatch, variant.getTiling(), own, isReached - isLarger, generated,
                               count)))
      return failure();
  }
  return generateVariant(dispatch, dispatch.getTilingAttr(), domain, isLarger, generated, count);
}

/// Rounds a weight to f16, if that is how the dispatch is to find it.
void narrowWeights(graph::DispatchOp dispatch) {
  for (auto [input, storage] : llvm::zip(dispatch.getInputs(), dispatch.getStorageTypes())) {
    auto weight = input.getDefiningOp<graph::ConstantOp>();
    if (!weight || getElementType(input) == storage)
      continue;
    Operation *yield = weight.getBody()->getTerminator();
    OpBuilder builder(yield);
    auto round = [&, half = storage](OpBuilder &nested, ValueRange x) {
      return arith::TruncFOp::create(nested, weight.getLoc(), half, x[0]);
    };
    yield->setOperand(0, graph::createElementwise(builder, weight.getLoc(), getShape(input),
                                                  storage, yield->getOperand(0), round));
    weight.getResult().setType(cast<RankedTensorType>(yield->getOperand(0).getType()));
  }
}

/// The launches store the results of `whole`, and add to `results` if there are any yet.
SmallVector<Value> createLaunches(graph::DispatchOp dispatch, ArrayRef<Generated> pieces,
                                  graph::DispatchOp whole, SmallVector<Value> results) {
  narrowWeights(dispatch);
  SmallVector<Type> types, storage = whole.getStorageTypes();
  for (auto [result, element] :
       llvm::zip(whole.getResults(), llvm::drop_begin(storage, whole.getNumOperands())))
    types.push_back(getTensorType(getShape(result), getSignless(element)));
  OpBuilder builder(dispatch);
  MLIRContext *context = dispatch.getContext();
  for (const Generated &piece : pieces)
    results = kernel::LaunchOp::create(
                  builder, dispatch.getLoc(), types, FlatSymbolRefAttr::get(piece.function),
                  dispatch.getInputs(), results, piece.windows,
                  base::SizeAttr::get(context, piece.workgroups), base::ShapeAttr::get(context, {}),
                  base::SizeAttr::get(context, piece.cost), builder.getArrayAttr({}),
                  createReport(dispatch, piece.tiling))
                  .getResults();
  return results;
}

/// Gives the states the types that the launches find them in.
void narrowStates(func::FuncOp model) {
  for (BlockArgument argument : model.getArguments())
    if (auto state =
            model.getArgAttrOfType<DictionaryAttr>(argument.getArgNumber(), graph::kStateAttribute);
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
          stored[whole] = createLaunches(dispatch, pieces, whole, stored.lookup(whole));
        }
      }
      for (graph::DispatchOp dispatch : llvm::reverse(replaced)) {
        if (stored.contains(dispatch))
          dispatch.replaceAllUsesWith(stored[dispatch]);
        dispatch.erase();
      }
      narrowStates(model);
    }
  }
};

} // namespace
} // namespace modelc
