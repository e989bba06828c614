// Beyond shapes and types, these prove that each thread holds the elements that it needs.
#include "dialects/Graph/Graph.h"
#include "dialects/Tile/Registers.h"

using namespace mlir;

namespace modelc::tile {
namespace {

TileType getTile(Value value) { return cast<TileType>(value.getType()); }

template <typename Layout>
bool isIn(Value tile) {
  return isa<Layout>(getTile(tile).getLayout());
}

LogicalResult verifyMap(Operation *op, base::IndexMapAttr map, size_t indices, size_t results) {
  if (map.getDomain().size() != indices || map.getResults().size() != results)
    return op->emitOpError("needs a map from ")
           << indices << " indices to " << results << " values";
  return success();
}

LogicalResult verifyBroadcast(Operation *op, ValueRange inputs, TileType result) {
  Registers wanted(result);
  for (Value input : inputs) {
    TileType type = getTile(input);
    if ((type.getRows() != 1 && type.getRows() != result.getRows()) ||
        (type.getColumns() != 1 && type.getColumns() != result.getColumns()))
      return op->emitOpError("cannot broadcast ") << type << " to its result";
    Registers held(type);
    for (size_t number = 0; number < wanted.size(); ++number)
      if (!held.find(wanted[number]))
        return op->emitOpError("needs elements that other threads hold");
  }
  return success();
}

LogicalResult verifyFormula(Operation *op, TypeRange arguments, Type result) {
  Block &body = op->getRegion(0).front();
  auto yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
  if (body.getArgumentTypes() != arguments || !yield ||
      yield.getValues().getTypes() != TypeRange(result))
    return op->emitOpError("needs a body from its inputs' elements to its result's");
  return success();
}

/// Whether lowering it takes the whole workgroup.
bool movesData(Operation *op) {
  auto reduce = dyn_cast<ReduceOp>(op);
  return isa<ConvertOp, CombineOp>(op) ||
         (reduce && planReduction(reduce).value_or(Reduction()).threads.count > 1);
}

/// Whether the teams of one workgroup may disagree on the index.
bool differsByTeam(Value index) {
  Operation *op = index.getDefiningOp();
  if (auto formula = dyn_cast_or_null<IndexOp>(op))
    return llvm::any_of(formula.getIndices(), differsByTeam);
  if (isa_and_present<IdOp>(op))
    return op->getParentOfType<FuncOp>().countTilesInWorkgroup() > 1;
  return isa_and_present<PartOp>(op);
}

} // namespace

LogicalResult FuncOp::verify() {
  if (getTeam() == 0 || getParts() == 0 || getWorkgroup() % (getTeam() * getParts()) != 0)
    return emitOpError("needs a workgroup of whole teams and parts");
  if (getStorage().size() <= getBody()->getNumArguments() ||
      (getWindows() && getWindows()->getSizes().size() != 2 * getStorage().size()))
    return emitOpError("needs a storage type, and any window, for each input and each result");
  if (getSimd() && static_cast<int64_t>(getWorkgroup()) != getTarget(*this).getSimdWidth())
    return emitOpError("is SIMD, but its workgroup is not the target's subgroup");
  auto team = static_cast<int64_t>(getTeam());
  auto suits = [&](Type type) {
    auto tile = dyn_cast<TileType>(type);
    if (!tile)
      return true;
    if (auto threads = dyn_cast<ThreadsAttr>(tile.getLayout()))
      return countThreads(threads) == team;
    auto matrix = dyn_cast<MatrixAttr>(tile.getLayout());
    return !matrix || (getTeam() == getWorkgroup() &&
                       matrix.getRows() * matrix.getColumns() * matrix.getDot().getLanes() == team);
  };
  return failure(walk([&](Operation *op) -> WalkResult {
                   if (llvm::all_of(op->getResultTypes(), suits))
                     return success();
                   return op->emitOpError("has a layout that is not for its function's team");
                 }).wasInterrupted());
}

LogicalResult IndexOp::verify() { return verifyMap(*this, getMap(), getIndices().size(), 2); }

LogicalResult ExtractOp::verify() {
  TileType type = getSource().getType();
  if (type.getRows() * type.getColumns() != 1 || !type.getElement().isInteger(32))
    return emitOpError("needs a tile of one i32");
  return success();
}

LogicalResult ReadOp::verify() {
  size_t rank = getTensor().getType().getRank();
  if (rank < 2 || getType().getElement() != getLoadedType(getElementType(getTensor())))
    return emitOpError("needs matrices of its result's elements");
  if (getKnown().size() != getGiven().size())
    return emitOpError("needs a tile for each known tensor");
  return success(succeeded(verifyMap(*this, getOrigin(), getIndices().size(), rank)) &&
                 succeeded(verifyBroadcast(*this, getGiven(), getType())));
}

LogicalResult WriteOp::verify() {
  size_t rank = getPlace().getDomain().size();
  if (rank < 2 || !llvm::is_contained({1U, 3U}, getPlace().getResults().size()))
    return emitOpError("needs a map from matrices to offsets or to texels");
  auto function = (*this)->getParentOfType<FuncOp>();
  if (!function ||
      getNumber() + function.getBody()->getNumArguments() >= function.getStorage().size())
    return emitOpError("names no result of its function");
  if (getOffsets() ? !getOffsets().getType().getElement().isInteger(32) : getLargest())
    return emitOpError("needs i32 offsets to scatter");
  if (getOffsets() && failed(verifyBroadcast(*this, getOffsets(), getValue().getType())))
    return failure();
  return verifyMap(*this, getOrigin(), getIndices().size(), rank);
}

LogicalResult RoutineOp::verify() {
  Operation *op = getValues().empty() ? nullptr : getValues()[0].getDefiningOp();
  if (!isa_and_present<graph::RoutineInterface>(op) || !graph::storesItself(op) ||
      !llvm::equal(getValues(), op->getResults()))
    return emitOpError("needs all the results of an op that stores them itself");
  return success();
}

LogicalResult ConvertOp::verify() {
  TileType from = getSource().getType(), to = getType();
  bool stages = isIn<ThreadsAttr>(getSource()) && isIn<SharedAttr>(getResult());
  if (!stages && (isIn<ThreadsAttr>(getSource()) || !isIn<ThreadsAttr>(getResult())))
    return emitOpError("must go from registers to shared memory, or else to registers");
  if (from.getRows() != to.getRows() || from.getColumns() != to.getColumns() ||
      from.getElement().getIntOrFloatBitWidth() != 32 ||
      (to.getElement() != from.getElement() &&
       !(stages && from.getElement().isF32() && to.getElement().isF16())))
    return emitOpError("must keep the shape and the elements of a tile of words");
  if (getInto() && (!stages || getInto().getType() != to))
    return emitOpError("can take only the memory of a shared tile of its own type");
  Registers held(stages ? from : to);
  size_t axis = stages ? getVectorAxis(cast<SharedAttr>(to.getLayout())) : 1;
  for (size_t number = 0; stages && number < held.size(); ++number) {
    Place wanted = held[number / 4 * 4];
    bool isAligned = isMultipleOf(wanted[axis], 4);
    wanted[axis] = wanted[axis] + static_cast<int64_t>(number % 4);
    if (held.size() % 4 != 0 || !isAligned || held[number] != wanted)
      return emitOpError("needs threads that hold aligned fours of ")
             << (axis == 1 ? "columns" : "rows");
  }
  if (auto matrix = dyn_cast<MatrixAttr>(from.getLayout()))
    for (size_t number = 0; number < held.size(); ++number)
      if (!floorDiv(held[number][0], matrix.getRows() * matrix.getDot().getRows()).isConstant())
        return emitOpError("needs each register in the same row of subgroups for all threads");
  return success();
}

LogicalResult SplatOp::verify() {
  if (getValue().getType() != getType().getElement() || isIn<SharedAttr>(getResult()))
    return emitOpError("needs a value of the element type, and no shared layout");
  if (isIn<MatrixAttr>(getResult()) &&
      getValue() != Builder(*this).getZeroAttr(getValue().getType()))
    return emitOpError("can fill matrices only with zero");
  return success();
}

LogicalResult MapOp::verifyRegions() {
  auto elements = llvm::map_to_vector(getInputs(), [](Value v) { return getTile(v).getElement(); });
  return success(succeeded(verifyBroadcast(*this, getInputs(), getType())) &&
                 succeeded(verifyFormula(*this, elements, getType().getElement())));
}

LogicalResult WhereOp::verify() {
  if (getCondition().getDomain().size() != getIndices().size() + 2)
    return emitOpError("needs a map from its indices, a row and a column");
  Type element = getType().getElement();
  if (getInside().getType().getElement() != element ||
      getOutside().getType().getElement() != element)
    return emitOpError("needs tiles of one element type");
  return verifyBroadcast(*this, {getInside(), getOutside()}, getType());
}

LogicalResult DotOp::verify() {
  TileType lhs = getLhs().getType(), rhs = getRhs().getType(), sums = getType();
  if (lhs.getColumns() != rhs.getRows() || lhs.getRows() != sums.getRows() ||
      rhs.getColumns() != sums.getColumns())
    return emitOpError("has shapes that do not multiply");
  auto matrix = dyn_cast<MatrixAttr>(sums.getLayout());
  bool isHalf = !matrix && lhs.getElement().isF16() && sums.getElement().isF32();
  bool isBytes = matrix && matrix.getDot().getOperand().isInteger(8);
  Type operand = matrix && !isBytes ? matrix.getDot().getOperand()
                 : isHalf           ? lhs.getElement()
                                    : sums.getElement();
  if (lhs.getElement() != operand || rhs.getElement() != operand ||
      (getPacked() ? !operand.isInteger(32) : isBytes) || isIn<SharedAttr>(getResult()))
    return emitOpError("has types that no instruction multiplies");
  if (matrix) {
    auto left = dyn_cast<SharedAttr>(lhs.getLayout()),
         right = dyn_cast<SharedAttr>(rhs.getLayout());
    if (!left || !right || lhs.getColumns() * (isBytes ? 4 : 1) % matrix.getDot().getDepth() != 0)
      return emitOpError("needs whole matrices in shared memory");
    if (getVectorAxis(left) != 1 || getVectorAxis(right) != (isBytes ? 0 : 1))
      return emitOpError("needs row-major matrices, but a column-major right operand of bytes");
    return success();
  }
  Registers own(sums);
  for (size_t number = 0; isHalf && number < own.size(); number += 2)
    if (own.size() % 2 != 0 || getBand().value_or(2) % 2 != 0 ||
        own[number][0] != own[number + 1][0])
      return emitOpError("needs threads that hold pairs of columns");
  for (size_t side : {0, 1}) {
    Value factor = getOperand(side);
    if (isIn<SharedAttr>(factor))
      continue;
    if (isIn<MatrixAttr>(factor))
      return emitOpError("cannot multiply accumulators");
    Registers held(getTile(factor));
    for (size_t number = 0; number < own.size(); ++number)
      for (int64_t step = 0; step < lhs.getColumns(); ++step) {
        Place place = own[number];
        place[1 - side] = step;
        if (!held.find(place))
          return emitOpError("needs elements that other threads hold");
      }
  }
  return success();
}

LogicalResult ReduceOp::verifyRegions() {
  std::optional<Reduction> reduction = planReduction(*this);
  if (!reduction)
    return emitOpError("needs layouts in which the threads that hold a run also hold its result");
  Type element = getInput().getType().getElement();
  if (reduction->threads.count > 1 && (getStart() || element.getIntOrFloatBitWidth() != 32 ||
                                       !llvm::isPowerOf2_64(reduction->threads.count)))
    return emitOpError("can cross only a power of two of threads, with words and no start");
  if (getType().getElement() != element || (getStart() && getStart().getType() != getType()))
    return emitOpError("must keep the element type, and start from a tile like its result");
  return verifyFormula(*this, {element, element}, element);
}

LogicalResult CombineOp::verifyRegions() {
  Type element = getInputs().empty() ? Type() : getTile(getInputs()[0]).getElement();
  if (!element || element.getIntOrFloatBitWidth() != 32 ||
      getInputs().getTypes() != getResultTypes() ||
      llvm::any_of(getInputs(), [&](Value v) { return getTile(v).getElement() != element; }))
    return emitOpError("needs tiles of one 32-bit type, and gives the same");
  for (Operation *op = (*this)->getNextNode(); getFirst() && op; op = op->getNextNode())
    if (op->walk([](Operation *inner) {
            return WalkResult(failure(movesData(inner)));
          }).wasInterrupted())
      return emitOpError(
          "leaves only the first team, so no data can move between threads after it");
  return verifyFormula(*this, {element, element}, element);
}

LogicalResult SliceOp::verify() {
  if (failed(verifyMap(*this, getOrigin(), getIndices().size(), 2)))
    return failure();
  TileType whole = getSource().getType(), part = getType();
  auto from = dyn_cast<SharedAttr>(whole.getLayout()), to = dyn_cast<SharedAttr>(part.getLayout());
  if (!from || !to || whole.getElement() != part.getElement() || to.getCopies() != 1)
    return emitOpError("needs shared tiles of the same elements, and gives a single copy");
  auto count = static_cast<int>(getIndices().size());
  Indices origin = {getOrigin().getResults()[0], getOrigin().getResults()[1]};
  Indices own = {Size::index(count, part.getRows()), Size::index(count + 1, part.getColumns())};
  Indices at = {origin[0] + own[0], origin[1] + own[1]};
  if (at[0].getMax() >= whole.getRows() || at[1].getMax() >= whole.getColumns() ||
      from.getMap().apply(at)[0] != from.getMap().apply(origin)[0] + to.getMap().apply(own)[0])
    return emitOpError("must lie inside its source, and keep the offsets between its elements");
  return success();
}

LogicalResult LoopOp::verifyRegions() {
  Block *body = getBody();
  auto yield = body->empty() ? nullptr : dyn_cast<YieldOp>(body->back());
  if (!yield || body->args_empty() || !body->getArgument(0).getType().isIndex() ||
      !llvm::equal(llvm::drop_begin(body->getArgumentTypes()), getResultTypes()) ||
      getInitial().getTypes() != getResultTypes() ||
      yield.getValues().getTypes() != getResultTypes())
    return emitOpError("must take an index, and carry tiles of the same types throughout");
  for (auto [carried, next] : llvm::zip(body->getArguments().drop_front(), yield.getValues()))
    if (auto convert = next.getDefiningOp<ConvertOp>();
        isIn<SharedAttr>(next) && (!convert || convert.getInto() != carried))
      return emitOpError("must convert each shared tile's next value into it");
  if (llvm::any_of(getIndices(), differsByTeam) &&
      walk([](Operation *op) { return WalkResult(failure(movesData(op))); }).wasInterrupted())
    return emitOpError("moves data between threads, so all teams need the same count");
  return verifyMap(*this, getCount(), getIndices().size(), 1);
}

} // namespace modelc::tile
