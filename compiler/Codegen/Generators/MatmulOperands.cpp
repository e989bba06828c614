#include "compiler/Codegen/Generators/MatmulOperands.h"

#include "compiler/Analysis/AccessPatterns.h"
#include "compiler/Arithmetic/MathFormulas.h"
#include "compiler/Target/TilingLimits.h"

using namespace mlir;

namespace modelc {
namespace {

/// The fewest iterations for which the loop inside a window's tap is worth having.
constexpr int64_t kMinInnerIterations = 4;

/// Whether a vector that hangs over the last column is still inside memory, as in a packed weight.
bool hasPaddedColumns(Value tensor, int64_t vector) {
  Shape shape = getShape(tensor);
  shape.back() = ceilDiv(shape.back(), vector) * vector;
  Indices indices = indicesOf(shape);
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

} // namespace

MatmulOperands::MatmulOperands(TileBuilder &t, Frame &frame)
    : matmuls(graph::findOps(frame.dispatch, graph::isContraction)), accumulators(frame.getForm()),
      accumulator(getElementType(matmuls[0].getResult(0))), t(t), frame(frame) {
  auto tiling = cast<graph::ContractionTilingAttr>(frame.tiling);
  linalg::GenericOp first = matmuls[0];
  graph::AxesAttr axes = frame.dispatch.getAxesAttr();
  Shape steps = pick(graph::getLoopExtents(first), axes.getReduced().asArrayRef());
  depth = floorDiv(countElements(steps), frame.splitting.count);
  arithmetic = frame.dispatch.getArithmetic().value_or(accumulator);
  bool isScaled = graph::isScaledByBlocks(first);
  if (isScaled)
    arithmetic = t.ops.getI8Type();
  else if (accumulator.isF32())
    arithmetic = tiling.getHalf() || tiling.getMatrix() != 0 ? t.ops.getF16Type() : accumulator;

  AffineExpr columnLoop = first.getMatchingIndexingMap(first.getDpsInitOperand(0))
                              .getResult(axes.getColumns().asArrayRef().back());
  unsigned right =
      first.getMatchingIndexingMap(first.getDpsInputOperand(1)).getResultPosition(columnLoop) ? 1
                                                                                              : 0;
  lhs = view(first, 1 - right, 2);
  for (linalg::GenericOp matmul : matmuls)
    rhs.push_back(view(matmul, right, 1));
  if (isScaled) {
    lhsScales = view(first, 3 - right, 2);
    for (linalg::GenericOp matmul : matmuls)
      rhsScales.push_back(view(matmul, 2 + right, 1));
  }
  if (!isMultipleOf(frame.matrices.shape[2], tiling.getVector()) &&
      llvm::all_of(rhs, [&](Value each) { return hasPaddedColumns(each, tiling.getVector()); }))
    columnEdge = tile::Edge::Padded;

  int64_t unroll = tiling.getUnroll();
  run = tiling.getStage() != 0 ? tiling.getStage() : tiling.getHalf() ? unroll : 1;
  run = isScaled ? graph::kWordsInBlock : run;
  if (tiling.getStage() != 0) {
    auto isAlongSum = [&](unsigned operand) {
      return isContiguousAlong(first, first.getDpsInputOperand(operand),
                               axes.getReduced().asArrayRef().back());
    };
    isLhsAlongSum = isAlongSum(1 - right).value_or(true);
    isRhsAlongSum = isAlongSum(right).value_or(false);
    staging.emplace(accumulators, run, tiling.getMatrix(), findMatrices(frame.dispatch),
                    tiling.getBuffers());
    accumulators = staging->accumulators;
  }
  if (tiling.getSimd())
    return;
  // A turn is one vector load, or one word of 4-bit weights.
  bool isLong = depth.getMax() >= 8 * frame.grid.getParts();
  turn = unroll % 8 == 0 && isLong ? 8 : unroll % 4 == 0 ? 4 : 1;
  turn = std::max(turn, run);
  int64_t parts = frame.grid.getParts();
  if (frame.splitting.count == 1 && isMultipleOf(steps.back(), parts > 1 ? parts * turn : unroll) &&
      steps.back().getMax() >= kMinInnerIterations * unroll)
    taps = countElements(std::span(steps).first(steps.size() - 1));
}

Tiles MatmulOperands::forEachTap(const Tiles &sums, TapBody body) {
  Size count = taps == 1 ? depth : floorDiv(depth, taps);
  return t.loop(taps, 1, sums, [&](const Size &tap, const Tiles &before) {
    return body(tap * count, count, before);
  });
}

/// `along` is the axis of the matrices that the steps replace.
Value MatmulOperands::view(linalg::GenericOp matmul, unsigned operand, size_t along) {
  ArrayRef<int64_t> reduced = frame.dispatch.getAxesAttr().getReduced();
  Shape steps = pick(graph::getLoopExtents(matmul), reduced), shape = frame.matrices.shape;
  // Each workgroup's share of the steps is a matrix of its own.
  shape[along] = depth;
  shape.insert(shape.begin(), frame.splitting.count);
  auto locate = [&](const Indices &withSplit) {
    Indices at(withSplit.begin() + 1, withSplit.end());
    Size step = withSplit[0] * depth + std::exchange(at[along], 0);
    Indices loops =
        graph::getLoopIndices(matmul, matmul.getDpsInitOperand(0), frame.matrices.locate(at));
    place(loops, reduced, delinearize(step, steps));
    return graph::getOperandIndices(matmul, matmul.getDpsInputOperand(operand), loops);
  };
  Value tensor = t.view(matmul.getInputs()[operand], {shape, locate});
  if (!matmul->hasAttr(graph::kRoundedOperandsAttribute) || graph::isScaledByBlocks(matmul))
    return tensor;
  return graph::createElementwise(
      t.ops, t.location, shape, accumulator, tensor,
      [](OpBuilder &ops, ValueRange x) -> Value { return formulas::roundToHalf({ops, x[0]}); });
}

Tiles MatmulOperands::multiply(const Size &first, int64_t steps, tile::Edge edge, Tiles sums) {
  auto load = [&](Value operand, const Indices &origin, const Form &form, const Form *staged) {
    Value tile = t.read(operand, origin, form);
    if (staged)
      return t.convert(tile, *staged, arithmetic.isInteger(8) ? t.ops.getI32Type() : arithmetic);
    return arithmetic.isF16() && steps > 1 ? t.roundToHalves(tile) : tile;
  };
  int64_t threads = frame.grid.workgroup;
  Form left = staging ? Staging::shareEvenly(staging->lhs, threads, isLhsAlongSum)
                      : frame.spread(frame.rows, frame.columns.copied(steps));
  Form right = staging ? Staging::shareEvenly(staging->rhs, threads, !isRhsAlongSum)
                       : frame.spread(frame.rows.copied(steps), frame.columns);
  Value a = load(lhs, {frame.split, frame.batch, frame.row, first},
                 left.withEdges(tile::Edge::Clamp, edge), staging ? &staging->lhs : nullptr);
  Value rowScales;
  if (lhsScales)
    rowScales =
        t.read(lhsScales, {frame.split, frame.batch, frame.row, first},
               frame.spread(frame.rows, frame.columns.copied()).withEdges(tile::Edge::Clamp, edge));
  for (auto [number, each] : llvm::enumerate(sums)) {
    Indices origin = {frame.split, frame.batch, first, frame.column};
    Value b = load(rhs[number], origin, right.withEdges(edge, columnEdge),
                   staging ? &staging->rhs : nullptr);
    tile::DotOp dot =
        t.dot(a, b, lhsScales ? t.splat(t.ops.getI32IntegerAttr(0), accumulators) : each);
    dot.setPacked(arithmetic.isInteger(8));
    if (!lhsScales) {
      each = dot;
      continue;
    }
    Value columnScales =
        t.read(rhsScales[number], origin,
               frame.spread(frame.rows.copied(), frame.columns).withEdges(edge, tile::Edge::Clamp));
    each = t.map({each, dot, rowScales, columnScales}, [&](Scalars x) {
      ScalarValue real = x[1].convert<arith::SIToFPOp>(accumulator);
      return real.apply<math::FmaOp>(x[2] * x[3], x[0]);
    });
  }
  return sums;
}

} // namespace modelc
