#include "compiler/Codegen/Generators/MatmulOperands.h"

#include "compiler/Analysis/AccessPatterns.h"
#include "compiler/Arithmetic/MathFormulas.h"
#include "compiler/Target/TilingLimits.h"

using namespace mlir;

namespace modelc {
namespace {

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

/// All threads take turns at a tile's vectors of four, along its rows or else down its columns:
/// whichever is contiguous in memory.
Form shareEvenly(MLIRContext *context, int64_t threads, int64_t rows, int64_t columns,
                 bool alongRows) {
  Shape domain = {threads, rows * columns / threads};
  Indices at = indicesOf(domain);
  Size turn = floorDiv(at[1], 4) * threads + at[0];
  Size row = alongRows ? floorDiv(turn, columns / 4) : mod(turn, rows);
  Size four = alongRows ? mod(turn, columns / 4) : floorDiv(turn, rows);
  auto map = base::IndexMapAttr::get(context, domain, {row, four * 4 + mod(at[1], 4)});
  return {rows, columns, tile::ThreadsAttr::get(context, map, 4)};
}

/// The strides count vectors of four.
Form inSharedMemory(MLIRContext *context, const Form &form, int64_t rowStride, int64_t fourStride,
                    int64_t copies) {
  Shape shape = {form.rows, form.columns};
  Indices at = indicesOf(shape);
  Size offset = (at[0] * rowStride + floorDiv(at[1], 4) * fourStride) * 4 + mod(at[1], 4);
  auto map = base::IndexMapAttr::get(context, shape, {recombine(offset)});
  return {form.rows, form.columns, tile::SharedAttr::get(context, map, copies)};
}

} // namespace

MatmulOperands::MatmulOperands(TileBuilder &t, Frame &frame)
    : lhsLoaded(frame.spread(frame.rows, frame.columns.copied())),
      rhsLoaded(frame.spread(frame.rows.copied(), frame.columns)), accumulators(frame.getForm()) {
  graph::DispatchOp dispatch = frame.dispatch;
  auto matmuls = graph::findOps(dispatch, graph::isContraction);
  linalg::GenericOp first = matmuls[0];
  ArrayRef<int64_t> reduced = dispatch.getAxesAttr().getReduced();
  Shape steps = pick(graph::getLoopExtents(first), reduced);
  depth = countElements(steps);
  accumulator = getElementType(first.getResult(0));
  arithmetic = dispatch.getArithmetic().value_or(accumulator);

  AffineExpr columnLoop = first.getMatchingIndexingMap(first.getDpsInitOperand(0))
                              .getResult(dispatch.getAxesAttr().getColumns().asArrayRef().back());
  unsigned right =
      first.getMatchingIndexingMap(first.getDpsInputOperand(1)).getResultPosition(columnLoop) ? 1
                                                                                              : 0;
  // `along` is the axis of the matrices that the steps replace.
  auto view = [&](linalg::GenericOp matmul, unsigned operand, size_t along) {
    Shape shape = frame.matrices.shape;
    shape[along] = depth;
    auto locate = [&](Indices at) {
      Size step = std::exchange(at[along], 0);
      Indices loops =
          graph::getLoopIndices(matmul, matmul.getDpsInitOperand(0), frame.matrices.locate(at));
      place(loops, reduced, delinearize(step, steps));
      return graph::getOperandIndices(matmul, matmul.getDpsInputOperand(operand), loops);
    };
    Value tensor = t.view(matmul.getInputs()[operand], {shape, locate});
    if (!matmul->hasAttr(graph::kRoundedOperandsAttribute))
      return tensor;
    return graph::createElementwise(
        t.ops, t.location, shape, accumulator, tensor,
        [](OpBuilder &ops, ValueRange x) -> Value { return formulas::roundToHalf({ops, x[0]}); });
  };
  lhs = view(first, 1 - right, 2);
  for (linalg::GenericOp matmul : matmuls) {
    rhs.push_back(view(matmul, right, 1));
    starts.push_back(t.view(matmul.getOutputs()[0], frame.matrices));
    results.push_back(matmul.getResult(0));
  }

  auto tiling = cast<graph::ContractionTilingAttr>(frame.tiling);
  if (int64_t stage = tiling.getStage()) {
    MLIRContext *context = tiling.getContext();
    auto isAlongSum = [&](unsigned operand) {
      return isContiguousAlong(first, first.getDpsInputOperand(operand), reduced.back());
    };
    lhsLoaded = shareEvenly(context, tiling.getWorkgroup(), accumulators.rows, stage,
                            isAlongSum(1 - right).value_or(true));
    rhsLoaded = shareEvenly(context, tiling.getWorkgroup(), stage, accumulators.columns,
                            !isAlongSum(right).value_or(false));
    base::TargetAttr target = getTarget(dispatch);
    StageLayout layout(tiling, target);
    lhsStaged = inSharedMemory(context, lhsLoaded, layout.rowStride, layout.quadStride,
                               tiling.getBuffers());
    rhsStaged = inSharedMemory(context, rhsLoaded, layout.stepStride, 1, tiling.getBuffers());
    if (tiling.getMatrix() != 0) {
      accumulators.layout = tile::MatrixAttr::get(context, target.getMatrixDot(), layout.gridRows,
                                                  layout.gridColumns);
    }
  }
  if (!isMultipleOf(frame.matrices.shape[2], tiling.getVector()) &&
      llvm::all_of(rhs, [&](Value each) { return hasPaddedColumns(each, tiling.getVector()); }))
    rhsLoaded.columnEdge = tile::Edge::Padded;
}

} // namespace modelc
