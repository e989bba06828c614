// Products of one tensor with several weights, such as the queries, keys and values of attention,
// become one product with the weights side by side, and slices of it. That saves dispatches and
// passes over the shared operand.
//
// Biases are joined too. A product with any other epilogue is left alone, because a slice would
// come between the two and cost the epilogue a dispatch of its own.
#include "compiler/Analysis/Constants.h"
#include "compiler/Analysis/Matchers.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_MERGEPRODUCTS
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// Slices then start where vector loads are aligned.
constexpr int64_t kColumnMultiple = 4;
/// Well below any binding limit, so that merging never makes a dispatch go in pieces.
constexpr int64_t kMaxMergedBytes = 32 << 20;

struct Sibling {
  linalg::GenericOp product;
  /// The columns' axis in the weight and in the result.
  int64_t weightAxis, resultAxis;
  /// With the bias, if there is one.
  Value result;
  /// Spread to the result's shape, or null.
  graph::ViewOp bias;

  Value getWeight() const { return linalg::GenericOp(product).getInputs()[1]; }
  /// That of one column of the weight. Only weights that agree in it can lie side by side.
  Type getColumnType() const {
    Shape shape = getShape(getWeight());
    shape[weightAxis] = 1;
    return getTensorType(shape, getElementType(getWeight()));
  }
};

/// Whether only kernels that load it anyway read the value, through any views.
bool isStoredAnyway(Value value) {
  return llvm::all_of(value.getUsers(), [](Operation *user) {
    if (isa<graph::ViewInterface>(user))
      return isStoredAnyway(user->getResult(0));
    return graph::isContraction(user) || isa<graph::AttentionOp, graph::ConcatOp>(user);
  });
}

void takeBias(Sibling &sibling, const ConstantAnalysis &constants) {
  Operation *user = *sibling.result.user_begin();
  if (!sibling.result.hasOneUse() || user->getNumResults() != 1)
    return;
  auto sum = matchElementwise<arith::AddFOp>(user->getResult(0));
  Value other = sum[sum[0].tensor == sibling.result ? 1 : 0].tensor;
  auto bias = other ? other.getDefiningOp<graph::ViewOp>() : nullptr;
  if (!bias || bias.getPad() || !constants.isConstant(bias.getInput()))
    return;
  bool byColumnAlone = true;
  for (const Size &index : bias.getMap().getResults())
    index.forEachLeaf([&](const Atom &leaf) {
      byColumnAlone = byColumnAlone && leaf.hasIndex && leaf.id == sibling.resultAxis;
    });
  if (byColumnAlone && user->getBlock() == sibling.product->getBlock()) {
    sibling.result = user->getResult(0);
    sibling.bias = bias;
  }
}

std::optional<Sibling> matchSibling(Operation *op, const ConstantAnalysis &constants) {
  auto product = dyn_cast<linalg::GenericOp>(op);
  if (!graph::isContraction(op) || op->use_empty() || !startsAtZero(product) ||
      !constants.isCompact(product.getInputs()[1]))
    return std::nullopt;
  SmallVector<AffineMap> maps = product.getIndexingMapsArray();
  Shape shape = getShape(product.getResult(0));
  SmallVector<Sibling> found;
  for (auto [axis, loop] : llvm::enumerate(maps[2].getResults()))
    if (std::optional<unsigned> inWeight = maps[1].getResultPosition(loop);
        inWeight && !maps[0].getResultPosition(loop) && isMultipleOf(shape[axis], kColumnMultiple))
      found.push_back({product, *inWeight, static_cast<int64_t>(axis), product.getResult(0)});
  if (found.size() != 1)
    return std::nullopt;
  takeBias(found[0], constants);
  return isStoredAnyway(found[0].result) ? std::optional(found[0]) : std::nullopt;
}

Value concatenate(OpBuilder &builder, Location location, ValueRange parts, int64_t axis) {
  Shape shape = getShape(parts[0]);
  for (Value part : parts.drop_front())
    shape[axis] = shape[axis] + getShape(part)[axis];
  return graph::ConcatOp::create(builder, location, getTensorType(shape, builder.getF32Type()),
                                 parts, axis);
}

/// Constants have no place that they must stay in, but they must come before their reader.
Value hoist(Value constant, Operation *reader) {
  Operation *op = constant.getDefiningOp();
  if (op->getBlock() == reader->getBlock() && reader->isBeforeInBlock(op)) {
    for (Value operand : op->getOperands())
      hoist(operand, reader);
    op->moveBefore(reader);
  }
  return constant;
}

Value getBiasVector(OpBuilder &builder, Sibling sibling) {
  Shape shape = getShape(sibling.result), columns = {shape[sibling.resultAxis]};
  Location location = sibling.product.getLoc();
  if (!sibling.bias)
    return graph::SplatOp::create(builder, location, getTensorType(columns, builder.getF32Type()),
                                  builder.getF32FloatAttr(0));
  Indices at(shape.size());
  at[sibling.resultAxis] = indicesOf(columns)[0];
  return builder.createOrFold<graph::ViewOp>(
      location, hoist(sibling.bias.getInput(), &*builder.getInsertionPoint()), columns,
      sibling.bias.mapIndices(at));
}

void merge(ArrayRef<Sibling> siblings) {
  Sibling first = siblings[0];
  OpBuilder builder(first.product);
  Location location = first.product.getLoc();
  SmallVector<Value> weights, biases;
  for (const Sibling &sibling : siblings) {
    weights.push_back(hoist(sibling.getWeight(), first.product));
    biases.push_back(getBiasVector(builder, sibling));
  }
  Value weight = concatenate(builder, location, weights, first.weightAxis);
  Shape shape = getShape(first.result);
  shape[first.resultAxis] = getShape(weight)[first.weightAxis];
  RankedTensorType type = getTensorType(shape, builder.getF32Type());
  Value start = graph::SplatOp::create(builder, location, type, builder.getF32FloatAttr(0));
  Operation *product = builder.clone(*first.product);
  product->setOperands({first.product.getInputs()[0], weight, start});
  Value merged = product->getResult(0);
  merged.setType(type);
  if (llvm::any_of(siblings, [](const Sibling &sibling) { return sibling.bias != nullptr; })) {
    Value bias = concatenate(builder, location, biases, 0);
    bias = graph::ViewOp::create(builder, location, bias, shape,
                                 Indices{indicesOf(shape)[first.resultAxis]});
    merged = graph::createElementwise(builder, location, shape, builder.getF32Type(),
                                      {merged, bias}, [&](OpBuilder &nested, ValueRange values) {
                                        return arith::AddFOp::create(nested, location, values);
                                      });
  }
  Size offset;
  for (Sibling sibling : siblings) {
    Shape own = getShape(sibling.result);
    Indices indices = indicesOf(own);
    indices[first.resultAxis] = indices[first.resultAxis] + offset;
    offset = offset + own[first.resultAxis];
    sibling.result.replaceAllUsesWith(
        graph::ViewOp::create(builder, sibling.result.getLoc(), merged, own, indices).getResult());
  }
}

bool isSmallEnough(ArrayRef<Sibling> siblings) {
  int64_t weights = 0, results = 0;
  for (const Sibling &sibling : siblings) {
    weights += getMaxBytes(sibling.getWeight().getType());
    results += std::min(getMaxBytes(sibling.result.getType()), kMaxMergedBytes + 1);
  }
  return std::max(weights, results) <= kMaxMergedBytes;
}

class MergeProducts : public impl::MergeProductsBase<MergeProducts> {
  void runOnOperation() override {
    ConstantAnalysis constants;
    SmallVector<Operation *> ops = graph::getOpsInOrder(getOperation());
    for (Operation *op : ops)
      constants.add(op);
    using Key = std::tuple<Value, Block *, Attribute, Type, int64_t, int64_t>;
    llvm::MapVector<Key, SmallVector<Sibling>> groups;
    for (Operation *op : ops)
      if (std::optional<Sibling> sibling = matchSibling(op, constants))
        groups[{op->getOperand(0), op->getBlock(), sibling->product.getIndexingMaps(),
                sibling->getColumnType(), sibling->resultAxis,
                constants.getFormatKey(sibling->getWeight())}]
            .push_back(*sibling);
    for (auto &[key, siblings] : groups)
      if (siblings.size() > 1 && isSmallEnough(siblings))
        merge(siblings);
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace modelc
