// One pass over the row for each reduction, then one to store. Elementwise values are computed
// again in each pass, unless the row is short enough to unroll: then they stay in registers.
#include "compiler/Codegen/Generators/Generators.h"
#include "compiler/Codegen/Generators/TileGrid.h"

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
      forEachVector({}, [&](ArrayRef<Indices> vector, const Condition &inside, const Values &none) {
        store(vector, inside);
        return none;
      });
    } else {
      store(ArrayRef(&row, 1), {isSplit() ? -kernel.getLane() : 0});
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

  Values forEachVector(
      Values initial,
      function_ref<Values(ArrayRef<Indices>, const Condition &inside, const Values &)> body) {
    Size length = countElements(rowShape);
    Size steps = ceilDiv(length, isSplit() ? kernel.tiling.getWidth() : 1);
    int64_t unroll = kernel.tiling.getUnroll(), width = kernel.tiling.getVector();
    if (!steps.isConstant() || steps.getMax() > unroll)
      unroll = std::min(unroll, kLongRowUnroll / width);
    return kernel.loop(
        steps, unroll, std::move(initial), [&](const Size &step, const Values &values) {
          Slot slot = isSplit() ? spreadOverLanes(kernel, step, length) : Slot{step, {}};
          std::vector<Indices> vector(width, row);
          for (int64_t element = 0; element < width; ++element)
            place(vector[element], axes.getReduced().asArrayRef(),
                  delinearize(slot.index + element, rowShape));
          reader.setActive(withRow(slot.inside));
          return body(vector, slot.inside, values);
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

    Value partial = forEachVector(
        {start}, [&](ArrayRef<Indices> vector, const Condition &inside, const Values &before) {
          Values after = before;
          for (const Indices &indices : vector)
            after = reader.step(generic, indices, after);
          if (Value counts = kernel.emitCondition(inside))
            after[0] =
                arith::SelectOp::create(kernel.ops, kernel.location, counts, after[0], before[0]);
          return after;
        })[0];
    if (!isSplit())
      return partial;
    return kernel.reduceLanes(partial, [&](OpBuilder &inner, ValueRange pair) {
      return graph::inlineBody(inner, generic, pair)[0];
    });
  }

  void store(ArrayRef<Indices> vector, const Condition &inside) {
    reader.setActive(withRow(inside));
    auto values = llvm::map_to_vector(vector, [&](const Indices &indices) {
      return reader.read(dispatch.getYielded(), indices);
    });
    kernel.guard(withRow(inside), [&] {
      for (auto [value, indices] : llvm::zip(values, vector))
        kernel.store(value, getStoredOffset(dispatch, indices));
    });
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
