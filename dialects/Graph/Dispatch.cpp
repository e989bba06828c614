#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc::graph {

Value DispatchOp::getYielded(unsigned result) {
  return getBody()->getTerminator()->getOperand(result);
}

Shape DispatchOp::getDomain(unsigned result) {
  auto scatter = getYielded(result).getDefiningOp<ScatterOp>();
  return getShape(scatter ? scatter.getValues() : getYielded(result));
}

static size_t getRank(Value tensor) { return cast<ShapedType>(tensor.getType()).getRank(); }

Axes DispatchOp::getStoredOrder(unsigned result) {
  std::optional<ArrayRef<int64_t>> layout = getLayout();
  if (!layout)
    return allAxes(getRank(getResult(result)));
  for (Value earlier : getResults().take_front(result))
    layout = layout->drop_front(getRank(earlier));
  return layout->take_front(getRank(getResult(result))).vec();
}

Size DispatchOp::getStoredOffset(unsigned result, const Indices &indices) {
  Indices stored = pick(indices, getStoredOrder(result));
  for (auto [index, extent, whole] :
       llvm::zip(stored, getShape(getResult(result)),
                 pick(getShape(getYielded(result)), getStoredOrder(result))))
    index = extent == whole ? index : mod(index, extent.getMax());
  auto placement = (*this)->getAttrOfType<base::IndexMapAttr>(kPlacementAttribute);
  return placement ? placement.apply(stored)[0] : linearize(stored, getShape(getResult(result)));
}

SmallVector<Value> DispatchOp::getTensors() {
  SmallVector<Value> tensors = getInputs();
  llvm::append_range(tensors, getResults());
  return tensors;
}

SmallVector<Type> DispatchOp::getStorageTypes() {
  if (ArrayAttr storage = getStorageAttr())
    return llvm::to_vector(storage.getAsValueRange<TypeAttr>());
  return llvm::map_to_vector(getTensors(), getElementType);
}

RoutineInterface DispatchOp::getRoutine() {
  auto routines = getBody()->getOps<RoutineInterface>();
  return routines.empty() ? nullptr : *routines.begin();
}

static LogicalResult verifyResults(DispatchOp dispatch) {
  size_t axes = 0;
  for (Value result : dispatch.getResults())
    axes += getRank(result);
  if (dispatch.getLayout() && dispatch.getLayout()->size() != axes)
    return dispatch.emitOpError("needs a layout that lists each axis once");
  for (auto [number, result] : llvm::enumerate(dispatch.getResults())) {
    Value yielded = dispatch.getYielded(number);
    Axes order = dispatch.getStoredOrder(number);
    if (!std::ranges::is_permutation(order, allAxes(getRank(yielded))))
      return dispatch.emitOpError("needs a layout that lists each axis once");
    Shape shape = getShape(yielded);
    if (StripsAttr strips = dispatch.getStripsAttr()) {
      size_t place = llvm::find(order, strips.getAxis()) - order.begin();
      if (place >= getRank(result) || !llvm::isPowerOf2_64(strips.getGranule()) ||
          !llvm::is_sorted(strips.getEnds().asArrayRef()))
        return dispatch.emitOpError("needs strips that rise along one of its axes");
      shape[strips.getAxis()] = getShape(result)[place];
    }
    if (result.getType() != getTensorType(pick(shape, order), getElementType(yielded)))
      return dispatch.emitOpError("must return the yielded tensor in the order of its layout");
    if (!isa_and_present<RoutineInterface>(yielded.getDefiningOp()) &&
        dispatch.getDomain(number) != dispatch.getDomain())
      return dispatch.emitOpError("must yield tensors of one domain");
  }
  return success();
}

static LogicalResult verifyVariants(DispatchOp dispatch) {
  VariantAttr before;
  for (auto variant : dispatch.getVariantsAttr().getAsRange<VariantAttr>()) {
    if (variant.getUpTo() <= (before ? before.getUpTo() : 0) ||
        (before && before.getAxes() != variant.getAxes()))
      return dispatch.emitOpError("needs variants for rising sizes of the same axes");
    auto rank = static_cast<uint64_t>(dispatch.getDomain().size());
    if (llvm::any_of(variant.getAxes().asArrayRef(), [&](uint64_t axis) { return axis >= rank; }))
      return dispatch.emitOpError("has a variant for an axis that it lacks");
    if (!dispatch.getTiling() ||
        variant.getTiling().getGenerator() != dispatch.getTilingAttr().getGenerator())
      return dispatch.emitOpError("needs variants for the generator of its tiling");
    if (failed(verifyTiling(dispatch, variant.getTiling())))
      return failure();
    before = variant;
  }
  return success();
}

LogicalResult DispatchOp::verifyRegions() {
  if (getBody()->getArgumentTypes() != getInputs().getTypes())
    return emitOpError("needs one block argument for each input, of the same type");
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  if (!yield || getNumResults() == 0 || yield.getNumOperands() != getNumResults())
    return emitOpError("must end in graph.yield, with a tensor for each result");
  if (getStorage() && getStorage()->size() != getTensors().size())
    return emitOpError("needs a storage type for each input and each result");
  if (failed(verifyResults(*this)) || (getVariants() && failed(verifyVariants(*this))))
    return failure();
  for (linalg::GenericOp generic : getBody()->getOps<linalg::GenericOp>())
    if (failed(verifyExtents(generic)))
      return failure();
  return getTiling() ? verifyTiling(*this, getTilingAttr()) : success();
}

} // namespace modelc::graph
