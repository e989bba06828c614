// One workgroup takes each row, twice. First every thread counts its share of the elements that are
// not zero. From the counts of the threads before it, it learns where its part of the list starts.
#include "compiler/Codegen/Emit/Collectives.h"
#include "compiler/Codegen/Emit/Edges.h"
#include "compiler/Codegen/Routines/Routines.h"

using namespace mlir;

namespace modelc {

void emitCompaction(KernelBuilder &kernel, graph::CompactOp op, TensorReader &reader,
                    const Size &row, const Storer &store) {
  constexpr unsigned kPositions = 0, kValues = 1, kCounts = 2;
  Value input = op.getInput();
  Shape batch = getShape(input);
  Size length = batch.back();
  batch.pop_back();
  int64_t lanes = kernel.team;

  // Counts on from `start`, and with `writes` puts each element at its count.
  auto walk = [&](Value start, bool writes) {
    auto visit = [&](const Size &step, const Values &before) -> Values {
      Slot slot = spreadOverLanes(kernel, step, length);
      Indices indices = delinearize(row, batch);
      indices.push_back(slot.index);
      reader.setActive(slot.inside);
      ScalarValue value(kernel.ops, reader.read(input, indices)), bits = value.bitcast();
      ScalarValue counts = (bits & INT32_MAX) > 0;
      if (Value inside = kernel.emitCondition(slot.inside))
        counts = counts & ScalarValue(kernel.ops, inside);
      ScalarValue one = counts.convert<arith::ExtUIOp>(bits.getType());
      if (writes) {
        Size place = kernel.bind(before[0], length, /*differsByLane=*/true);
        kernel.guard({kernel.bind(one, 2, /*differsByLane=*/true) - 1}, [&] {
          store(kernel.emit(slot.index), kPositions, row * length + place);
          store(value, kValues, row * length + place);
        });
      }
      return {ScalarValue(kernel.ops, before[0]) + one};
    };
    return kernel.loop(ceilDiv(length, lanes), kernel.unroll, {start}, visit,
                       /*isIndependent=*/true)[0];
  };

  Value start = sumEarlierThreads(kernel, walk(kernel.emit(0), /*writes=*/false));
  Value end = walk(start, /*writes=*/true);
  kernel.guard({kernel.getLane() - (lanes - 1)}, [&] { store(end, kCounts, row); });
}

} // namespace modelc
