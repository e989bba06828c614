// A thread walks the entries of its row, and adds the listed rows of the table to its columns'
// sums. So the time grows with the entries, and the rest of the table is never read.
#include "compiler/Codegen/Generators/Generators.h"
#include "compiler/Codegen/Generators/TileGrid.h"

using namespace mlir;

namespace modelc {
namespace {

class SparseGenerator {
public:
  SparseGenerator(KernelBuilder &kernel, graph::DispatchOp dispatch)
      : kernel(kernel), dispatch(dispatch), reader(kernel), grid(kernel, dispatch.getAxesAttr()),
        product(*dispatch.getBody()->getOps<graph::SparseProductOp>().begin()),
        entries(getShape(product.getIndices()).back()), depth(getShape(product.getTable())[0]),
        row(grid.getIndices(0, 0)) {
    row.pop_back();
    differsByLane = llvm::any_of(row, [&](const Size &i) { return kernel.differsByLane(i); });
  }

  Size run() {
    reader.setActive(grid.getInside(0, 0));
    ScalarValue room = kernel.getScalar(entries);
    ScalarValue givenStart = scalar(reader.read(product.getStarts(), row));
    ScalarValue givenCount = scalar(reader.read(product.getCounts(), row));
    ScalarValue start = givenStart.apply<arith::MinUIOp>(room);
    ScalarValue count = givenCount.apply<arith::MinUIOp>(room - start), end = start + count;

    Values state = {start, start.constant(0)};
    state.append(grid.countColumns(), arith::ConstantOp::create(kernel.ops, kernel.location,
                                                                kernel.ops.getF32FloatAttr(0)));
    for (int64_t unroll : {kernel.tiling.getUnroll(), int64_t{1}})
      state = kernel.loopWhile(
          state,
          [&](const Values &now) -> Value {
            return end - scalar(now[kEntry]) >= static_cast<double>(unroll);
          },
          [&](const Values &now) { return addEntries(now, unroll); });

    if (product.getChecked()) {
      ScalarValue fits = start == givenStart;
      failIf(!(fits & (count == givenCount)), "the offsets must rise, and stay within the indices");
      failIf(!scalar(state[kHighest]).isBelowUnsigned(kernel.getScalar(depth)),
             "an index is out of range for an axis of size " + depth.str());
    }
    failIf(scalar(state[kEntry]) < end, "a row has too many entries for this driver's loops");
    for (size_t column = 0; column < grid.countColumns(); ++column)
      reader.define(product, grid.getIndices(0, column), state[kSums + column]);
    grid.storeTile(reader, dispatch);
    return grid.getWorkgroups();
  }

private:
  /// The parts of the state: the next entry, the highest index without its sign, and the sums.
  static constexpr size_t kEntry = 0, kHighest = 1, kSums = 2;

  ScalarValue scalar(Value value) { return {kernel.ops, value}; }

  void failIf(ScalarValue failed, const std::string &message) {
    if (Value inside = kernel.emitCondition(grid.getInside(0, 0)))
      failed = failed & scalar(inside);
    kernel.failIf(failed, product.getLoc(), message);
  }

  /// lavapipe runs a loop's body once more with no lane active, and still loads.
  Size keepBelow(const ScalarValue &index, const Size &extent) {
    return kernel.bind(index.apply<arith::MinUIOp>(kernel.getScalar(max(extent - 1, 0))), extent,
                       differsByLane);
  }

  Values addEntries(Values state, int64_t count) {
    for (int64_t step = 0; step < count; ++step) {
      Indices entry = row;
      entry.back() = keepBelow(scalar(state[kEntry]), entries);
      ScalarValue index = scalar(reader.read(product.getIndices(), entry));
      ScalarValue value = scalar(reader.read(product.getValues(), entry));
      Size line = keepBelow(index, depth);
      for (size_t column = 0; column < grid.countColumns(); ++column) {
        Value factor = reader.read(product.getTable(), {line, grid.getIndices(0, column).back()});
        state[kSums + column] =
            value.apply<math::FmaOp>(scalar(factor), scalar(state[kSums + column]));
      }
      if (product.getChecked())
        state[kHighest] = index.apply<arith::MaxUIOp>(scalar(state[kHighest]));
      state[kEntry] = scalar(state[kEntry]) + 1;
    }
    return state;
  }

  KernelBuilder &kernel;
  graph::DispatchOp dispatch;
  TensorReader reader;
  /// All the elements of a thread lie in one row of the result.
  TileGrid grid;
  graph::SparseProductOp product;
  Size entries, depth;
  Indices row;
  bool differsByLane;
};

} // namespace

Size generateSparseProduct(KernelBuilder &kernel, graph::DispatchOp dispatch) {
  return SparseGenerator(kernel, dispatch).run();
}

} // namespace modelc
