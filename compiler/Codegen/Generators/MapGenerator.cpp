// Each thread computes its elements by itself. A read unrolls a small window, as of a depthwise
// convolution, and a driver then issues all its loads at once. Where those would not fit the
// registers, the thread takes one line of the window at a time.
#include "compiler/Analysis/Pixels.h"
#include "compiler/Codegen/Generators/Generators.h"

using namespace mlir;

namespace modelc {

static bool isOnlyReadInPlace(Value value, DenseSet<Value> &seen) {
  return !seen.insert(value).second || llvm::all_of(value.getUsers(), [&](Operation *user) {
    return isa<graph::YieldOp>(user) ||
           (graph::isElementwise(user) && isOnlyReadInPlace(user->getResult(0), seen));
  });
}

static bool needsLoop(const Frame &frame, linalg::GenericOp window) {
  const graph::Grid &grid = frame.grid;
  auto isWord = [](Value tensor) { return getElementType(tensor).getIntOrFloatBitWidth() == 32; };
  DenseSet<Value> seen;
  if (getChannelAxes(frame.dispatch) || grid.simd || grid.patch > 1 || window.getNumResults() > 1 ||
      graph::isScaledByBlocks(window) || !llvm::all_of(window->getOperands(), isWord) ||
      !isOnlyReadInPlace(window.getResult(0), seen))
    return false;
  int64_t loads = window.getNumDpsInputs() * grid.rows * grid.columns * grid.vector;
  return graph::countReductionSteps(window).getMax() * loads > getTarget(window).getRegisters();
}

static Value reduceInLoop(TileBuilder &t, const Frame &frame, linalg::GenericOp window) {
  Axes reduced = graph::getReductionLoops(window);
  Shape extents = pick(graph::getLoopExtents(window), reduced), shape = frame.matrices.shape;
  shape.insert(shape.begin(), countElements(extents));
  auto operands = llvm::map_to_vector(window.getDpsInputOperands(), [&](OpOperand *operand) {
    auto locate = [&](const Indices &at) {
      Indices loops = graph::getLoopIndices(window, window.getDpsInitOperand(0),
                                            frame.matrices.locate({at.begin() + 1, at.end()}));
      place(loops, reduced, delinearize(at[0], extents));
      return graph::getOperandIndices(window, operand, loops);
    };
    return t.view(operand->get(), {shape, locate});
  });
  Type element = getElementType(window.getResult(0));
  auto addStep = [&](Scalars x) -> Value {
    // Drivers are not allowed to fuse a product and a sum themselves.
    if (graph::isContraction(window) && element.isF32())
      return x[0].apply<math::FmaOp>(x[1], x[2]);
    return graph::inlineBody(t.ops, window, llvm::to_vector_of<Value>(x))[0];
  };
  auto line = llvm::find_if(llvm::reverse(extents), [](const Size &each) { return each != 1; });
  bool isShort =
      line != extents.rend() && line->isConstant() && line->getMax() <= 2 * frame.grid.unroll;
  Value start =
      t.read(t.view(window.getOutputs()[0], frame.matrices), frame.getOrigin(), frame.getForm());
  return t.loop(shape[0], isShort ? line->getMax() : frame.grid.unroll, {start},
                [&](const Size &step, const Tiles &before) {
                  Tiles inputs = llvm::map_to_vector(operands, [&](Value operand) {
                    return t.read(operand, {step, frame.batch, frame.row, frame.column},
                                  frame.getForm());
                  });
                  inputs.push_back(before[0]);
                  return Tiles{t.map(inputs, addStep, element)};
                })[0];
}

void generateMap(TileBuilder &t, Frame &frame) {
  Given given;
  // A thread walks the entries of a sparse row once, for all of its columns.
  for (Value product : frame.dispatch.getBody()->getOps<graph::SparseProductOp>())
    given.emplace_back(product,
                       t.read(t.view(product, frame.matrices), frame.getOrigin(), frame.getForm()));
  for (linalg::GenericOp window : graph::findOps(frame.dispatch, graph::isReduction))
    if (needsLoop(frame, window))
      given.emplace_back(window.getResult(0), reduceInLoop(t, frame, window));
  t.writeResults(frame.matrices, frame.getOrigin(), frame.getForm(), given);
}

} // namespace modelc
