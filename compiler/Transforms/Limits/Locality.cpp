#include "compiler/Transforms/Limits/Locality.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace modelc {
namespace {

/// Footprints are tables with this many entries at most.
constexpr int64_t kMaxGranules = 4096;

bool canRunInStrips(Operation *op, Block &block) {
  auto dispatch = dyn_cast_or_null<graph::DispatchOp>(op);
  return dispatch && op->getBlock() == &block && dispatch.getTiling() && dispatch.getAxes() &&
         !dispatch.getRoutine() && !graph::storesItself(dispatch.getYielded().getDefiningOp()) &&
         !writesState(op) && countElements(dispatch.getDomain()).getMax() > 0;
}

/// A matmul's weights are packed for tiles of columns that start at zero.
bool movesThroughWeights(graph::DispatchOp dispatch, int64_t axis) {
  return llvm::any_of(findAllAccesses(dispatch), [&](const Access &access) {
    return getWeight(access.input) && llvm::any_of(access.indices, [&](const Size &index) {
             return index.usesIndex(static_cast<int>(axis));
           });
  });
}

/// Outermost in memory first.
Axes listAxes(graph::DispatchOp dispatch) {
  Axes axes = dispatch.getStoredOrder();
  std::erase_if(axes, [&](int64_t axis) { return getGranule(dispatch, axis) == 0; });
  return axes;
}

int64_t findLargestTensor(graph::DispatchOp dispatch) {
  return *llvm::max_element(llvm::map_to_vector(dispatch.getTensors(), estimateBytes));
}

} // namespace

int64_t estimateBytes(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (isa_and_present<graph::ConstantOp>(op))
    return 0;
  // Sums of these must not overflow.
  return std::min(getMaxBytes(tensor.getType()), int64_t{1} << 44) /
         (op && op->hasAttr(graph::kHalfStorageAttribute) ? 2 : 1);
}

int64_t findStoredAxis(Value result, int64_t axis) {
  Axes order = result.getDefiningOp<graph::DispatchOp>().getStoredOrder(
      cast<OpResult>(result).getResultNumber());
  return llvm::find(order, axis) - order.begin();
}

int64_t getGranule(graph::DispatchOp dispatch, int64_t axis) {
  graph::AxesAttr axes = dispatch.getAxesAttr();
  graph::Grid grid = dispatch.getTilingAttr().getGrid();
  Shape domain = dispatch.getDomain();
  Size extent = std::exchange(domain[axis], 1);
  auto has = [&](DenseI64ArrayAttr list) { return llvm::is_contained(list.asArrayRef(), axis); };
  bool isColumn = has(axes.getColumns());
  if (extent.getMax() < 2 || !(has(axes.getBatch()) || has(axes.getRows()) || isColumn))
    return 0;
  bool isMatmul = isa<graph::ContractionTilingAttr>(dispatch.getTilingAttr());
  if (isColumn && isMatmul && movesThroughWeights(dispatch, axis))
    return 0;
  int64_t step = grid.patch > 1 && isMultipleOf(extent, grid.patch) ? grid.patch : 1;
  if (isColumn && !isMatmul && !grid.splitRows) {
    Size others = countElements(pick(domain, axes.getColumns().asArrayRef()));
    while (!isMultipleOf(others * step, grid.vector))
      if (!isMultipleOf(extent, step *= 2))
        return 0;
  }
  return static_cast<int64_t>(
      llvm::PowerOf2Ceil(std::max(step, llvm::divideCeilSigned(extent.getMax(), kMaxGranules))));
}

bool writesState(Operation *op) {
  return llvm::any_of(op->getUses(), [](OpOperand &use) {
    return isa<func::ReturnOp>(use.getOwner()) &&
           cast<func::FuncOp>(use.getOwner()->getParentOp())
               .getResultAttr(use.getOperandNumber(), graph::kNextStateAttribute);
  });
}

const Footprint *Locality::find(OpOperand &operand, int64_t axis, int64_t inputAxis) {
  auto [entry, isNew] = footprints.try_emplace({&operand, axis, inputAxis});
  if (!isNew)
    return entry->second;
  auto reader = cast<graph::DispatchOp>(operand.getOwner());
  if (!accesses.contains(reader))
    accesses[reader] = findAllAccesses(reader);
  BlockArgument input = reader.getBody()->getArgument(operand.getOperandNumber());
  Shape domain = reader.getDomain(), formulas = {domain[axis]};
  int64_t granule = getGranule(reader, axis);
  Axes numbers = {axis, inputAxis, granule, getShape(input)[inputAxis].getMax()};
  for (const Access &access : accesses[reader])
    if (access.input == input)
      formulas.push_back(access.indices[inputAxis]);
  std::string text;
  for (const Size &formula : formulas) {
    text += formula.str() + ";";
    formula.forEachLeaf([&](const Atom &leaf) {
      numbers.insert(numbers.end(), {leaf.bounds.min, leaf.bounds.max});
    });
  }
  auto [known, isFirst] = distinct.try_emplace({text, numbers});
  std::optional<Footprint> &found = known->second;
  if (isFirst)
    found = findFootprint(accesses[reader], input, inputAxis, domain, axis, granule);
  return entry->second = found ? &*found : nullptr;
}

const Footprint *Locality::findRead(OpOperand &operand, const StripAxes &axes) {
  auto reader = axes.find(operand.getOwner()), writer = axes.find(operand.get().getDefiningOp());
  if (reader == axes.end() || writer == axes.end())
    return nullptr;
  return find(operand, reader->second, findStoredAxis(operand.get(), writer->second));
}

void Locality::spread(graph::DispatchOp seed, StripAxes &axes) {
  Block &block = *seed->getBlock();
  SmallVector<graph::DispatchOp> reached = {seed};
  auto reach = [&](Operation *other, OpOperand &operand) {
    if (!canRunInStrips(other, block) || axes.contains(other))
      return;
    for (int64_t axis : listAxes(cast<graph::DispatchOp>(other))) {
      axes[other] = axis;
      if (findRead(operand, axes))
        return reached.push_back(cast<graph::DispatchOp>(other));
    }
    axes.erase(other);
  };
  for (size_t next = 0; next < reached.size(); ++next) {
    graph::DispatchOp dispatch = reached[next];
    for (OpOperand &input : dispatch->getOpOperands())
      reach(input.get().getDefiningOp(), input);
    for (OpOperand &use : dispatch->getUses())
      reach(use.getOwner(), use);
  }
}

StripAxes Locality::chooseAxes(Block &block, int64_t threshold, size_t preference) {
  SmallVector<std::pair<int64_t, graph::DispatchOp>> seeds;
  for (graph::DispatchOp dispatch : block.getOps<graph::DispatchOp>())
    if (int64_t bytes = findLargestTensor(dispatch);
        bytes > threshold && canRunInStrips(dispatch, block))
      seeds.emplace_back(-bytes, dispatch);
  llvm::stable_sort(seeds, llvm::less_first());
  StripAxes axes;
  for (graph::DispatchOp seed : llvm::make_second_range(seeds)) {
    if (Axes choices = listAxes(seed); !axes.contains(seed) && !choices.empty()) {
      axes[seed] = choices[std::min(preference, choices.size() - 1)];
      spread(seed, axes);
    }
  }
  return axes;
}

} // namespace modelc
