// Gives each dispatch the types of its tensors in memory, and each matmul the type that it
// multiplies in. Loads and stores keep their wide values, so no generator knows of the first. Four
// kinds of tensor shrink:
//
//  - a weight that is marked for f16, or that was f16 in the model;
//  - a result that is marked for f16;
//  - a result that is provably bytes;
//  - a state that grows, if it is float16 or its appended values are marked for f16.
//
// A result stays wide if a tiling of its dispatch would let two threads write one word. So do
// inputs, outputs and other states. A state is appended to by a scatter, which stores halves
// atomically where it must, and the runtime converts it for the app. Texels are words.
#include "compiler/Analysis/Constants.h"
#include "compiler/Analysis/StoredRuns.h"
#include "compiler/Analysis/Texels.h"
#include "compiler/Support/StateStorage.h"
#include "compiler/Transforms/Passes.h"
#include "dialects/Graph/Generics.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_CHOOSETYPES
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// A smaller float32 state might still fit its padded buffer, and an older runtime would misread
/// it.
constexpr int64_t kMinHalfStateElements = 64;

/// i8 or si8 if the Builder has wrapped the tensor's elements around to that, and else null.
Type findByteType(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (auto view = dyn_cast_or_null<graph::ViewInterface>(op); view && !view.getPadValue())
    return findByteType(view.getSource());
  auto generic = dyn_cast_or_null<linalg::GenericOp>(op);
  if (!generic || !graph::isElementwise(generic) || !getElementType(tensor).isInteger(32))
    return {};
  Value element = graph::getYielded(*generic.getBody());
  if (auto mask = element.getDefiningOp<arith::AndIOp>();
      mask && getConstantIntValue(mask.getRhs()) == 0xFF)
    return IntegerType::get(tensor.getContext(), 8);
  if (auto shift = element.getDefiningOp<arith::ShRSIOp>();
      shift && getConstantIntValue(shift.getRhs()) == 24)
    return IntegerType::get(tensor.getContext(), 8, IntegerType::Signed);
  return {};
}

bool alwaysStoresInFours(graph::DispatchOp dispatch, unsigned result) {
  Box whole = getLaunchBox(dispatch, dispatch.getDomain());
  SmallVector<graph::TilingAttr> tilings = {dispatch.getTilingAttr()};
  if (ArrayAttr variants = dispatch.getVariantsAttr())
    for (auto variant : variants.getAsRange<graph::VariantAttr>())
      tilings.push_back(variant.getTiling());
  return llvm::all_of(tilings, [&](graph::TilingAttr tiling) {
    return storesInFours(dispatch, result, tiling, whole);
  });
}

/// The narrow type that the dispatch could store this result as, or null.
Type findNarrowType(graph::DispatchOp dispatch, unsigned result) {
  base::TargetAttr target = getTarget(dispatch);
  Type type;
  if (dispatch->hasAttr(graph::kHalfStorageAttribute))
    type = Float16Type::get(dispatch.getContext());
  // A SIMD kernel would load bytes lane by lane.
  else if (!target.has(Quirk::Simd))
    type = findByteType(dispatch.getYielded(result));
  return type && (!needsFours(type, target) || alwaysStoresInFours(dispatch, result)) ? type
                                                                                      : Type();
}

bool isOnlyLoaded(Value tensor) {
  return llvm::all_of(tensor.getUsers(), llvm::IsaPred<graph::DispatchOp>);
}

/// Why a float32 state that grows cannot be rounded, or null.
const char *findObstacleToHalves(DictionaryAttr state, Value next) {
  if (state.contains(kStateIsShared))
    return "several entries use it";
  if (!state.contains("appends"))
    return "it does not grow in place";
  if (!next.getDefiningOp()->hasAttr(graph::kHalfStorageAttribute))
    return "its new values are among those that fp16 could harm";
  return countElements(getShape(next)).getMax() < kMinHalfStateElements ? "it is tiny" : nullptr;
}

void narrowStates(func::FuncOp model, DenseMap<Value, Type> &narrow) {
  bool mayRound = llvm::any_of(graph::getOpsInOrder(model), [](Operation *op) {
    return op->hasAttr(graph::kHalfStorageAttribute);
  });
  for (OpOperand &next : model.front().getTerminator()->getOpOperands()) {
    auto number =
        model.getResultAttrOfType<IntegerAttr>(next.getOperandNumber(), graph::kNextStateAttribute);
    if (!number)
      continue;
    auto state = model.getArgAttrOfType<DictionaryAttr>(number.getInt(), graph::kStateAttribute);
    if (!state.contains(kStoredAsHalves)) {
      if (!mayRound || !state.contains("next") || state.getAs<StringAttr>("type") != "float32")
        continue;
      if (const char *obstacle = findObstacleToHalves(state, next.get())) {
        emitRemark(UnknownLoc::get(model.getContext()))
            << "state '" << state.getAs<StringAttr>("name").getValue()
            << "' stays in fp32, because " << obstacle;
        continue;
      }
      NamedAttrList marked(state);
      marked.set(kStoredAsHalves, UnitAttr::get(model.getContext()));
      model.setArgAttr(number.getInt(), graph::kStateAttribute,
                       marked.getDictionary(model.getContext()));
    }
    for (Value memory : {Value(model.getArgument(number.getInt())), next.get()})
      narrow[memory] = Float16Type::get(model.getContext());
  }
}

bool isPart(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  return op && op->hasAttr(graph::kPlacementAttribute);
}

Type findArithmetic(graph::DispatchOp dispatch) {
  auto tiling = dyn_cast<graph::ContractionTilingAttr>(dispatch.getTilingAttr());
  if (!tiling)
    return {};
  linalg::GenericOp matmul = graph::findOp(dispatch, graph::isContraction);
  if (!matmul.getBody()->getOps<graph::DotOp>().empty())
    return IntegerType::get(dispatch.getContext(), 8);
  return tiling.getMatrix() != 0 || tiling.getHalf() ? Float16Type::get(dispatch.getContext())
                                                     : getElementType(matmul.getResult(0));
}

class ChooseTypes : public impl::ChooseTypesBase<ChooseTypes> {
  void runOnOperation() override {
    DenseMap<Value, Type> narrow;
    for (auto weight : graph::getOpsInOrder<graph::ConstantOp>(getOperation()))
      if (isOnlyLoaded(weight) &&
          (weight->hasAttr(graph::kHalfStorageAttribute) ||
           analyzeRecipe(weight).isHalf(graph::getYielded(*weight.getBody()))))
        narrow[weight] = Float16Type::get(&getContext());

    auto dispatches = graph::getOpsInOrder<graph::DispatchOp>(getOperation());
    for (graph::DispatchOp dispatch : dispatches) {
      if (!dispatch.getTiling()) {
        dispatch.emitOpError("has no tiling");
        return signalPassFailure();
      }
      if (llvm::any_of(dispatch.getInputs(), isPart)) {
        agreeOnWhole(dispatch, narrow);
        continue;
      }
      for (OpResult result : dispatch.getResults())
        if (isOnlyLoaded(result))
          narrow[result] = findNarrowType(dispatch, result.getResultNumber());
    }
    narrowStates(getOperation(), narrow);
    for (graph::DispatchOp dispatch : dispatches) {
      auto own = llvm::map_to_vector(dispatch.getTensors(), getElementType), chosen = own;
      for (auto [tensor, type] : llvm::zip(dispatch.getTensors(), chosen))
        type = findTexels(tensor)      ? IntegerType::get(&getContext(), 32)
               : narrow.lookup(tensor) ? narrow.lookup(tensor)
                                       : type;
      if (chosen != own)
        dispatch.setStorageAttr(Builder(dispatch).getTypeArrayAttr(chosen));
      if (Type arithmetic = findArithmetic(dispatch))
        dispatch.setArithmetic(arithmetic);
    }
  }

  /// The parts of a concatenation are stored in one tensor, which has one type.
  static void agreeOnWhole(graph::DispatchOp whole, DenseMap<Value, Type> &narrow) {
    auto types = llvm::map_to_vector(whole.getInputs(), [&](Value v) { return narrow.lookup(v); });
    for (Value tensor : whole.getTensors())
      narrow[tensor] = llvm::all_equal(types) ? types[0] : Type();
  }
};

} // namespace
} // namespace modelc
