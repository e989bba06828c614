// Replaces each graph.dispatch by a kernel.launch. Dispatches that print alike, as equal layers do,
// share one kernel. The parts of a concatenation become launches that add to one result.
#include "compiler/Analysis/Fusion.h"
#include "compiler/Analysis/Structure.h"
#include "compiler/Codegen/Generators/Generators.h"
#include "compiler/Codegen/Launch/Concatenations.h"
#include "compiler/Codegen/Legalize/ExpandArithmetic.h"
#include "compiler/Passes.h"
#include "compiler/Target/TilingLimits.h"
#include "dialects/Graph/Generics.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_GENERATEKERNELS
#include "compiler/Passes.h.inc"
namespace {

/// The loads and the arithmetic that test two boxes for overlap.
constexpr int64_t kCostPerBox = 64;

struct Generated {
  kernel::FuncOp function;
  Size workgroups;
  Shape sizes;
  bool usesZeros = false;
  ArrayAttr failures;
  std::vector<Interval> touched;
  DenseI64ArrayAttr windows;
  graph::TilingAttr tiling;
  Size cost;
};

std::string getStructure(graph::DispatchOp dispatch) {
  std::string text = printStructure(dispatch);
  llvm::raw_string_ostream stream(text);
  // A failure names its node, so those cannot be shared.
  llvm::interleaveComma(graph::findChecks(dispatch), stream);
  return text;
}

Size estimateCost(graph::DispatchOp dispatch) {
  Size cost = countElements(dispatch.getDomain());
  for (linalg::GenericOp generic : dispatch.getBody()->getOps<linalg::GenericOp>())
    cost = cost + countElements(graph::getLoopExtents(generic)) * countInstructions(generic);
  for (graph::AttentionOp attention : dispatch.getBody()->getOps<graph::AttentionOp>())
    cost = cost + countElements(getShape(attention.getLogits())) *
                      (getShape(attention.getValues()).back() * 2 + 4);
  for (auto product : dispatch.getBody()->getOps<graph::SparseProductOp>())
    cost =
        cost + countElements(getShape(product.getValues())) * getShape(product.getTable())[1] * 2;
  // In the worst case no box overlaps another, so every round looks at them all.
  for (auto suppress : dispatch.getBody()->getOps<graph::SuppressOp>()) {
    Shape keys = getShape(suppress.getKeys());
    cost = cost + countElements(keys) * (getShape(suppress.getType())[1] - keys[1]) * kCostPerBox;
  }
  for (auto loop : dispatch.getBody()->getOps<graph::FusedLoopOp>())
    for (auto step : loop.getBody()->getOps<graph::DispatchOp>())
      cost = cost + loop.getTrips().getValue() * estimateCost(step);
  return cost;
}

DictionaryAttr createReport(graph::DispatchOp dispatch, graph::TilingAttr tiling) {
  llvm::SetVector<StringRef> names;
  if (linalg::GenericOp root = graph::findOp(dispatch, graph::isReduction))
    names.insert(getNodeName(root.getLoc()));
  dispatch.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getNumResults() != 0 && !isFreeToRepeat(op))
      names.insert(getNodeName(op->getLoc()));
    return isa<linalg::GenericOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  names.insert(getNodeName(dispatch.getLoc()));
  Builder builder(dispatch);
  return builder.getDictionaryAttr(
      {builder.getNamedAttr("nodes", builder.getStrArrayAttr(names.getArrayRef())),
       builder.getNamedAttr("tiling", builder.getStringAttr(describeTiling(tiling)))});
}

Size runGenerator(KernelBuilder &kernel, graph::DispatchOp dispatch) {
  switch (kernel.tiling.getGenerator()) {
  case graph::Generator::Map:
    return generateMap(kernel, dispatch);
  case graph::Generator::Row:
    return generateRow(kernel, dispatch);
  case graph::Generator::Contraction:
    return generateContraction(kernel, dispatch);
  case graph::Generator::Attention:
    return generateAttention(kernel, dispatch);
  case graph::Generator::Suppression:
    return generateSuppression(kernel, dispatch);
  case graph::Generator::Sparse:
    return generateSparseProduct(kernel, dispatch);
  case graph::Generator::Compaction:
    return generateCompaction(kernel, dispatch);
  case graph::Generator::Loop:
    return generateLoop(kernel, dispatch);
  }
  llvm_unreachable("unknown generator");
}

Generated generate(graph::DispatchOp dispatch, graph::TilingAttr tiling, const Piece &piece,
                   size_t number) {
  OpBuilder builder(dispatch->getParentOfType<func::FuncOp>());
  auto function = kernel::FuncOp::create(
      builder, dispatch.getLoc(), llvm::formatv("{0}_{1}", tiling.getGenerator(), number).str(),
      tiling.getWorkgroup(), DenseI64ArrayAttr());
  Block *body = builder.createBlock(&function.getCode());
  SmallVector<Value> tensors = dispatch.getInputs();
  tensors.push_back(dispatch);
  for (Value tensor : tensors)
    body->addArgument(kernel::BufferType::get(builder.getContext(), getElementType(tensor)),
                      dispatch.getLoc());

  KernelBuilder kernel(function, tiling, piece);
  Size workgroups;
  if (countElements(dispatch.getDomain()).getMax() > 0)
    workgroups = runGenerator(kernel, dispatch);
  return {function,
          workgroups,
          kernel.getSizes(),
          kernel.usesZeros(),
          builder.getArrayAttr(kernel.getFailures()),
          kernel.getTouched(),
          piece.windows.empty() ? nullptr
                                : builder.getDenseI64ArrayAttr(getWindowBytes(dispatch, piece)),
          tiling};
}

Value createZeros(func::FuncOp model) {
  auto builder = OpBuilder::atBlockBegin(&model.front());
  Type type = getTensorType({kernel::kZeroPageElements}, builder.getF32Type());
  auto zeros = graph::ConstantOp::create(builder, model.getLoc(), type);
  builder.createBlock(&zeros.getRecipe());
  graph::YieldOp::create(
      builder, model.getLoc(),
      graph::SplatOp::create(builder, model.getLoc(), type, builder.getF32FloatAttr(0)));
  return zeros;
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
      divideIntoPieces(dispatch, domain, [&](const Piece &piece) {
        Generated trial = generate(dispatch, tiling, piece, count);
        trial.function.erase();
        return trial.touched;
      });
  if (failed(pieces))
    return failure();
  for (const Piece &piece : *pieces) {
    Generated &added = generated.emplace_back(generate(dispatch, tiling, piece, count++));
    added.workgroups = added.workgroups * runs;
    added.cost = floorDiv(estimateCost(dispatch), std::ssize(*pieces)) * runs;
  }
  return success();
}

LogicalResult generatePieces(graph::DispatchOp dispatch, std::vector<Generated> &generated,
                             size_t &count) {
  if (failed(checkIndexable(dispatch)))
    return failure();
  Shape domain = dispatch.getDomain();
  Size runs = 1;
  if (auto single = dispatch->getAttrOfType<graph::TilingAttr>(graph::kOneRowTilingAttribute)) {
    ArrayRef<int64_t> axes = dispatch.getAxesAttr().getRows();
    Size rows = countElements(pick(domain, axes));
    runs = min(max(rows - 1, 0), 1);
    Shape oneRow = domain;
    place(oneRow, axes, Shape(axes.size(), 1));
    if (failed(generateVariant(dispatch, single, oneRow, min(rows, 1) - runs, generated, count)))
      return failure();
  }
  return generateVariant(dispatch, dispatch.getTilingAttr(), domain, runs, generated, count);
}

/// The launches add to `result`, if there is one yet. Gives the last of them.
Value createLaunches(graph::DispatchOp dispatch, ArrayRef<Generated> pieces, Value zeros, Type type,
                     Value result) {
  OpBuilder builder(dispatch);
  MLIRContext *context = dispatch.getContext();
  for (const Generated &piece : pieces) {
    SmallVector<Value> inputs = dispatch.getInputs();
    if (piece.usesZeros)
      inputs.push_back(zeros);
    result = kernel::LaunchOp::create(
        builder, dispatch.getLoc(), type, FlatSymbolRefAttr::get(piece.function), inputs, result,
        piece.windows, base::SizeAttr::get(context, piece.workgroups),
        base::ShapeAttr::get(context, piece.sizes), base::SizeAttr::get(context, piece.cost),
        piece.failures, createReport(dispatch, piece.tiling));
    if (Attribute half = dispatch->getAttr(graph::kHalfStorageAttribute))
      result.getDefiningOp()->setAttr(graph::kHalfStorageAttribute, half);
  }
  return result;
}

/// For a scatter that keeps the largest values, a dispatch that fills its result with -1 first.
graph::DispatchOp createFill(graph::DispatchOp dispatch) {
  auto scatter = dispatch.getYielded().getDefiningOp<graph::ScatterOp>();
  if (!scatter || !scatter.getLargest())
    return {};
  OpBuilder builder(dispatch);
  Location location = dispatch.getLoc();
  auto fill = graph::DispatchOp::create(builder, location, dispatch.getType(), ValueRange(),
                                        dispatch.getLayoutAttr(), dispatch.getAxesAttr(),
                                        dispatch.getTilingAttr());
  builder.createBlock(&fill.getGroup());
  graph::YieldOp::create(
      builder, location,
      graph::SplatOp::create(builder, location, fill.getType(), builder.getI32IntegerAttr(-1)));
  return fill;
}

class GenerateKernels : public impl::GenerateKernelsBase<GenerateKernels> {
  void runOnOperation() override {
    llvm::StringMap<std::vector<Generated>> kernels;
    size_t count = 0;
    for (func::FuncOp model : getOperation().getOps<func::FuncOp>()) {
      Value zeros;
      auto dispatches = graph::getOpsInOrder<graph::DispatchOp>(model);
      llvm::erase_if(dispatches, placeParts);
      for (graph::DispatchOp last : dispatches) {
        Value result;
        for (graph::DispatchOp dispatch : {createFill(last), last}) {
          if (!dispatch)
            continue;
          std::vector<Generated> &pieces = kernels[getStructure(dispatch)];
          if (pieces.empty() && failed(generatePieces(dispatch, pieces, count)))
            return signalPassFailure();
          if (!zeros && llvm::any_of(pieces, std::mem_fn(&Generated::usesZeros)))
            zeros = createZeros(model);
          result = replace(dispatch, pieces, zeros, result);
        }
      }
    }
  }

  /// The launches add to `result`, if that is given. Gives the last of them.
  Value replace(graph::DispatchOp dispatch, ArrayRef<Generated> pieces, Value zeros, Value result) {
    if (!dispatch->hasAttr(kPlacementAttribute)) {
      result = createLaunches(dispatch, pieces, zeros, dispatch.getType(), result);
      dispatch.replaceAllUsesWith(result);
      dispatch.erase();
      return result;
    }
    OpOperand &use = *dispatch->use_begin();
    auto whole = cast<graph::DispatchOp>(use.getOwner());
    Value &parts = storedParts[whole];
    result = parts = createLaunches(dispatch, pieces, zeros, whole.getType(), parts);
    whole->eraseOperand(use.getOperandNumber());
    dispatch.erase();
    if (whole.getInputs().empty()) {
      whole.replaceAllUsesWith(parts);
      storedParts.erase(whole);
      whole.erase();
    }
    return result;
  }

  DenseMap<Operation *, Value> storedParts;
};

} // namespace
} // namespace modelc
