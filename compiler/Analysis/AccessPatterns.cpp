#include "compiler/Analysis/AccessPatterns.h"

#include "compiler/Analysis/Pixels.h"

#include <cmath>

using namespace mlir;

namespace modelc {
namespace {

/// With fewer columns than this, a tile would be mostly idle.
constexpr int64_t kMinColumns = 2;
constexpr int64_t kMinRun = 8;

void collectAccesses(Value value, const Indices &indices, DenseSet<Value> &seen,
                     std::vector<Access> &accesses) {
  if (!seen.insert(value).second)
    return;
  Operation *op = value.getDefiningOp();
  if (!op) {
    accesses.push_back({cast<BlockArgument>(value), indices});
  } else if (auto view = dyn_cast<graph::ViewInterface>(op)) {
    collectAccesses(view.getSource(), view.mapIndices(indices), seen, accesses);
  } else if (auto gather = dyn_cast<graph::GatherOp>(op)) {
    Indices withPositions = indices;
    withPositions.resize(gather.getMap().getDomain().size());
    collectAccesses(gather.getInput(), gather.getMap().apply(withPositions), seen, accesses);
  } else if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    // A row reduction has the rank of its input, and passes even the reduced indices through.
    Indices loops = graph::isRowReduction(op)
                        ? indices
                        : graph::getLoopIndices(generic, generic.getDpsInitOperand(0), indices);
    for (OpOperand *input : generic.getDpsInputOperands())
      collectAccesses(input->get(), graph::getOperandIndices(generic, input, loops), seen,
                      accesses);
  } else {
    for (Value input : op->getOperands())
      collectAccesses(input, indices, seen, accesses);
  }
}

int64_t countMax(const Shape &shape, const Axes &axes) {
  return countElements(pick(shape, axes)).getMax();
}

} // namespace

graph::ConstantOp getWeight(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument)
    return {};
  Operation *dispatch = argument.getOwner()->getParentOp();
  return dispatch->getOperand(argument.getArgNumber()).getDefiningOp<graph::ConstantOp>();
}

std::optional<Access> findMainAccess(Value value, const Indices &indices) {
  DenseSet<Value> seen;
  std::vector<Access> accesses;
  collectAccesses(value, indices, seen, accesses);
  std::erase_if(accesses, [](const Access &access) { return getWeight(access.input) != nullptr; });
  if (accesses.empty())
    return std::nullopt;
  return *std::ranges::max_element(accesses, {}, [](const Access &access) {
    return countElements(getShape(access.input)).getMax();
  });
}

std::vector<double> getStrides(const Access &access, const Shape &shape) {
  Size offset = linearize(access.indices, getShape(access.input));
  auto offsetAt = [&](int64_t axis, int64_t index) {
    Size value = offset.substitute([&](const Atom &leaf) {
      return leaf.kind == Atom::Kind::Symbol ? leaf.bounds.max : leaf.id == axis ? index : 0;
    });
    return static_cast<double>(value.getConstantTerm());
  };
  std::vector<double> strides;
  for (int64_t axis : allAxes(shape.size())) {
    // The first step alone would miss an axis that is upsampled.
    int64_t last = std::max<int64_t>(shape[axis].getMax() - 1, 1);
    double first = offsetAt(axis, 1) - offsetAt(axis, 0);
    double mean = (offsetAt(axis, last) - offsetAt(axis, 0)) / static_cast<double>(last);
    strides.push_back(std::abs(first != 0 ? first : mean));
  }
  return strides;
}

void sortByStride(Axes &axes, const std::optional<Access> &access, const Shape &shape) {
  auto rest = std::ranges::stable_partition(axes, [&](int64_t axis) { return shape[axis] == 1; });
  if (!access)
    return;
  std::vector<double> strides = getStrides(*access, shape);
  if (std::ranges::none_of(rest, [&](int64_t axis) { return strides[axis] == 0; }))
    std::ranges::stable_sort(rest, std::greater<>(), [&](int64_t axis) { return strides[axis]; });
}

bool variesWith(Value value, const Indices &indices, int id) {
  auto uses = [&](const Indices &at) {
    return llvm::any_of(at, [&](const Size &index) { return index.usesIndex(id); });
  };
  Operation *op = value.getDefiningOp();
  if (!uses(indices) || isa_and_present<graph::SplatOp, graph::EmptyOp>(op))
    return false;
  if (auto index = dyn_cast_or_null<graph::IndexOp>(op))
    return uses(index.getMap().apply(indices));
  if (graph::getNesting(indices) > graph::kMaxNesting)
    return true;
  if (auto view = dyn_cast_or_null<graph::ViewInterface>(op))
    return view.getPadValue() ? uses(view.mapIndices(indices))
                              : variesWith(view.getSource(), view.mapIndices(indices), id);
  // Following shared values too could take exponential time.
  return !graph::isElementwise(op) || !value.hasOneUse() ||
         llvm::any_of(op->getOperands(), [&](Value v) { return variesWith(v, indices, id); });
}

std::optional<bool> isContiguousAlong(linalg::GenericOp generic, OpOperand *operand, int64_t loop) {
  Shape extents = graph::getLoopExtents(generic);
  std::optional<Access> access = findMainAccess(
      operand->get(), graph::getOperandIndices(generic, operand, indicesOf(extents)));
  if (!access)
    return std::nullopt;
  return extents[loop].getMax() >= kMinRun && getStrides(*access, extents)[loop] == 1;
}

Axes getReadingOrder(graph::DispatchOp dispatch) {
  Shape shape = dispatch.getDomain();
  if (linalg::GenericOp reduction = graph::findOp(dispatch, graph::isRowReduction);
      reduction && !getChannelAxes(dispatch))
    shape = getShape(reduction.getInputs()[0]);
  Axes order = allAxes(shape.size());
  sortByStride(order, findMainAccess(dispatch.getYielded(), indicesOf(shape)), shape);
  return order;
}

std::optional<MatrixProduct> matchMatrixProduct(graph::DispatchOp dispatch) {
  linalg::GenericOp generic = graph::findOp(dispatch, graph::isContraction);
  DenseI64ArrayAttr channels = getChannelAxes(dispatch);
  if (!generic || dispatch.getRoutine() ||
      (channels &&
       (getAxesSummedTogether(generic) || graph::findOps(dispatch, graph::isReduction).size() > 1)))
    return std::nullopt;
  MatrixProduct product{generic, generic.getDpsInputOperand(0), generic.getDpsInputOperand(1)};
  Shape shape = getShape(generic.getResult(0));
  Indices loops = graph::getLoopIndices(generic, generic.getDpsInitOperand(0), indicesOf(shape));
  Indices inRows = graph::getOperandIndices(generic, product.rowOperand, loops);
  Indices inColumns = graph::getOperandIndices(generic, product.columnOperand, loops);
  for (auto [axis, index] : llvm::enumerate(indicesOf(shape))) {
    bool row = llvm::is_contained(inRows, index), column = llvm::is_contained(inColumns, index);
    (index == 0 || row == column ? product.batch
     : row                       ? product.rows
                                 : product.columns)
        .push_back(static_cast<int64_t>(axis));
  }

  // A weight makes the better column operand, because it can be packed for the lanes.
  bool weightInRows = getWeight(product.rowOperand->get()) && countMax(shape, product.rows) >= 8;
  if (weightInRows || countMax(shape, product.columns) < kMinColumns) {
    // A weight with one column for each channel marks a depthwise convolution.
    if (getWeight(product.columnOperand->get()) && countMax(shape, product.batch) > 1)
      return std::nullopt;
    std::swap(product.rowOperand, product.columnOperand);
    std::swap(product.rows, product.columns);
  }
  if (countMax(shape, product.columns) < kMinColumns ||
      (channels && channels.asArrayRef() != ArrayRef(product.columns)))
    return std::nullopt;

  Value rowValue = product.rowOperand->get();
  sortByStride(
      product.rows,
      findMainAccess(rowValue, graph::getOperandIndices(generic, product.rowOperand, loops)),
      shape);
  Shape extents = graph::getLoopExtents(generic);
  product.reduced = graph::getReductionLoops(generic);
  if (graph::isScaledByBlocks(generic))
    return product;
  sortByStride(product.reduced,
               findMainAccess(rowValue, graph::getOperandIndices(generic, product.rowOperand,
                                                                 indicesOf(extents))),
               extents);
  return product;
}

} // namespace modelc
