#include "dialects/Graph/Graph.h"

#include "dialects/Graph/Generics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "dialects/Graph/GraphAttrInterfaces.cpp.inc"
#include "dialects/Graph/GraphDialect.cpp.inc"
#include "dialects/Graph/GraphEnums.cpp.inc"
#include "dialects/Graph/GraphInterfaces.cpp.inc"

namespace modelc::graph {
static ParseResult parseTiling(AsmParser &parser, TilingAttr &tiling);
static void printTiling(AsmPrinter &printer, TilingAttr tiling);
static void printTiling(AsmPrinter &printer, Operation *, TilingAttr tiling) {
  printTiling(printer, tiling);
}
} // namespace modelc::graph

#define GET_ATTRDEF_CLASSES
#include "dialects/Graph/GraphAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/Graph/GraphOps.cpp.inc"

namespace modelc::graph {
namespace {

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

} // namespace

static ParseResult parseTiling(AsmParser &parser, TilingAttr &tiling) {
  if (parser.parseLess())
    return failure();
  StringRef generator;
  Attribute parsed;
  OptionalParseResult result = generatedAttributeParser(parser, &generator, Type(), parsed);
  if (result.has_value() && failed(*result))
    return failure();
  if (!(tiling = dyn_cast_or_null<TilingAttr>(parsed)))
    return parser.emitError(parser.getCurrentLocation()) << "unknown generator " << generator;
  return parser.parseGreater();
}

static void printTiling(AsmPrinter &printer, TilingAttr tiling) {
  printer << "<";
  (void)generatedAttributePrinter(tiling, printer);
  printer << ">";
}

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
  auto routine = dyn_cast_or_null<RoutineInterface>(op);
  return isa_and_present<ScatterOp>(op) || (routine && routine.countWorkgroups(1));
}

SmallVector<Location> findChecks(DispatchOp dispatch) {
  SmallVector<Location> checks;
  dispatch.walk([&](Operation *op) {
    auto gather = dyn_cast<GatherOp>(op);
    auto routine = dyn_cast<RoutineInterface>(op);
    if ((gather && gather.getChecked()) || (routine && routine.canFail()))
      checks.push_back(op->getLoc());
  });
  return checks;
}

Value getYielded(Block &block) { return block.getTerminator()->getOperand(0); }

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

LogicalResult FusedLoopOp::verifyRegions() {
  if ((getResident() || getChunk()) && !getShared())
    return emitOpError("needs one workgroup to keep tensors resident, or to run in chunks");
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
  if (!yield || yield.getValues().getTypes() != (*this)->getResultTypes())
    return emitOpError("must yield its result's type");
  return success();
}

} // namespace modelc::graph
