// Three rules, for constants s, b and c, which together fold a batch norm:
//
//   contract(x, w) * s        ->  contract(x, w * s)      if w has every axis that s varies along
//   (contract(x, w) + b) * s  ->  contract(x, w * s) + b * s
//   (contract(x, w) + b) + c  ->  contract(x, w) + (b + c)
//
// The new constants are made at their own small size and then broadcast, so that they fold.
#include "compiler/Analysis/Constants.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"
#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_FOLDSCALES
#include "compiler/Transforms/Passes.h.inc"
namespace {

bool variesAlong(Value value, int64_t axis) {
  auto view = value.getDefiningOp<graph::ViewOp>();
  if (!view || view.getPad())
    return getShape(value)[axis] != 1;
  return llvm::any_of(view.getMap().getResults(),
                      [&](const Size &index) { return index.usesIndex(static_cast<int>(axis)); });
}

template <typename Op>
Value createBinary(OpBuilder &builder, Location location, Value lhs, Value rhs) {
  return graph::createElementwise(
      builder, location, getShape(lhs), getElementType(lhs), {lhs, rhs},
      [&](OpBuilder &nested, ValueRange values) { return Op::create(nested, location, values); });
}

template <typename Op>
Value combineConstants(OpBuilder &builder, Location location, Value lhs, Value rhs) {
  Shape shape = getShape(lhs), small = shape;
  Indices spread = indicesOf(shape);
  for (int64_t axis : allAxes(shape.size()))
    if (!variesAlong(lhs, axis) && !variesAlong(rhs, axis)) {
      small[axis] = 1;
      spread[axis] = 0;
    }
  auto shrink = [&](Value value) {
    return builder.createOrFold<graph::ViewOp>(location, value, small, indicesOf(small));
  };
  Value left = shrink(lhs), right = shrink(rhs);
  return builder.createOrFold<graph::ViewOp>(
      location, createBinary<Op>(builder, location, left, right), shape, spread);
}

class Folder : public OpBuilder::Listener {
public:
  void run(func::FuncOp function) {
    SmallVector<Operation *> ops = graph::getOpsInOrder(function);
    for (Operation &op : llvm::make_pointee_range(ops)) {
      constants.add(&op);
      OpBuilder builder(&op, this);
      Value replacement;
      if (std::optional<Operands> scaled = match<arith::MulFOp>(&op))
        replacement = foldScale(builder, op.getLoc(), *scaled);
      else if (std::optional<Operands> shifted = match<arith::AddFOp>(&op))
        replacement = foldShift(builder, op.getLoc(), *shifted);
      if (replacement) {
        op.getResult(0).replaceAllUsesWith(replacement);
        op.dropAllReferences();
        replaced.push_back(&op);
      }
    }
    for (Operation *op : replaced)
      op->erase();
    eraseDeadOps(function);
  }

private:
  struct Operands {
    Value variable, constant;
  };

  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override {
    if (op->getNumResults() == 1 && isa<RankedTensorType>(op->getResult(0).getType()))
      constants.add(op);
  }

  /// A broadcast to a symbolic shape counts too.
  bool isConstant(Value value) const {
    auto view = value.getDefiningOp<graph::ViewOp>();
    return constants.isConstant(view ? view.getInput() : value);
  }

  template <typename Op>
  std::optional<Operands> match(Operation *op) const {
    if (!graph::isElementwise(op) || op->getNumOperands() != 3)
      return std::nullopt;
    Block *body = cast<linalg::GenericOp>(op).getBody();
    Value lhs = op->getOperand(0), rhs = op->getOperand(1);
    if (body->getOperations().size() != 2 || !isa<Op>(body->front()) ||
        !body->getArgument(0).hasOneUse() || !body->getArgument(1).hasOneUse() ||
        isConstant(lhs) == isConstant(rhs))
      return std::nullopt;
    Operands operands = isConstant(rhs) ? Operands{lhs, rhs} : Operands{rhs, lhs};
    bool isLocal =
        operands.variable.hasOneUse() && operands.variable.getParentBlock() == op->getBlock();
    return isLocal ? std::optional(operands) : std::nullopt;
  }

  /// Splits `contract(...) + b`.
  std::optional<Operands> matchBiased(Value value) const {
    std::optional<Operands> sum = match<arith::AddFOp>(value.getDefiningOp());
    return sum && graph::isContraction(sum->variable.getDefiningOp()) ? sum : std::nullopt;
  }

  Value addBias(OpBuilder &builder, Location location, Value oldSum, Value product, Value bias) {
    oldSum.getDefiningOp()->dropAllReferences();
    replaced.push_back(oldSum.getDefiningOp());
    return createBinary<arith::AddFOp>(builder, location, product, bias);
  }

  Value foldShift(OpBuilder &builder, Location location, Operands shifted) {
    std::optional<Operands> biased = matchBiased(shifted.variable);
    if (!biased)
      return {};
    Value bias =
        combineConstants<arith::AddFOp>(builder, location, biased->constant, shifted.constant);
    return addBias(builder, location, shifted.variable, biased->variable, bias);
  }

  Value foldScale(OpBuilder &builder, Location location, Operands scaled) {
    std::optional<Operands> biased = matchBiased(scaled.variable);
    Operation *product = (biased ? biased->variable : scaled.variable).getDefiningOp();
    if (!graph::isContraction(product) ||
        !scaleWeights(builder, cast<linalg::GenericOp>(product), scaled.constant))
      return {};
    if (!biased)
      return product->getResult(0);
    Value bias =
        combineConstants<arith::MulFOp>(builder, location, biased->constant, scaled.constant);
    return addBias(builder, location, scaled.variable, product->getResult(0), bias);
  }

  bool scaleWeights(OpBuilder &builder, linalg::GenericOp product, Value scale) {
    auto start = product.getOutputs()[0].getDefiningOp<graph::SplatOp>();
    if (!start || !cast<FloatAttr>(start.getValue()).getValue().isZero())
      return false;
    for (OpOperand *weights : product.getDpsInputOperands()) {
      if (!constants.isCompact(weights->get()) || constants.isNarrow(weights->get()))
        continue;
      Shape shape = getShape(weights->get());
      Indices loops = graph::getLoopIndices(product, weights, indicesOf(shape));
      Indices at = graph::getOperandIndices(product, product.getDpsInitOperand(0), loops);
      if (llvm::any_of(allAxes(at.size()),
                       [&](int64_t axis) { return at[axis] == 0 && variesAlong(scale, axis); }))
        continue;
      Location location = product.getLoc();
      Value factors = builder.createOrFold<graph::ViewOp>(location, scale, shape, at);
      weights->set(createBinary<arith::MulFOp>(builder, location, weights->get(), factors));
      // The scale may be defined after the contraction.
      product->moveBefore(builder.getInsertionBlock(), builder.getInsertionPoint());
      return true;
    }
    return false;
  }

  ConstantAnalysis constants;
  SmallVector<Operation *> replaced;
};

class FoldScales : public impl::FoldScalesBase<FoldScales> {
  void runOnOperation() override { Folder().run(getOperation()); }
};

} // namespace
} // namespace modelc
