#include "compiler/Codegen/Generators/Generators.h"
#include "compiler/Codegen/Generators/TileGrid.h"

namespace modelc {

Size generateMap(KernelBuilder &kernel, graph::DispatchOp dispatch) {
  TensorReader reader(kernel);
  TileGrid grid(kernel, dispatch.getAxesAttr());
  if (auto scatter = dispatch.getYielded().getDefiningOp<graph::ScatterOp>()) {
    for (size_t row = 0; row < grid.countRows(); ++row)
      for (size_t column = 0; column < grid.countColumns(); ++column)
        reader.scatter(scatter, grid.getIndices(row, column), grid.getInside(row, column));
  } else {
    grid.storeTile(reader, dispatch);
  }
  return grid.getWorkgroups();
}

} // namespace modelc
