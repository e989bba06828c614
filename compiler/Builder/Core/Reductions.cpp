// Reductions and contractions, as generics with reduction loops.
#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Core/Ops.h"
#include "compiler/Builder/Numerics/Floats.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <limits>

using namespace mlir;

namespace modelc {
namespace {

/// A tensor and the loop of each of its axes. `kNoLoop` marks an axis of extent 1.
struct Operand {
  Tensor tensor;
  Axes loops;
};
constexpr int64_t kNoLoop = -1;

/// A longer reduction goes in two stages, the first over chunks. One thread would be slow on it,
/// and its workgroup could not be divided among time slices.
constexpr int64_t kMaxSteps = 1 << 16, kChunk = 1024;

using Body = std::function<SmallVector<Value>(OpBuilder &, Location, ValueRange)>;

/// The results start from the values of `starts`. Loops that they lack are reduced.
std::vector<Tensor> createReduction(int64_t loopCount, const std::vector<Operand> &inputs,
                                    const std::vector<Operand> &starts, const Body &body) {
  Builder &builder = inputs[0].tensor.getBuilder();
  GraphState &graph = builder.getGraph();
  SmallVector<AffineMap> maps;
  auto lower = [&](const Operand &operand) {
    auto exprs = llvm::map_to_vector(operand.loops, [&](int64_t loop) {
      return loop == kNoLoop ? graph.ops.getAffineConstantExpr(0)
                             : graph.ops.getAffineDimExpr(loop);
    });
    maps.push_back(AffineMap::get(loopCount, 0, exprs, graph.ops.getContext()));
    return materialize(operand.tensor);
  };
  auto ins = llvm::map_to_vector(inputs, lower), outs = llvm::map_to_vector(starts, lower);
  SmallVector<utils::IteratorType> iterators(loopCount, utils::IteratorType::reduction);
  for (int64_t loop : starts[0].loops)
    if (loop != kNoLoop)
      iterators[loop] = utils::IteratorType::parallel;
  auto generic = linalg::GenericOp::create(
      graph.ops, graph.location, ValueRange(outs).getTypes(), ins, outs, maps, iterators,
      [&](OpBuilder &ops, Location location, ValueRange values) {
        linalg::YieldOp::create(ops, location, body(ops, location, values));
      });
  std::vector<Tensor> results;
  for (auto [start, value] : llvm::zip(starts, generic.getResults()))
    results.push_back(wrapAround(wrap(builder, start.tensor.getType(), value)));
  return results;
}

Tensor getIdentity(Reduction kind, const Tensor &x, const Shape &shape) {
  Builder &builder = x.getBuilder();
  ElementType type = x.getType();
  if (kind == Reduction::Sum || kind == Reduction::Product)
    return builder.full(type, shape, kind == Reduction::Sum ? 0 : 1);
  double infinity = std::numeric_limits<double>::infinity();
  if (isFloat(type))
    return builder.full(type, shape, kind == Reduction::Min ? infinity : -infinity);
  int bits = type == ElementType::Bool ? 1 : getBitWidth(type);
  int64_t highest =
      isSignedInteger(type) ? llvm::maxIntN(bits) : static_cast<int64_t>(llvm::maxUIntN(bits));
  int64_t lowest = isSignedInteger(type) ? llvm::minIntN(bits) : 0;
  return builder.known(type, shape, {Size(kind == Reduction::Min ? highest : lowest)});
}

template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
Value createByType(ElementType type, OpBuilder &ops, Location location, Value lhs, Value rhs) {
  if (isFloat(type))
    return FloatOp::create(ops, location, lhs, rhs);
  if (isSignedInteger(type))
    return SignedOp::create(ops, location, lhs, rhs);
  return UnsignedOp::create(ops, location, lhs, rhs);
}

Value combine(Reduction kind, ElementType type, OpBuilder &ops, Location at, Value lhs, Value rhs) {
  using namespace arith;
  if (type == ElementType::Bool)
    return kind == Reduction::Sum || kind == Reduction::Max
               ? Value(OrIOp::create(ops, at, lhs, rhs))
               : Value(AndIOp::create(ops, at, lhs, rhs));
  switch (kind) {
  case Reduction::Sum:
    return createByType<AddFOp, AddIOp>(type, ops, at, lhs, rhs);
  case Reduction::Product:
    return createByType<MulFOp, MulIOp>(type, ops, at, lhs, rhs);
  case Reduction::Min:
    return createByType<MinimumFOp, MinSIOp, MinUIOp>(type, ops, at, lhs, rhs);
  default:
    return createByType<MaximumFOp, MaxSIOp, MaxUIOp>(type, ops, at, lhs, rhs);
  }
}

Tensor reduceInto(Reduction kind, const Tensor &x, const Shape &shape, const Axes &resultLoops) {
  Tensor start = getIdentity(kind, x, shape);
  if (llvm::is_contained(x.getShape(), Size(0)))
    return start;
  auto body = [&](OpBuilder &ops, Location location, ValueRange values) -> SmallVector<Value> {
    return {combine(kind, x.getType(), ops, location, values[1], values[0])};
  };
  return createReduction(x.getRank(), {{x, allAxes(x.getRank())}}, {{start, resultLoops}}, body)[0];
}

/// Makes two axes of one: the chunks, and their elements. The last is filled with the identity.
Tensor cutIntoChunks(Reduction kind, const Tensor &x, int64_t axis) {
  const Size &extent = x.getExtent(axis);
  Shape shape = x.getShape();
  shape[axis] = kChunk;
  shape.insert(shape.begin() + axis, ceilDiv(extent, kChunk));
  Indices indices = indicesOf(shape);
  indices[axis] = indices[axis] * kChunk + indices[axis + 1];
  indices.erase(indices.begin() + axis + 1);
  Tensor chunks = view(x, shape, indices, 0);
  if (kind == Reduction::Sum || isMultipleOf(extent, kChunk))
    return chunks;
  Tensor excess = x.getBuilder().fromIndices(ElementType::Int32, shape, indices[axis] - extent);
  return where(excess < 0, chunks, getIdentity(kind, x, {}));
}

/// `axes` are in order, and none has an extent of 1.
Tensor reduceInStages(Reduction kind, const Tensor &x, Axes axes) {
  int64_t last = axes.back();
  axes.pop_back();
  if (!axes.empty())
    return reduce(kind, reduce(kind, x, {last}), axes);
  Tensor partial = reduce(kind, cutIntoChunks(kind, x, last), {last + 1});
  return reduce(kind, squeeze(partial, {last + 1}), {last});
}

Tensor findExtremeInStages(Reduction kind, const Tensor &x, int64_t axis) {
  auto pickAt = [&](const Tensor &from, const Tensor &positions) {
    const Shape &shape = positions.getShape();
    return gather(from, shape, indicesOf(shape), {{axis, positions}}, OutOfRange::Impossible);
  };
  Tensor within = findExtreme(kind, cutIntoChunks(kind, x, axis), axis + 1);
  const Shape &shape = within.getShape();
  Tensor candidates = within + x.getBuilder().fromIndices(ElementType::Int64, shape,
                                                          indicesOf(shape)[axis] * kChunk);
  Tensor winner = findExtreme(kind, pickAt(x, candidates), axis);
  return squeeze(pickAt(candidates, unsqueeze(winner, {axis})), {axis});
}

/// The chunks of `loop` become a new loop of the result, which is then summed.
Tensor contractInStages(std::vector<Operand> operands, int64_t loop, int64_t newLoop,
                        Axes resultLoops) {
  for (auto &[tensor, loops] : operands)
    for (int64_t axis = tensor.getRank() - 1; axis >= 0; --axis)
      if (loops[axis] == loop) {
        tensor = cutIntoChunks(Reduction::Sum, tensor, axis);
        loops.insert(loops.begin() + axis, newLoop);
      }
  resultLoops.insert(resultLoops.begin(), newLoop);
  Tensor partial = contract(operands[0].tensor, operands[0].loops, operands[1].tensor,
                            operands[1].loops, resultLoops);
  return squeeze(reduce(Reduction::Sum, partial, {0}), {0});
}

/// For products of shapes and the like, which must stay known.
Tensor reduceKnown(Reduction kind, const Tensor &x, int64_t axis) {
  Tensor result = slice(x, axis, 0, 1);
  for (int64_t i = 1; i < x.getExtent(axis).getConstantTerm(); ++i) {
    Tensor next = slice(x, axis, i, 1);
    result = kind == Reduction::Sum       ? result + next
             : kind == Reduction::Product ? result * next
             : kind == Reduction::Min     ? minimum(result, next)
                                          : maximum(result, next);
  }
  return result;
}

} // namespace

Tensor reduce(Reduction kind, const Tensor &x, const Axes &axes) {
  Shape shape = x.getShape();
  Axes loops = allAxes(x.getRank());
  for (int64_t axis : axes)
    if (x.getExtent(axis) != 1) {
      shape[x.resolveAxis(axis)] = 1;
      loops[x.resolveAxis(axis)] = kNoLoop;
    }
  if (shape == x.getShape())
    return x;
  if (x.getKnown() && countElements(x.getShape()) != 0) {
    Tensor result = x;
    for (int64_t axis : axes)
      result = reduceKnown(kind, result, axis);
    return result;
  }
  Axes reduced = allAxes(x.getRank());
  std::erase_if(reduced, [&](int64_t axis) { return loops[axis] != kNoLoop; });
  Size count = countElements(pick(x.getShape(), reduced));
  // The sum of a mask of ones is a length, which may then decide shapes.
  if (const std::vector<Scalar> &known = x.getState().known; kind == Reduction::Sum &&
                                                             x.getType() == ElementType::Int64 &&
                                                             known == std::vector<Scalar>{Size(1)})
    return x.getBuilder().known(x.getType(), shape, {count});
  if (count.getMax() > kMaxSteps)
    return reduceInStages(kind, x, reduced);
  return reduceInto(kind, x, shape, loops);
}

Tensor mean(const Tensor &x, const Axes &axes) {
  Tensor sum = reduce(Reduction::Sum, x, axes);
  Size count = 1;
  for (auto [before, after] : llvm::zip(x.getShape(), sum.getShape()))
    count = before == after ? count : count * before;
  // Not in float16, which cannot hold a large count.
  Tensor divisor = x.getBuilder().known(ElementType::Int64, {}, {count});
  if (!isFloat(x.getType()))
    return sum / castTo(divisor, x.getType());
  return relabel(relabel(sum, getWorkingFloat(x)) / castTo(divisor, getWorkingFloat(x)),
                 x.getType());
}

Tensor reduceWindow(Reduction kind, const Tensor &x, int64_t count) {
  Axes kept = allAxes(x.getRank() - count);
  return reduceInto(kind, x, pick(x.getShape(), kept), kept);
}

Tensor findExtreme(Reduction kind, const Tensor &x, int64_t axis) {
  Builder &builder = x.getBuilder();
  axis = x.resolveAxis(axis);
  builder.require(x.getExtent(axis) - 1, "an empty axis has no minimum or maximum");
  if (x.getExtent(axis).getMax() > kMaxSteps)
    return findExtremeInStages(kind, x, axis);
  Axes all = allAxes(x.getRank()), kept = all;
  kept.erase(kept.begin() + axis);
  Shape shape = pick(x.getShape(), kept);
  Tensor values = x.getType() == ElementType::Bool ? castTo(x, ElementType::Int32) : x;
  Tensor positions =
      builder.fromIndices(ElementType::Int32, x.getShape(), indicesOf(x.getShape())[axis]);
  auto body = [&](OpBuilder &ops, Location at, ValueRange arguments) -> SmallVector<Value> {
    Value value = arguments[0], best = arguments[2];
    Value low = kind == Reduction::Min ? value : best, high = kind == Reduction::Min ? best : value;
    Value better;
    if (isFloat(x.getType()))
      better = arith::CmpFOp::create(ops, at, arith::CmpFPredicate::OLT, low, high);
    else
      better = arith::CmpIOp::create(ops, at,
                                     isSignedInteger(values.getType()) ? arith::CmpIPredicate::slt
                                                                       : arith::CmpIPredicate::ult,
                                     low, high);
    return {arith::SelectOp::create(ops, at, better, value, best),
            arith::SelectOp::create(ops, at, better, arguments[1], arguments[3])};
  };
  std::vector<Tensor> results =
      createReduction(x.getRank(), {{values, all}, {positions, all}},
                      {{getIdentity(kind, values, shape), kept},
                       {builder.full(ElementType::Int32, shape, 0), kept}},
                      body);
  return castTo(results[1], ElementType::Int64);
}

Tensor contract(const Tensor &lhs, const Axes &lhsLoops, const Tensor &rhs, const Axes &rhsLoops,
                const Axes &resultLoops) {
  Builder &builder = lhs.getBuilder();
  ElementType type = lhs.getType();
  std::string mismatch =
      llvm::formatv("cannot multiply {0}{1} by {2}{3}", getName(type), toString(lhs.getShape()),
                    getName(rhs.getType()), toString(rhs.getShape()));
  if (type != rhs.getType() || type == ElementType::Bool)
    throw Refusal(mismatch);
  std::vector<Operand> operands = {{lhs, lhsLoops}, {rhs, rhsLoops}};
  std::map<int64_t, Size> extentOfLoop;
  for (const Operand &operand : operands)
    for (auto [loop, extent] : llvm::zip(operand.loops, operand.tensor.getShape())) {
      Size &agreed = extentOfLoop.try_emplace(loop, extent).first->second;
      builder.requireEqual(agreed, extent, mismatch);
      agreed = extent.isConstant() ? extent : agreed;
    }
  Shape extents;
  llvm::append_range(extents, llvm::make_second_range(extentOfLoop));
  for (Operand &operand : operands) {
    Shape shape = pick(extents, operand.loops);
    operand.tensor = view(operand.tensor, shape, indicesOf(shape));
  }
  Tensor start = builder.full(type, pick(extents, resultLoops), 0);
  if (llvm::is_contained(extents, Size(0)))
    return start;
  // A product's loop takes at least four steps in a trip, and is its kernel's only one.
  for (const auto &[loop, extent] : extentOfLoop)
    if (extent.getMax() > 2 * kMaxSteps && !llvm::is_contained(resultLoops, loop))
      return contractInStages(operands, loop, static_cast<int64_t>(extents.size()), resultLoops);
  auto body = [&](OpBuilder &ops, Location at, ValueRange values) -> SmallVector<Value> {
    Value product = combine(Reduction::Product, type, ops, at, values[0], values[1]);
    return {combine(Reduction::Sum, type, ops, at, values[2], product)};
  };
  return createReduction(static_cast<int64_t>(extents.size()), operands, {{start, resultLoops}},
                         body)[0];
}

} // namespace modelc
