// A thread walks the entries of its row, and adds the listed rows of the table to its columns'
// sums. So the time grows with the entries, and the rest of the table is never read.
#include "compiler/Codegen/Routines/Routines.h"

using namespace mlir;

namespace modelc {
namespace {

class SparseProduct {
public:
  SparseProduct(KernelBuilder &kernel, graph::SparseProductOp product, TensorReader &reader,
                ArrayRef<Indices> elements, Condition active)
      : kernel(kernel), reader(reader), product(product), elements(elements),
        active(std::move(active)), entries(getShape(product.getIndices()).back()),
        depth(getShape(product.getTable())[0]), row(elements[0]) {
    row.pop_back();
    differsByLane = llvm::any_of(row, [&](const Size &i) { return kernel.differsByLane(i); });
  }

  Values run(int64_t atOnce) {
    reader.setActive(active);
    ScalarValue room = kernel.getScalar(entries);
    ScalarValue givenStart = scalar(reader.read(product.getStarts(), row));
    ScalarValue givenCount = scalar(reader.read(product.getCounts(), row));
    ScalarValue start = givenStart.apply<arith::MinUIOp>(room);
    ScalarValue count = givenCount.apply<arith::MinUIOp>(room - start), end = start + count;

    Values state = {start, start.constant(0)};
    state.append(elements.size(), arith::ConstantOp::create(kernel.ops, kernel.location,
                                                            kernel.ops.getF32FloatAttr(0)));
    for (int64_t unroll : {atOnce, int64_t{1}})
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
    return {state.begin() + kSums, state.end()};
  }

private:
  /// The parts of the state: the next entry, the highest index without its sign, and the sums.
  static constexpr size_t kEntry = 0, kHighest = 1, kSums = 2;

  ScalarValue scalar(Value value) { return {kernel.ops, value}; }

  void failIf(ScalarValue failed, const std::string &message) {
    if (Value inside = kernel.emitCondition(active))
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
      for (size_t column = 0; column < elements.size(); ++column) {
        Value factor = reader.read(product.getTable(), {line, elements[column].back()});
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
  TensorReader &reader;
  graph::SparseProductOp product;
  ArrayRef<Indices> elements;
  Condition active;
  Size entries, depth;
  Indices row;
  bool differsByLane;
};

} // namespace

Values emitSparseProduct(KernelBuilder &kernel, graph::SparseProductOp op, TensorReader &reader,
                         ArrayRef<Indices> elements, const Condition &active, int64_t unroll) {
  return SparseProduct(kernel, op, reader, elements, active).run(unroll);
}

} // namespace modelc
