#include "dialects/Graph/Generics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace modelc::graph {

Shape getLoopExtents(linalg::GenericOp generic) {
  Shape extents(generic.getNumLoops());
  for (OpOperand &operand : generic->getOpOperands())
    for (auto [expr, extent] :
         llvm::zip(generic.getMatchingIndexingMap(&operand).getResults(), getShape(operand.get())))
      if (auto loop = dyn_cast<AffineDimExpr>(expr))
        extents[loop.getPosition()] = extent;
  return extents;
}

LogicalResult verifyExtents(linalg::GenericOp generic) {
  for (OpOperand &operand : generic->getOpOperands())
    if (!isa<RankedTensorType>(operand.get().getType()) ||
        !generic.getMatchingIndexingMap(&operand).isProjectedPermutation(true))
      return generic.emitOpError("must index tensors by its loops alone; use graph.view");
  Shape extents = getLoopExtents(generic);
  for (OpOperand &operand : generic->getOpOperands())
    for (auto [expr, extent] :
         llvm::zip(generic.getMatchingIndexingMap(&operand).getResults(), getShape(operand.get())))
      if (auto loop = dyn_cast<AffineDimExpr>(expr); loop && extents[loop.getPosition()] != extent)
        return generic.emitOpError("has operands that disagree on loop ")
               << loop.getPosition() << ": " << extent.str() << " and "
               << extents[loop.getPosition()].str();
  return success();
}

Indices getOperandIndices(linalg::GenericOp generic, OpOperand *operand, const Indices &loops) {
  Indices indices;
  for (AffineExpr expr : generic.getMatchingIndexingMap(operand).getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    indices.push_back(loop ? loops[loop.getPosition()] : Size(0));
  }
  return indices;
}

Indices getLoopIndices(linalg::GenericOp generic, OpOperand *operand, const Indices &indices) {
  Indices loops(generic.getNumLoops());
  AffineMap map = generic.getMatchingIndexingMap(operand);
  for (auto [expr, index] : llvm::zip(map.getResults(), indices))
    if (auto loop = dyn_cast<AffineDimExpr>(expr))
      loops[loop.getPosition()] = index;
  return loops;
}

Axes getReductionLoops(linalg::GenericOp generic) {
  SmallVector<unsigned> loops;
  generic.getReductionDims(loops);
  return {loops.begin(), loops.end()};
}

Size countReductionSteps(linalg::GenericOp generic) {
  return countElements(pick(getLoopExtents(generic), getReductionLoops(generic)));
}

bool isReduction(Operation *op) {
  auto generic = dyn_cast_or_null<linalg::GenericOp>(op);
  return generic && generic.getNumReductionLoops() > 0;
}

bool isElementwise(Operation *op) {
  auto generic = dyn_cast_or_null<linalg::GenericOp>(op);
  return generic && generic.getNumResults() == 1 && !isReduction(op) &&
         llvm::all_of(generic.getIndexingMapsArray(), [](AffineMap m) { return m.isIdentity(); });
}

template <typename AddOp, typename MulOp>
static bool addsProduct(Block *body) {
  auto sum = body->getTerminator()->getOperand(0).getDefiningOp<AddOp>();
  if (!sum || sum.getLhs() != body->getArgument(2))
    return false;
  auto product = sum.getRhs().template getDefiningOp<MulOp>();
  return product && product.getLhs() == body->getArgument(0) &&
         product.getRhs() == body->getArgument(1);
}

bool isScaledByBlocks(Operation *op) {
  return isReduction(op) && op->getNumOperands() == 5 && op->getNumResults() == 1 &&
         isa<DotOp>(cast<linalg::GenericOp>(op).getBody()->front());
}

bool isContraction(Operation *op) {
  if (isScaledByBlocks(op))
    return true;
  if (!isReduction(op) || op->getNumOperands() != 3 || op->getNumResults() != 1)
    return false;
  Block *body = cast<linalg::GenericOp>(op).getBody();
  // Tiles hold words, so a product of 64-bit numbers is a reduction like any other.
  if (body->getArgument(2).getType().getIntOrFloatBitWidth() > 32)
    return false;
  return body->getArgument(2).getType().isInteger(32)
             ? addsProduct<arith::AddIOp, arith::MulIOp>(body) ||
                   addsProduct<arith::AddIOp, DotOp>(body)
             : addsProduct<arith::AddFOp, arith::MulFOp>(body);
}

bool isRowReduction(Operation *op) {
  if (!isReduction(op) || op->getNumOperands() != 2)
    return false;
  auto generic = cast<linalg::GenericOp>(op);
  SmallVector<AffineMap> maps = generic.getIndexingMapsArray();
  if (!maps[0].isIdentity() || maps[1].getNumResults() != generic.getNumLoops())
    return false;
  for (auto [axis, expr] : llvm::enumerate(maps[1].getResults()))
    if (auto loop = dyn_cast<AffineDimExpr>(expr); loop && loop.getPosition() != axis)
      return false;
  // Threads combine their partial results with the same body, so it must be one plain operation.
  Block *body = generic.getBody();
  return body->getOperations().size() == 2 && body->front().getNumOperands() == 2 &&
         body->front().hasTrait<OpTrait::IsCommutative>() &&
         llvm::all_of(body->getArguments(), [](Value argument) { return argument.hasOneUse(); });
}

linalg::GenericOp findOp(DispatchOp dispatch, bool (*matches)(Operation *)) {
  for (linalg::GenericOp generic : dispatch.getBody()->getOps<linalg::GenericOp>())
    if (matches(generic))
      return generic;
  return {};
}

SmallVector<linalg::GenericOp, 2> findOps(DispatchOp dispatch, bool (*matches)(Operation *)) {
  return llvm::filter_to_vector<2>(dispatch.getBody()->getOps<linalg::GenericOp>(), matches);
}

SmallVector<Value> inlineBody(OpBuilder &builder, linalg::GenericOp generic, ValueRange arguments) {
  IRMapping clones;
  clones.map(generic.getBody()->getArguments(), arguments);
  for (Operation &op : generic.getBody()->without_terminator())
    builder.clone(op, clones);
  return llvm::map_to_vector(generic.getBody()->getTerminator()->getOperands(),
                             [&](Value value) { return clones.lookup(value); });
}

Value createElementwise(OpBuilder &builder, Location location, const Shape &shape, Type element,
                        ValueRange inputs, ScalarBody body) {
  Value empty = EmptyOp::create(builder, location, getTensorType(shape, element));
  SmallVector<AffineMap> maps(inputs.size() + 1, builder.getMultiDimIdentityMap(shape.size()));
  SmallVector<utils::IteratorType> iterators(shape.size(), utils::IteratorType::parallel);
  auto fill = [&](OpBuilder &nested, Location, ValueRange arguments) {
    linalg::YieldOp::create(nested, location, body(nested, arguments.drop_back()));
  };
  return linalg::GenericOp::create(builder, location, empty.getType(), inputs, empty, maps,
                                   iterators, fill)
      .getResult(0);
}

Value createRowReduction(OpBuilder &builder, Location location, Value input, TypedAttr start,
                         ScalarBody combine) {
  Shape rows = getShape(input);
  rows.back() = 1;
  AffineMap all = builder.getMultiDimIdentityMap(rows.size());
  SmallVector<AffineExpr> kept(all.getResults());
  kept.back() = builder.getAffineConstantExpr(0);
  SmallVector<utils::IteratorType> loops(rows.size(), utils::IteratorType::parallel);
  loops.back() = utils::IteratorType::reduction;
  Value first = SplatOp::create(builder, location, getTensorType(rows, start.getType()), start);
  return linalg::GenericOp::create(
             builder, location, first.getType(), input, first,
             ArrayRef{all, AffineMap::get(rows.size(), 0, kept, builder.getContext())}, loops,
             [&](OpBuilder &nested, Location, ValueRange x) {
               linalg::YieldOp::create(nested, location, combine(nested, x));
             })
      .getResult(0);
}

int getNesting(const Indices &indices) {
  int nesting = 0;
  for (const Size &index : indices)
    for (const Term &term : index.getTerms())
      for (const AtomRef &atom : term.factors)
        if (atom->hasIndex && !atom->isLeaf())
          nesting = std::max(nesting, 1 + getNesting({atom->lhs, atom->rhs}));
  return nesting;
}

} // namespace modelc::graph
