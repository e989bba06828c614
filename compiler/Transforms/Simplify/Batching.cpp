#include "compiler/Transforms/Simplify/Batching.h"

#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {
namespace {

Type getBatchedType(Value value, const Size &count) {
  return getTensorType(withLeading(count, getShape(value)), getElementType(value));
}

Value createIndices(OpBuilder &builder, Location location, const Shape &shape,
                    const Size &formula) {
  return graph::IndexOp::create(builder, location, getTensorType(shape, builder.getI32Type()),
                                base::IndexMapAttr::get(builder.getContext(), shape, {formula}));
}

/// A view of indices stays a formula, so that a gather can see through it.
Value createView(OpBuilder &builder, Location location, Value source, const Shape &shape,
                 const Indices &indices, TypedAttr pad = {}) {
  if (auto formula = source.getDefiningOp<graph::IndexOp>(); formula && !pad)
    return createIndices(builder, location, shape, formula.getMap().apply(indices)[0]);
  return builder.createOrFold<graph::ViewOp>(location, source, shape, indices, pad);
}

SmallVector<Value> batchGeneric(OpBuilder &builder, linalg::GenericOp generic, const Size &count,
                                ArrayRef<BatchOperand> operands) {
  SmallVector<Value> values;
  SmallVector<AffineMap> maps;
  for (auto [use, operand] : llvm::zip(generic->getOpOperands(), operands)) {
    // A product shares a factor by leaving the new loop out of its map.
    bool staysShared =
        !operand.isBatched && graph::isContraction(generic) && generic.isDpsInput(&use);
    AffineMap map = generic.getMatchingIndexingMap(&use).shiftDims(1);
    maps.push_back(staysShared ? map : map.insertResult(builder.getAffineDimExpr(0), 0));
    values.push_back(staysShared ? operand.value : spreadOverBatch(builder, operand, count));
  }
  SmallVector<utils::IteratorType> iterators = {utils::IteratorType::parallel};
  llvm::append_range(iterators, generic.getIteratorTypesArray());
  ValueRange outputs = ValueRange(values).drop_front(generic.getNumDpsInputs());
  auto batch = linalg::GenericOp::create(builder, generic.getLoc(), outputs.getTypes(),
                                         ValueRange(values).drop_back(outputs.size()), outputs,
                                         maps, iterators);
  builder.cloneRegionBefore(generic.getRegion(), batch.getRegion(), batch.getRegion().end());
  return batch.getResults();
}

Value batchGather(OpBuilder &builder, graph::GatherOp gather, const Size &count,
                  ArrayRef<BatchOperand> operands) {
  Shape domain = withLeading(count, gather.getMap().getDomain());
  Shape shape = withLeading(count, getShape(gather.getType()));
  Indices source = gather.getMap().apply(getInnerIndices(domain)), known = indicesOf(shape);
  if (operands[0].isBatched)
    source.insert(source.begin(), known[0]);
  SmallVector<Value> positions;
  for (auto [operand, extent] :
       llvm::zip(operands.drop_front(), llvm::drop_begin(domain, shape.size()))) {
    positions.push_back(spreadOverBatch(builder, operand, count));
    if (auto formula = positions.back().getDefiningOp<graph::IndexOp>())
      if (const Size &position = formula.getMap().getResults()[0];
          isNonNegative(position) && isNonNegative(extent - 1 - position))
        known.push_back(position);
  }
  if (known.size() == domain.size()) {
    for (Size &index : source)
      index = index.substituteIndices(known);
    return createView(builder, gather.getLoc(), operands[0].value, shape, source);
  }
  return graph::GatherOp::create(
      builder, gather.getLoc(), getBatchedType(gather, count), operands[0].value, positions,
      base::IndexMapAttr::get(builder.getContext(), domain, source), gather.getChecked());
}

} // namespace

Shape withLeading(const Size &first, Shape rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

Indices getInnerIndices(const Shape &batched) {
  Indices all = indicesOf(batched);
  return {all.begin() + 1, all.end()};
}

Value spreadOverBatch(OpBuilder &builder, const BatchOperand &operand, const Size &count) {
  if (operand.isBatched)
    return operand.value;
  Location location = operand.value.getLoc();
  Type type = getBatchedType(operand.value, count);
  if (auto splat = operand.value.getDefiningOp<graph::SplatOp>())
    return graph::SplatOp::create(builder, location, type, splat.getValue());
  if (operand.value.getDefiningOp<graph::EmptyOp>())
    return graph::EmptyOp::create(builder, location, type);
  return createView(builder, location, operand.value, getShape(type),
                    getInnerIndices(getShape(type)));
}

bool canBatch(Operation *op, function_ref<bool(Value)> varies) {
  if (auto product = dyn_cast<graph::SparseProductOp>(op))
    return !varies(product.getTable());
  return isa<linalg::GenericOp, graph::ViewInterface, graph::ConcatOp, graph::GatherOp,
             graph::CompactOp>(op);
}

SmallVector<Value> createBatch(OpBuilder &builder, Operation *op, const Size &count,
                               ArrayRef<BatchOperand> operands) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return batchGeneric(builder, generic, count, operands);
  if (auto gather = dyn_cast<graph::GatherOp>(op))
    return {batchGather(builder, gather, count, operands)};
  Shape shape = getShape(getBatchedType(op->getResult(0), count));
  auto values = llvm::map_to_vector(operands, [&](const BatchOperand &operand) {
    bool isTable = isa<graph::SparseProductOp>(op) && &operand == &operands.back();
    return isTable ? operand.value : spreadOverBatch(builder, operand, count);
  });
  if (auto view = dyn_cast<graph::ViewOp>(op))
    return {createView(builder, op->getLoc(), values[0], shape,
                       withLeading(indicesOf(shape)[0], view.mapIndices(getInnerIndices(shape))),
                       view.getPadAttr())};
  if (isa<graph::ReshapeOp>(op))
    return {builder.createOrFold<graph::ReshapeOp>(op->getLoc(), values[0], shape)};
  Operation *batch = builder.clone(*op);
  batch->setOperands(values);
  for (Value result : batch->getResults())
    result.setType(getBatchedType(result, count));
  if (auto concat = dyn_cast<graph::ConcatOp>(batch))
    concat.setAxis(concat.getAxis() + 1);
  return batch->getResults();
}

} // namespace modelc
