#include "compiler/Codegen/Launch/Launches.h"

#include "compiler/Codegen/Emit/KernelBuilder.h"
#include "compiler/Codegen/Launch/Reports.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace modelc {
namespace {

std::string nameWindow(size_t tensor) { return "window#" + std::to_string(tensor); }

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

SmallVector<Type> getResultTypes(graph::DispatchOp dispatch) {
  SmallVector<Type> types, storage = dispatch.getStorageTypes();
  for (auto [result, element] :
       llvm::zip(dispatch.getResults(), llvm::drop_begin(storage, dispatch.getNumOperands())))
    if (Texels texels = findTexels(result))
      types.push_back(texels.getStoredType());
    else
      types.push_back(getTensorType(getShape(result), getSignless(element)));
  return types;
}

/// `values` is null unless the launch is the strip with that number.
ResultRange createLaunch(OpBuilder &builder, graph::DispatchOp dispatch, const Generated &piece,
                         TypeRange types, ValueRange inputs, ValueRange after, size_t strip = 0,
                         DictionaryAttr values = {}) {
  MLIRContext *context = dispatch.getContext();
  auto evaluate = [&](const Size &size) {
    return base::SizeAttr::get(context, kernel::substituteValues(size, values));
  };
  return kernel::LaunchOp::create(
             builder, dispatch.getLoc(), types, FlatSymbolRefAttr::get(piece.function), inputs,
             after,
             piece.windows.empty() ? nullptr : getWindowBytes(dispatch, piece.windows[strip]),
             evaluate(piece.workgroups), base::ShapeAttr::get(context, {}), evaluate(piece.cost),
             builder.getArrayAttr({}), createReport(dispatch, piece.tiling), values, nullptr)
      .getResults();
}

DictionaryAttr describeStrip(graph::DispatchOp dispatch, const Generated &piece, size_t strip) {
  graph::StripsAttr strips = dispatch.getStripsAttr();
  int64_t begin = strip == 0 ? 0 : strips.getEnds()[strip - 1], granule = strips.getGranule();
  Size extent = dispatch.getDomain()[strips.getAxis()];
  Size length = max(min(extent, strips.getEnds()[strip]) - begin, 0);
  NamedAttrList values;
  auto set = [&](StringRef name, const Size &value) {
    values.set(name, base::SizeAttr::get(dispatch.getContext(), value));
  };
  set(kStripStart, begin / granule);
  set(kStripLength, floorDiv(length, getStripStep(dispatch)));
  if (!piece.windows.empty())
    for (auto [tensor, window] : llvm::enumerate(piece.windows[strip]))
      set(nameWindow(tensor), floorDiv(window.start, kWindowAlignment));
  return values.getDictionary(dispatch.getContext());
}

} // namespace

base::ShapeAttr getKernelWindows(MLIRContext *context, ArrayRef<Windows> windows) {
  if (windows.empty())
    return nullptr;
  Shape pairs;
  for (auto [tensor, window] : llvm::enumerate(windows[0])) {
    bool isFixed =
        llvm::all_of(windows, [&, tensor = tensor, start = window.start](const Windows &each) {
          return each[tensor].start == start;
        });
    pairs.push_back(isFixed ? window.start
                            : Size::symbol(nameWindow(tensor), 0, INT32_MAX / kWindowAlignment) *
                                  kWindowAlignment);
    pairs.emplace_back(window.length);
  }
  return base::ShapeAttr::get(context, pairs);
}

SmallVector<Value> createLaunches(graph::DispatchOp dispatch, ArrayRef<Generated> pieces,
                                  graph::DispatchOp whole, SmallVector<Value> results) {
  narrowWeights(dispatch);
  OpBuilder builder(dispatch);
  SmallVector<Value> inputs = dispatch.getInputs();
  for (const Generated &piece : pieces) {
    if (piece.scratch) {
      inputs.push_back(createLaunch(builder, dispatch, piece, piece.scratch, inputs, {})[0]);
    } else {
      results = createLaunch(builder, dispatch, piece, getResultTypes(whole), inputs, results);
      inputs.resize(dispatch.getNumOperands());
    }
  }
  return results;
}

void createLaunches(MutableArrayRef<ChainLink> chain) {
  for (ChainLink &link : chain)
    narrowWeights(link.dispatch);
  OpBuilder builder(chain.back().dispatch);
  IRMapping latest;
  for (int64_t round = 0; round < chain[0].dispatch.getStripsAttr().getEnds().size(); ++round)
    for (auto &[dispatch, pieces, results] : chain) {
      ArrayRef<int64_t> ends = dispatch.getStripsAttr().getEnds();
      if (ends[round] == (round == 0 ? 0 : ends[round - 1]))
        continue;
      auto inputs = llvm::map_to_vector(dispatch.getInputs(),
                                        [&](Value input) { return latest.lookupOrDefault(input); });
      for (const Generated &piece : pieces)
        results = createLaunch(builder, dispatch, piece, getResultTypes(dispatch), inputs, results,
                               round, describeStrip(dispatch, piece, round));
      latest.map(dispatch.getResults(), results);
    }
}

} // namespace modelc
