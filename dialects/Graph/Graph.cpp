#include "dialects/Graph/Graph.h"

#include "dialects/Graph/Generics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "dialects/Graph/GraphDialect.cpp.inc"
#include "dialects/Graph/GraphEnums.cpp.inc"
#include "dialects/Graph/GraphInterfaces.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/Graph/GraphAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/Graph/GraphOps.cpp.inc"

namespace modelc::graph {
namespace {

bool isPermutation(ArrayRef<int64_t> axes, size_t rank) {
  return axes.size() == rank && std::ranges::is_permutation(axes, allAxes(rank));
}

LogicalResult verifySameElements(Operation *op, Value input) {
  if (getElementType(input) != getElementType(op->getResult(0)))
    return op->emitOpError("must keep the element type");
  return success();
}

LogicalResult verifyContinues(Operation *op, Region &region) {
  auto end = dyn_cast<ContinueOp>(region.front().back());
  if (!end || end.getValues().getTypes() != op->getResultTypes())
    return op->emitOpError("must continue with its results' types");
  return success();
}

LogicalResult verifyTiling(DispatchOp dispatch, TilingAttr tiling) {
  base::TargetAttr target = getTarget(dispatch);
  if (!dispatch.getAxes())
    return dispatch.emitOpError("has a tiling but no axes");
  if (tiling.getWorkgroup() > target.getWorkgroupSize())
    return dispatch.emitOpError("has a workgroup above the target's limit of ")
           << target.getWorkgroupSize();
  if (tiling.getSimd() && tiling.getLanes() != target.getSubgroupSize())
    return dispatch.emitOpError("has SIMD lanes that are not the target's subgroup");
  AxesAttr axes = dispatch.getAxesAttr();
  Axes all;
  for (DenseI64ArrayAttr list : {axes.getBatch(), axes.getRows(), axes.getColumns()})
    llvm::append_range(all, list.asArrayRef());
  if (tiling.getGenerator() == Generator::Row)
    llvm::append_range(all, axes.getReduced().asArrayRef());
  Shape shape = dispatch.getDomain();
  if (!isPermutation(all, shape.size()))
    return dispatch.emitOpError("must list each axis once");
  DenseI64ArrayAttr along = tiling.getSplitRows() ? axes.getReduced() : axes.getColumns();
  if (tiling.getGenerator() == Generator::Row && tiling.getSplitRows())
    shape = getLoopExtents(findOp(dispatch, isRowReduction));
  // A contraction guards each element of a vector that hangs over the edge.
  if (tiling.getVector() > 1 && tiling.getGenerator() != Generator::Contraction &&
      !isMultipleOf(countElements(pick(shape, along.asArrayRef())), tiling.getVector()))
    return dispatch.emitOpError("has vectors that do not divide its columns");
  return success();
}

} // namespace

void GraphDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/Graph/GraphAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/Graph/GraphOps.cpp.inc"
      >();
}

Value createTranspose(OpBuilder &builder, Location location, Value source,
                      const Axes &permutation) {
  Shape shape = pick(getShape(source), permutation);
  return builder.createOrFold<ViewOp>(location, source, shape,
                                      pick(indicesOf(shape), invertPermutation(permutation)));
}

void replaceInput(OpOperand &input, Value replacement,
                  function_ref<Value(OpBuilder &, Value)> restore) {
  Block *body = cast<DispatchOp>(input.getOwner()).getBody();
  BlockArgument argument = body->getArgument(input.getOperandNumber());
  auto uses = llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
  input.set(replacement);
  argument.setType(replacement.getType());
  auto builder = OpBuilder::atBlockBegin(body);
  Value restored = restore(builder, argument);
  for (OpOperand *use : uses)
    use->set(restored);
}

static void appendOps(Block &block, SmallVector<Operation *> &ops) {
  for (Operation &op : block) {
    ops.push_back(&op);
    if (isa<IfOp, LoopOp>(op))
      for (Region &region : op.getRegions())
        appendOps(region.front(), ops);
  }
}

SmallVector<Operation *> getOpsInOrder(Operation *function) {
  SmallVector<Operation *> ops;
  appendOps(function->getRegion(0).front(), ops);
  return ops;
}

bool storesItself(Operation *op) {
  return isa_and_present<ScatterOp, SuppressOp, CompactOp, FusedLoopOp>(op);
}

bool isRoutine(Operation &op) {
  return isa<AttentionOp, SuppressOp, SparseProductOp, CompactOp, FusedLoopOp>(op);
}

SmallVector<Location> findChecks(DispatchOp dispatch) {
  SmallVector<Location> checks;
  dispatch.walk([&](Operation *op) {
    auto gather = dyn_cast<GatherOp>(op);
    if ((gather && gather.getChecked()) || isa<SuppressOp, SparseProductOp>(op))
      checks.push_back(op->getLoc());
  });
  return checks;
}

Value getYielded(Block &block) { return block.getTerminator()->getOperand(0); }

LogicalResult TilingAttr::verify(function_ref<InFlightDiagnostic()> emitError, Generator,
                                 int64_t workgroup, int64_t lanes, int64_t rows, int64_t columns,
                                 int64_t vector, int64_t unroll, int64_t band, bool splitRows,
                                 bool simd, int64_t slices, int64_t stage, int64_t buffers,
                                 int64_t matrix) {
  if (std::min({workgroup, lanes, rows, columns, vector, unroll, band, slices, buffers}) < 1 ||
      std::min(stage, matrix) < 0)
    return emitError() << "every count must be positive";
  if (!llvm::isPowerOf2_64(lanes) || workgroup % lanes != 0)
    return emitError() << "lanes must be a power of two that divides the workgroup";
  if (simd && (workgroup != lanes || vector != 1))
    return emitError() << "a SIMD workgroup holds one tile, with vectors of one element";
  if (!llvm::isPowerOf2_64(slices) || workgroup % (lanes * slices) != 0 ||
      (splitRows && slices > 1))
    return emitError() << "slices must be a power of two of whole groups of lanes";
  if (stage != 0 && (stage % 4 != 0 || vector != 4 || buffers > 2 || slices > 1 || splitRows))
    return emitError() << "a stage holds vectors of four in one or two buffers, and is not split";
  if (stage == 0 && (buffers != 1 || matrix != 0))
    return emitError() << "buffers and matrices need a stage";
  return success();
}

int64_t TilingAttr::getWidth() const {
  bool sharesReduction = getSplitRows() && getGenerator() == Generator::Contraction;
  return (sharesReduction ? 1 : getLanes()) * getColumns() * getVector();
}

LogicalResult SplatOp::verify() {
  if (getValue().getType() != getType().getElementType())
    return emitOpError("needs a value of the element type");
  return success();
}

LogicalResult IndexOp::verify() {
  if (getMap().getDomain() != getShape(getType()) || getMap().getResults().size() != 1)
    return emitOpError("needs a map from the result's shape to one value");
  return success();
}

void ViewOp::build(OpBuilder &builder, OperationState &state, Value input, const Shape &shape,
                   const Indices &indices, TypedAttr pad) {
  Shape source = getShape(input);
  bool staysInside = true;
  for (auto [index, extent] : llvm::zip(indices, source))
    staysInside = staysInside && pad && isNonNegative(index) && isNonNegative(extent - 1 - index);
  build(builder, state, getTensorType(shape, getElementType(input)), input,
        base::IndexMapAttr::get(builder.getContext(), shape, indices),
        staysInside ? TypedAttr() : pad);
}

Value ViewOp::getSource() { return getInput(); }
Indices ViewOp::mapIndices(const Indices &indices) { return getMap().apply(indices); }
TypedAttr ViewOp::getPadValue() { return getPadAttr(); }

std::optional<Axes> ViewOp::getPermutation() {
  Shape source = getShape(getInput());
  const Shape &shape = getMap().getDomain();
  if (getPad() || source.size() != shape.size())
    return std::nullopt;
  Indices own = indicesOf(shape);
  Axes permutation;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    for (int64_t from : allAxes(source.size()))
      if (source[from] == shape[axis] && getMap().getResults()[from] == own[axis] &&
          !llvm::is_contained(permutation, from)) {
        permutation.push_back(from);
        break;
      }
  return permutation.size() == shape.size() ? std::optional(permutation) : std::nullopt;
}

LogicalResult ViewOp::verify() {
  if (getMap().getDomain() != getShape(getType()))
    return emitOpError("needs a map whose domain is the result's shape");
  if (getMap().getResults().size() != getShape(getInput()).size())
    return emitOpError("needs one index for each axis of the source");
  if (getPad() && getPadAttr().getType() != getType().getElementType())
    return emitOpError("needs a pad value of the element type");
  return verifySameElements(*this, getInput());
}

OpFoldResult ViewOp::fold(FoldAdaptor) {
  if (getInput().getType() == getType() && getMap().getResults() == indicesOf(getMap().getDomain()))
    return getInput();
  // An outer pad is decided by the inner view's extents, which composing would lose.
  auto inner = getInput().getDefiningOp<ViewOp>();
  if (!inner || getPad())
    return {};
  int outerDepth = getNesting(getMap().getResults());
  int innerDepth = getNesting(inner.getMap().getResults());
  if (outerDepth > 0 && innerDepth > 0 && outerDepth + innerDepth > kMaxNesting / 2)
    return {};
  setMapAttr(base::IndexMapAttr::get(getContext(), getMap().getDomain(),
                                     inner.mapIndices(getMap().getResults())));
  setPadAttr(inner.getPadAttr());
  getInputMutable().assign(inner.getInput());
  OpFoldResult further = fold(FoldAdaptor({}, *this));
  return further ? further : OpFoldResult(getResult());
}

void ReshapeOp::build(OpBuilder &builder, OperationState &state, Value input, const Shape &shape) {
  build(builder, state, getTensorType(shape, getElementType(input)), input);
}

Value ReshapeOp::getSource() { return getInput(); }

Indices ReshapeOp::mapIndices(const Indices &indices) {
  // Axes that both shapes begin or end with pass through, even where no bound proves it.
  Shape from = getShape(getInput()), to = getShape(getType());
  size_t common = std::min(from.size(), to.size()), head = 0, tail = 0;
  while (head < common && from[head] == to[head])
    ++head;
  while (head + tail < common && from[from.size() - 1 - tail] == to[to.size() - 1 - tail])
    ++tail;
  auto middle = [&](const Shape &sizes) {
    return std::span(sizes).subspan(head, sizes.size() - head - tail);
  };
  Indices mapped(indices.begin(), indices.begin() + static_cast<ptrdiff_t>(head));
  llvm::append_range(mapped, delinearize(linearize(middle(indices), middle(to)), middle(from)));
  llvm::append_range(mapped, std::span(indices).last(tail));
  return mapped;
}

LogicalResult ReshapeOp::verify() {
  Size difference = countElements(getShape(getInput())) - countElements(getShape(getType()));
  // A symbolic difference is left to a graph.check.
  if (difference.isConstant() && difference != 0)
    return emitOpError("must keep the number of elements");
  return verifySameElements(*this, getInput());
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<ReshapeOp>();
  if (inner)
    getInputMutable().assign(inner.getInput());
  if (getInput().getType() == getType())
    return getInput();
  return inner ? OpFoldResult(getResult()) : OpFoldResult();
}

LogicalResult ConcatOp::verify() {
  Shape shape = getShape(getType());
  if (getAxis() >= shape.size() || getInputs().empty())
    return emitOpError("needs inputs, and an axis within their rank");
  Size total;
  for (Value input : getInputs()) {
    Shape part = getShape(input);
    if (part.size() != shape.size())
      return emitOpError("needs inputs of the result's rank");
    total = total + std::exchange(part[getAxis()], shape[getAxis()]);
    if (part != shape)
      return emitOpError("needs inputs that agree on the other axes");
    if (failed(verifySameElements(*this, input)))
      return failure();
  }
  if (total != shape[getAxis()])
    return emitOpError("needs inputs that add up to the result along the axis");
  return success();
}

LogicalResult GatherOp::verify() {
  Shape shape = getShape(getType());
  const Shape &domain = getMap().getDomain();
  if (domain.size() != shape.size() + getPositions().size() ||
      !std::equal(shape.begin(), shape.end(), domain.begin()))
    return emitOpError("needs a map over the result's shape, then one extent for each position");
  if (getMap().getResults().size() != getShape(getInput()).size())
    return emitOpError("needs one index for each axis of the source");
  for (Value positions : getPositions())
    if (getShape(positions) != shape)
      return emitOpError("needs positions of the result's shape");
  return verifySameElements(*this, getInput());
}

LogicalResult ScatterOp::verify() {
  if (getShape(getValues()) != getShape(getOffsets()) || getType().getRank() != 1)
    return emitOpError("needs an offset for each value, and a vector as its result");
  if (getInto() && getInto().getType() != getType())
    return emitOpError("must keep the type of what it writes into");
  if (getLargest() && (getInto() || !getType().getElementType().isInteger(32)))
    return emitOpError("keeps the largest only of i32 values, and in a new vector");
  return verifySameElements(*this, getValues());
}

LogicalResult AttentionOp::verify() {
  Shape logits = getShape(getLogits()), values = getShape(getValues()), result = logits;
  if (logits.size() < 2 || values.size() != logits.size())
    return emitOpError("needs logits and values of one rank, at least 2");
  result.back() = values.back();
  Shape expected = result;
  expected[expected.size() - 2] = logits.back();
  if (values != expected || getShape(getType()) != result)
    return emitOpError("needs the shapes of a batch of matrix products");
  return success();
}

LogicalResult SuppressOp::verify() {
  Shape keys = getShape(getKeys());
  if (getShape(getEdges()) != Shape{keys[0], keys[1], 4} || getShape(getType())[0] != keys[0])
    return emitOpError("needs four edges for each key, and a row of the result for each list");
  return success();
}

LogicalResult SparseProductOp::verify() {
  Shape rows = getShape(getStarts()), entries = getShape(getIndices()), result = rows;
  result.push_back(getShape(getTable())[1]);
  if (rows.empty() || rows.size() != entries.size() || getShape(getCounts()) != rows ||
      getShape(getValues()) != entries ||
      !std::equal(rows.begin(), rows.end() - 1, entries.begin()))
    return emitOpError("needs a count for each start and a value for each index, in one batch");
  if (getShape(getType()) != result)
    return emitOpError("needs a result with the table's columns for each row");
  return success();
}

LogicalResult CompactOp::verify() {
  Shape shape = getShape(getInput());
  if (!shape.empty())
    shape.back() = shape.back() * 2 + 1;
  if (shape.empty() || getShape(getType()) != shape)
    return emitOpError("needs room for the positions, the values and the count of each row");
  return success();
}

Shape FusedLoopOp::getOffsets(Block &body) {
  Shape offsets = {0};
  for (Value value : body.getTerminator()->getOperands())
    offsets.push_back(offsets.back() + countElements(getShape(value)));
  return offsets;
}

Size FusedLoopOp::countCells(Block &body) {
  Size cells = 1;
  for (DispatchOp dispatch : body.getOps<DispatchOp>())
    cells = max(cells, countElements(dispatch.getDomain()));
  return cells;
}

LogicalResult ReadOp::verify() {
  const Atom *atom = getSymbol().getValue().asAtom();
  if (!atom || atom->kind != Atom::Kind::Symbol)
    return emitOpError("must read into a symbol");
  return success();
}

LogicalResult IfOp::verifyRegions() {
  return success(succeeded(verifyContinues(*this, getThenRegion())) &&
                 succeeded(verifyContinues(*this, getElseRegion())));
}

LogicalResult LoopOp::verifyRegions() {
  if (getBody()->getArgumentTypes() != getInitial().getTypes() ||
      getNumResults() < getInitial().size() ||
      getResults().take_front(getInitial().size()).getTypes() != getInitial().getTypes())
    return emitOpError("must carry tensors of the same types throughout");
  return verifyContinues(*this, getTrip());
}

LogicalResult DequantizeOp::verify() {
  if (getBits() != 2 && getBits() != 4 && getBits() != 8)
    return emitOpError("needs codes of 2, 4 or 8 bits");
  if (llvm::any_of(getOperands(), [&](Value v) { return getShape(v) != getShape(getType()); }))
    return emitOpError("needs operands of the result's shape");
  bool isReal = getScale() != nullptr;
  if (getType().getElementType().isF32() != isReal ||
      (!isReal && getElementType(getZero()).isF32()))
    return emitOpError("works on f32 with a scale, and else on i32");
  return success();
}

LogicalResult ConstantOp::verifyRegions() {
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  if (!yield || yield.getValue().getType() != getType())
    return emitOpError("must yield its result's type");
  return success();
}

Value DispatchOp::getYielded() { return graph::getYielded(*getBody()); }

Shape DispatchOp::getDomain() {
  auto scatter = getYielded().getDefiningOp<ScatterOp>();
  return getShape(scatter ? scatter.getValues() : getYielded());
}

Axes DispatchOp::getStoredOrder() {
  return getLayout() ? getLayout()->vec() : allAxes(getType().getRank());
}

LogicalResult DispatchOp::verifyRegions() {
  if (getBody()->getArgumentTypes() != getInputs().getTypes())
    return emitOpError("needs one block argument for each input, of the same type");
  if (!isa<YieldOp>(getBody()->back()))
    return emitOpError("must end in graph.yield");
  Shape shape = getShape(getYielded());
  if (!isPermutation(getStoredOrder(), shape.size()))
    return emitOpError("needs a layout that lists each axis once");
  if (getType() != getTensorType(pick(shape, getStoredOrder()), getElementType(getYielded())))
    return emitOpError("must return the yielded tensor in the order of its layout");
  for (linalg::GenericOp generic : getBody()->getOps<linalg::GenericOp>())
    if (failed(verifyExtents(generic)))
      return failure();
  return getTiling() ? verifyTiling(*this, getTilingAttr()) : success();
}

} // namespace modelc::graph
