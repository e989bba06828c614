// Rewrites slice(matmul(x, w)) as matmul(slice(x), w), also through elementwise ops and reshapes
// between the two, if nothing else reads the whole. A language model then computes the logits of
// just the position that is used.
//
// Weak point: it stops at the first value that has another reader, such as a residual stream.
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"
#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_HOISTSLICES
#include "compiler/Transforms/Passes.h.inc"
namespace {

constexpr int kMaxDepth = 16;

/// `count` neighbours along an axis.
struct Slice {
  int64_t axis;
  Size start, count;
};

/// The part of its source that a view reads, if that is half at most. The view may also drop or
/// reorder axes.
std::optional<Slice> findSlice(graph::ViewOp view) {
  Shape shape = getShape(view.getInput());
  Indices indices = view.getMap().getResults();
  // A part of the last axis is one of several projections, and so rarely the only reader.
  for (int64_t axis = 0; !view.getPad() && axis + 1 < std::ssize(shape); ++axis) {
    Slice slice{axis, indices[axis], 1};
    for (auto [index, extent] : llvm::zip(indicesOf(getShape(view)), getShape(view)))
      if (slice.start.hasIndex() && !(slice.start - index).hasIndex())
        slice = {axis, slice.start - index, extent};
    if (!slice.start.hasIndex() && slice.count.getMax() * 2 <= shape[axis].getMax())
      return slice;
  }
  return std::nullopt;
}

/// The axis of a reshape's source that is the same as `axis` of its result.
std::optional<int64_t> findSourceAxis(graph::ReshapeOp reshape, int64_t axis) {
  Shape from = getShape(reshape.getInput()), to = getShape(reshape);
  for (int64_t source : allAxes(from.size()))
    if (from[source] == to[axis] &&
        countElements(std::span(from).first(source)) == countElements(std::span(to).first(axis)))
      return source;
  return std::nullopt;
}

bool leadsToMatmul(Value value, int64_t axis, int depth) {
  Operation *op = value.getDefiningOp();
  if (!op || !value.hasOneUse() || depth == kMaxDepth ||
      op->getBlock() != value.user_begin()->getBlock())
    return false;
  if (auto reshape = dyn_cast<graph::ReshapeOp>(op)) {
    std::optional<int64_t> source = findSourceAxis(reshape, axis);
    return source && leadsToMatmul(reshape.getInput(), *source, depth + 1);
  }
  if (graph::isElementwise(op))
    return llvm::any_of(cast<linalg::GenericOp>(op).getInputs(),
                        [&](Value input) { return leadsToMatmul(input, axis, depth + 1); });
  return graph::isContraction(op);
}

Value buildSlice(OpBuilder &builder, Value value, const Slice &slice, int depth) {
  Shape shape = getShape(value);
  shape[slice.axis] = slice.count;
  RankedTensorType type = getTensorType(shape, getElementType(value));
  Operation *op = value.getDefiningOp();
  if (isa_and_present<graph::EmptyOp, graph::SplatOp>(op)) {
    Value copy = builder.clone(*op)->getResult(0);
    copy.setType(type);
    return copy;
  }
  if (!leadsToMatmul(value, slice.axis, depth)) {
    Indices indices = indicesOf(shape);
    indices[slice.axis] = indices[slice.axis] + slice.start;
    return builder.createOrFold<graph::ViewOp>(value.getLoc(), value, shape, indices);
  }
  auto sliceAlong = [&](Value operand, int64_t axis) {
    return buildSlice(builder, operand, {axis, slice.start, slice.count}, depth + 1);
  };
  if (auto reshape = dyn_cast<graph::ReshapeOp>(op))
    return builder.createOrFold<graph::ReshapeOp>(
        op->getLoc(),
        sliceAlong(reshape.getInput(), findSourceAxis(reshape, slice.axis).value_or(0)), shape);
  auto generic = cast<linalg::GenericOp>(op);
  SmallVector<AffineMap> maps = generic.getIndexingMapsArray();
  AffineExpr loop = maps.back().getResult(slice.axis);
  SmallVector<Value> operands;
  for (auto [operand, map] : llvm::zip(op->getOperands(), maps)) {
    std::optional<unsigned> axis = map.getResultPosition(loop);
    operands.push_back(axis ? sliceAlong(operand, *axis) : operand);
  }
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(type);
  return copy->getResult(0);
}

class HoistSlices : public impl::HoistSlicesBase<HoistSlices> {
  void runOnOperation() override {
    eraseDeadOps(getOperation());
    for (graph::ViewOp view : graph::getOpsInOrder<graph::ViewOp>(getOperation())) {
      std::optional<Slice> slice = findSlice(view);
      if (!slice || !leadsToMatmul(view.getInput(), slice->axis, 0))
        continue;
      OpBuilder builder(view);
      Indices indices = view.getMap().getResults();
      indices[slice->axis] = indices[slice->axis] - slice->start;
      Value part = buildSlice(builder, view.getInput(), *slice, 0);
      view.replaceAllUsesWith(
          builder.createOrFold<graph::ViewOp>(view.getLoc(), part, getShape(view), indices));
    }
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace modelc
