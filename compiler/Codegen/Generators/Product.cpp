#include "compiler/Codegen/Generators/Product.h"

#include "compiler/Analysis/AccessPatterns.h"
#include "compiler/Arithmetic/MathFormulas.h"

using namespace mlir;

namespace modelc {

Product::Product(KernelBuilder &kernel, graph::DispatchOp dispatch)
    : kernel(kernel), dispatch(dispatch), generic(graph::findOp(dispatch, graph::isContraction)),
      rowOperand(generic.getDpsInputOperand(0)), columnOperand(generic.getDpsInputOperand(1)),
      reduced(dispatch.getAxesAttr().getReduced()),
      depth(pick(graph::getLoopExtents(generic), reduced)), reader(kernel),
      grid(kernel, dispatch.getAxesAttr()) {
  AffineExpr columnLoop = generic.getMatchingIndexingMap(generic.getDpsInitOperand(0))
                              .getResult(dispatch.getAxesAttr().getColumns().asArrayRef().back());
  if (!generic.getMatchingIndexingMap(columnOperand).getResultPosition(columnLoop))
    std::swap(rowOperand, columnOperand);
  isPadded = !isMultipleOf(grid.getWidth(), kernel.tiling.getVector()) && hasPaddedColumns();
  for (size_t row = 0; row < grid.countRows(); ++row)
    for (size_t column = 0; column < grid.countColumns(); ++column)
      elements.push_back(grid.getIndices(row, column));
  for (size_t column = 0; column < grid.countColumns(); ++column)
    columnHeads.push_back(locateColumn(grid.getColumn(column)));
}

bool Product::isRowOperandAlongSum() const {
  return isContiguousAlong(generic, rowOperand, reduced.back()).value_or(true);
}

bool Product::isColumnOperandAlongSum() const {
  return isContiguousAlong(generic, columnOperand, reduced.back()).value_or(false);
}

/// Whether a vector that hangs over the last column is still inside memory, as in a packed weight.
/// It can then be loaded whole.
bool Product::hasPaddedColumns() const {
  // These indices are never emitted, so any ids that the kernel does not use will do.
  int64_t vector = kernel.tiling.getVector();
  Size column = Size::index(INT32_MAX, ceilDiv(grid.getWidth(), vector) * vector);
  Size step = Size::index(INT32_MAX - 1, getDepth());
  Indices indices =
      getOperandIndices(columnOperand, grid.locate(0, column), delinearize(step, depth));
  Value tensor = columnOperand->get();
  while (auto view = tensor.getDefiningOp<graph::ViewInterface>()) {
    if (view.getPadValue())
      return false;
    indices = view.mapIndices(indices);
    tensor = view.getSource();
  }
  Size offset = linearize(indices, getShape(tensor));
  return isa<BlockArgument>(tensor) && isNonNegative(offset) &&
         isNonNegative(countElements(getShape(tensor)) - 1 - offset);
}

Indices Product::locateColumn(const Slot &column) const {
  return grid.locate(0, isPadded ? column.unclamped.value_or(column.index) : column.index);
}

Indices Product::getOperandIndices(OpOperand *operand, const Indices &element,
                                   const Indices &steps) const {
  Indices loops = graph::getLoopIndices(generic, generic.getDpsInitOperand(0), element);
  place(loops, reduced, steps);
  return graph::getOperandIndices(generic, operand, loops);
}

Value Product::read(OpOperand *operand, const Indices &element, const Indices &steps,
                    const Condition &mask) {
  Value value = reader.read(operand->get(), getOperandIndices(operand, element, steps), mask);
  if (generic->hasAttr(graph::kRoundedOperandsAttribute))
    value = formulas::roundToHalf({kernel.ops, value});
  Value holds = kernel.emitCondition(mask);
  if (!holds || value.getDefiningOp<kernel::LoadOp>())
    return value;
  ScalarValue factor(kernel.ops, value);
  return select({kernel.ops, holds}, factor, factor.constant(0));
}

Value Product::readRow(const Size &row, const Size &step, const Condition &mask) {
  return read(rowOperand, grid.locate(row, 0), delinearize(step, depth), mask);
}

Value Product::readColumn(const Slot &column, const Size &step, const Condition &mask) {
  return read(columnOperand, locateColumn(column), delinearize(step, depth), mask);
}

Values Product::readStarts() {
  return llvm::map_to_vector(elements, [&](const Indices &element) {
    return reader.read(generic.getOutputs()[0], element);
  });
}

Values Product::createZeros() {
  TypedAttr zero = kernel.ops.getZeroAttr(getElementType(generic.getResult(0)));
  return Values(elements.size(), arith::ConstantOp::create(kernel.ops, kernel.location, zero));
}

Values Product::addOuterProduct(const Values &rows, const Values &columns, const Values &sums) {
  if (sums[0].getType().isF32())
    return kernel::ContractOp::create(kernel.ops, kernel.location, ValueRange(sums).getTypes(),
                                      rows, columns, sums)
        .getResults();
  Values next;
  for (Value row : rows)
    for (Value column : columns)
      next.push_back(graph::inlineBody(kernel.ops, generic, {row, column, sums[next.size()]})[0]);
  return next;
}

Values Product::addStep(const Size &step, const Values &sums, const Condition &mask) {
  Indices steps = delinearize(step, depth);
  Values rows, columns;
  for (const Indices &head : columnHeads)
    columns.push_back(read(columnOperand, head, steps, mask));
  for (size_t row = 0; row < grid.countRows(); ++row)
    rows.push_back(read(rowOperand, elements[row * grid.countColumns()], steps, mask));
  return addOuterProduct(rows, columns, sums);
}

Values Product::add(const Values &lhs, const Values &rhs) {
  Values sums;
  for (auto [left, right] : llvm::zip(lhs, rhs))
    sums.push_back(ScalarValue(kernel.ops, left) + ScalarValue(kernel.ops, right));
  return sums;
}

void Product::store(const Values &sums) {
  // Elements past the edge may be clamped to the very indices of the last one inside, but have
  // summed the padding of packed weights. So the earliest must be defined last.
  for (size_t number = sums.size(); number-- > 0;)
    reader.define(generic.getResult(0), elements[number], sums[number]);
  grid.storeTile(reader, dispatch);
}

} // namespace modelc
