// Chooses the order of each stored tensor's axes, front to back:
//  - a matrix product stores its columns innermost, which makes images channels-last;
//  - any other dispatch follows its main input, so a layout spreads without a copy;
//  - but a tensor whose only reader spreads threads along one of its axes gets that axis innermost,
//    as the keys of attention do.
// Readers get a transposing view, which is only index arithmetic. Outputs already have a layout.
#include "compiler/Analysis/AccessPatterns.h"
#include "compiler/Analysis/Copies.h"
#include "compiler/Transforms/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_CHOOSELAYOUTS
#include "compiler/Transforms/Passes.h.inc"
namespace {

Axes getNaturalOrder(graph::DispatchOp dispatch) {
  if (dispatch.getYielded().getDefiningOp<graph::ScatterOp>())
    return {0};
  std::optional<MatrixProduct> product = matchMatrixProduct(dispatch);
  if (!product)
    return getReadingOrder(dispatch);
  // Groups go next to the channels that they divide.
  bool grouped = getWeight(product->columnOperand->get()) != nullptr;
  Axes order = grouped ? product->rows : product->batch;
  llvm::append_range(order, grouped ? product->batch : product->rows);
  llvm::append_range(order, product->columns);
  return order;
}

/// The axes of the dispatch's result that its reader's columns run along.
Axes getAxesWantedInnermost(graph::DispatchOp dispatch) {
  if (!dispatch->hasOneUse())
    return {};
  OpOperand &use = *dispatch->use_begin();
  std::optional<MatrixProduct> product =
      matchMatrixProduct(cast<graph::DispatchOp>(use.getOwner()));
  if (!product)
    return {};
  linalg::GenericOp generic = product->generic;
  Indices loops = graph::getLoopIndices(generic, generic.getDpsInitOperand(0),
                                        indicesOf(getShape(generic.getResult(0))));
  std::optional<Access> access =
      findMainAccess(product->columnOperand->get(),
                     graph::getOperandIndices(generic, product->columnOperand, loops));
  if (!access || access->input.getArgNumber() != use.getOperandNumber())
    return {};
  Axes axes;
  for (int64_t axis : allAxes(access->indices.size()))
    if (access->indices[axis].usesIndex(static_cast<int>(product->columns.back())))
      axes.push_back(axis);
  return axes;
}

void setLayout(graph::DispatchOp dispatch, const Axes &order) {
  Value result = dispatch.getResult(0);
  dispatch.setLayout(order);
  result.setType(getTensorType(pick(getShape(result), order), getElementType(result)));
  for (OpOperand *use : llvm::to_vector(llvm::make_pointer_range(result.getUses())))
    graph::replaceInput(*use, result, [&](OpBuilder &builder, Value argument) {
      return graph::createTranspose(builder, argument.getLoc(), argument, invertPermutation(order));
    });
}

/// A product reads all channels of a pixel, and in a channels-first input above the binding limit
/// no window holds them. So such an input is first copied, with the axes that are summed innermost.
void transposeLargeInput(graph::DispatchOp dispatch) {
  base::TargetAttr target = getTarget(dispatch);
  std::optional<MatrixProduct> product = matchMatrixProduct(dispatch);
  if (!product || target.getDeviceAddresses())
    return;
  linalg::GenericOp generic = product->generic;
  Indices loops = graph::getLoopIndices(generic, generic.getDpsInitOperand(0),
                                        indicesOf(getShape(generic.getResult(0))));
  std::optional<Access> access = findMainAccess(
      product->rowOperand->get(), graph::getOperandIndices(generic, product->rowOperand, loops));
  if (!access || getMaxBytes(access->input.getType()) <= target.getBindingBytes())
    return;
  OpOperand &input = dispatch->getOpOperand(access->input.getArgNumber());
  Shape shape = getShape(input.get());
  Axes order = allAxes(shape.size());
  std::ranges::stable_partition(
      order, [&](int64_t axis) { return shape[axis] == 1 || access->indices[axis].hasIndex(); });
  if (!isa<BlockArgument>(input.get()) || order == allAxes(shape.size()) ||
      !getElementType(input.get()).isF32())
    return;
  OpBuilder builder(dispatch);
  graph::DispatchOp copy = createCopyDispatch(builder, input.get());
  input.set(copy.getResult(0));
  setLayout(copy, order);
}

class ChooseLayouts : public impl::ChooseLayoutsBase<ChooseLayouts> {
  void runOnOperation() override {
    for (graph::DispatchOp dispatch : graph::getOpsInOrder<graph::DispatchOp>(getOperation())) {
      transposeLargeInput(dispatch);
      if (dispatch.getLayout())
        continue;
      Axes order = getNaturalOrder(dispatch), wanted = getAxesWantedInnermost(dispatch);
      std::erase_if(order, [&](int64_t axis) { return llvm::is_contained(wanted, axis); });
      llvm::append_range(order, wanted);
      setLayout(dispatch, order);
    }
  }
};

} // namespace
} // namespace modelc
