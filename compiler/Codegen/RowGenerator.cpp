// One pass over the row for each reduction, then one to store. Elementwise values are computed
// again in each pass, unless the row is short enough to unroll: then they stay in registers.
#include "compiler/Codegen/Generators.h"
#include "compiler/Codegen/TileGrid.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace modelc {
namespace {

/// A long row is unrolled only this far.
constexpr int64_t kLongRowUnroll = 8;

class RowGenerator {
public:
  RowGenerator(KernelBuilder &kernel, graph::DispatchOp dispatch)
      : kernel(kernel), dispatch(dispatch), reader(kernel), axes(dispatch.getAxesAttr()),
        shape(graph::getLoopExtents(graph::findOp(dispatch, graph::isRowReduction))),
        rowShape(pick(shape, axes.getReduced().asArrayRef())), grid(kernel, axes),
        row(grid.getIndices(0, 0)) {}

  Size run() {
    for (linalg::GenericOp generic : dispatch.getBody()->getOps<linalg::GenericOp>())
      if (graph::isRowReduction(generic))
        reader.define(generic.getResult(0), row, reduce(generic));
    if (getShape(dispatch.getYielded()) == shape) {
      forEachElement({}, [&](const Indices &indices, const Condition &inside, const Values &none) {
        store(indices, inside);
        return none;
      });
    } else {
      store(row, {isSplit() ? -kernel.getLane() : 0});
    }
    return grid.getWorkgroups();
  }

private:
  bool isSplit() const { return kernel.tiling.getSplitRows(); }

  Condition withRow(const Condition &inside) const {
    Condition both = grid.getInside(0, 0);
    llvm::append_range(both, inside);
    return both;
  }

  Values forEachElement(
      Values initial,
      function_ref<Values(const Indices &, const Condition &inside, const Values &)> body) {
    Size length = countElements(rowShape);
    Size steps = ceilDiv(length, isSplit() ? kernel.tiling.getLanes() : 1);
    int64_t unroll = kernel.tiling.getUnroll();
    if (!steps.isConstant() || steps.getMax() > unroll)
      unroll = std::min(unroll, kLongRowUnroll);
    return kernel.loop(
        steps, unroll, std::move(initial), [&](const Size &step, const Values &values) {
          Slot slot = isSplit() ? spreadOverLanes(kernel, step, length) : Slot{step, {}};
          Indices indices = row;
          place(indices, axes.getReduced().asArrayRef(), delinearize(slot.index, rowShape));
          reader.setActive(withRow(slot.inside));
          return body(indices, slot.inside, values);
        });
  }

  Value reduce(linalg::GenericOp generic) {
    Value start = reader.read(generic.getOutputs()[0], row);
    Value identity = start;
    if (std::optional<TypedAttr> neutral = arith::getNeutralElement(&generic.getBody()->front()))
      identity = arith::ConstantOp::create(kernel.ops, kernel.location, *neutral);
    // Only one lane may count the starting value.
    Value isFirst = isSplit() ? kernel.emitCondition({-kernel.getLane()}) : Value();
    if (isFirst)
      start = arith::SelectOp::create(kernel.ops, kernel.location, isFirst, start, identity);

    Value partial = forEachElement(
        {start}, [&](const Indices &indices, const Condition &inside, const Values &before) {
          Values after = reader.step(generic, indices, before);
          if (Value counts = kernel.emitCondition(inside))
            after[0] =
                arith::SelectOp::create(kernel.ops, kernel.location, counts, after[0], before[0]);
          return after;
        })[0];
    return isSplit() ? combineLanes(generic, partial) : partial;
  }

  Value combineLanes(linalg::GenericOp generic, Value partial) {
    auto total =
        kernel::ReduceOp::create(kernel.ops, kernel.location, partial, kernel.tiling.getLanes());
    OpBuilder inner(kernel.ops.getContext());
    Block *combiner =
        inner.createBlock(&total.getCombiner(), {}, {partial.getType(), partial.getType()},
                          {kernel.location, kernel.location});
    kernel::YieldOp::create(inner, kernel.location,
                            graph::inlineBody(inner, generic, combiner->getArguments())[0]);
    return total;
  }

  void store(const Indices &indices, const Condition &inside) {
    reader.setActive(withRow(inside));
    Value value = reader.read(dispatch.getYielded(), indices);
    kernel.guard(withRow(inside), [&] { kernel.store(value, getStoredOffset(dispatch, indices)); });
  }

  KernelBuilder &kernel;
  graph::DispatchOp dispatch;
  TensorReader reader;
  graph::AxesAttr axes;
  Shape shape, rowShape;
  TileGrid grid;
  /// The indices of this thread's row, with zeros along it.
  Indices row;
};

} // namespace

Size generateRow(KernelBuilder &kernel, graph::DispatchOp dispatch) {
  return RowGenerator(kernel, dispatch).run();
}

} // namespace modelc
