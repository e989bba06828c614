// One workgroup takes each row, twice. First every thread counts its share of the elements that are
// not zero. From the counts of the threads before it, it learns where its part of the list starts.
#include "compiler/Codegen/Generators/Generators.h"
#include "compiler/Codegen/Generators/TileGrid.h"

using namespace mlir;

namespace modelc {

Size generateCompaction(KernelBuilder &kernel, graph::DispatchOp dispatch) {
  Value input = dispatch.getYielded().getDefiningOp<graph::CompactOp>().getInput();
  TensorReader reader(kernel);
  Shape batch = getShape(input);
  Size length = batch.back();
  batch.pop_back();
  Size rows = countElements(batch), row = kernel.getWorkgroupId(rows);
  Size list = row * (2 * length + 1);
  int64_t lanes = kernel.tiling.getLanes();

  // Counts on from `start`, and with `writes` puts each element at its count.
  auto walk = [&](Value start, bool writes) {
    auto visit = [&](const Size &step, const Values &before) -> Values {
      Slot slot = spreadOverLanes(kernel, step, length);
      Indices indices = delinearize(row, batch);
      indices.push_back(slot.index);
      reader.setActive(slot.inside);
      ScalarValue bits = ScalarValue(kernel.ops, reader.read(input, indices)).bitcast();
      ScalarValue counts = (bits & INT32_MAX) > 0;
      if (Value inside = kernel.emitCondition(slot.inside))
        counts = counts & ScalarValue(kernel.ops, inside);
      ScalarValue one = counts.convert<arith::ExtUIOp>(bits.getType());
      if (writes) {
        Size place = kernel.bind(before[0], length, /*differsByLane=*/true);
        kernel.guard({kernel.bind(one, 2, /*differsByLane=*/true) - 1}, [&] {
          kernel.store(kernel.emit(slot.index), list + place);
          kernel.store(bits, list + length + place);
        });
      }
      return {ScalarValue(kernel.ops, before[0]) + one};
    };
    return kernel.loop(ceilDiv(length, lanes), kernel.tiling.getUnroll(), {start}, visit)[0];
  };

  Value counts = kernel.createShared(lanes, kernel.ops.getI32Type());
  kernel.storeShared(walk(kernel.emit(0), /*writes=*/false), counts, kernel.getLane());
  kernel.barrier();
  ScalarValue start = kernel.getScalar(0);
  for (int64_t other = 0; other + 1 < lanes; ++other)
    start = start + ScalarValue(kernel.ops,
                                kernel.loadShared(counts, other, {kernel.getLane() - other - 1}));
  Value end = walk(start, /*writes=*/true);
  kernel.guard({kernel.getLane() - (lanes - 1)}, [&] { kernel.store(end, list + 2 * length); });
  return rows;
}

} // namespace modelc
