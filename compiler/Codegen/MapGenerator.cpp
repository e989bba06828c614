#include "compiler/Codegen/Generators.h"
#include "compiler/Codegen/Scalar.h"
#include "compiler/Codegen/TileGrid.h"

namespace modelc {

static void scatterTile(KernelBuilder &kernel, TensorReader &reader, const TileGrid &grid,
                        graph::ScatterOp scatter) {
  Size extent = getShape(scatter.getType())[0];
  for (size_t row = 0; row < grid.countRows(); ++row)
    for (size_t column = 0; column < grid.countColumns(); ++column) {
      Indices indices = grid.getIndices(row, column);
      Condition inside = grid.getInside(row, column);
      reader.setActive(inside);
      mlir::Value value = reader.read(scatter.getValues(), indices);
      ScalarValue given(kernel.ops, reader.read(scatter.getOffsets(), indices));
      // A negative offset is huge without its sign, so both ends land one past the last element.
      Size offset = kernel.bind(
          given.apply<mlir::arith::MinUIOp>(ScalarValue(kernel.ops, kernel.emit(extent))),
          extent + 1, /*differsByLane=*/true);
      inside.push_back(extent - 1 - offset);
      kernel.guard(inside, [&] { kernel.store(value, offset); });
    }
}

Size generateMap(KernelBuilder &kernel, graph::DispatchOp dispatch) {
  TensorReader reader(kernel);
  TileGrid grid(kernel, dispatch.getAxesAttr());
  if (auto scatter = dispatch.getYielded().getDefiningOp<graph::ScatterOp>())
    scatterTile(kernel, reader, grid, scatter);
  else
    grid.storeTile(reader, dispatch);
  return grid.getWorkgroups();
}

} // namespace modelc
