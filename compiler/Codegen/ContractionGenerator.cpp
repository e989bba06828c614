// At each step of the reduction a thread reads one value for each row of its tile and one for each
// column, and adds their outer product. A convolution's window is only a view, so its operand is
// never spelled out in memory (implicit GEMM).
#include "compiler/Codegen/Generators.h"
#include "compiler/Codegen/TileGrid.h"

using namespace mlir;

namespace modelc {

Size generateContraction(KernelBuilder &kernel, graph::DispatchOp dispatch) {
  linalg::GenericOp product = graph::findOp(dispatch, graph::isContraction);
  graph::AxesAttr axes = dispatch.getAxesAttr();
  OpOperand *start = product.getDpsInitOperand(0);
  OpOperand *rowOperand = product.getDpsInputOperand(0);
  OpOperand *columnOperand = product.getDpsInputOperand(1);
  AffineExpr columnLoop =
      product.getMatchingIndexingMap(start).getResult(axes.getColumns().asArrayRef().back());
  if (!product.getMatchingIndexingMap(columnOperand).getResultPosition(columnLoop))
    std::swap(rowOperand, columnOperand);
  ArrayRef<int64_t> reduced = axes.getReduced();
  Shape depth = pick(graph::getLoopExtents(product), reduced);

  TensorReader reader(kernel);
  TileGrid grid(kernel, axes);
  Values tile;
  std::vector<Indices> elements;
  for (size_t row = 0; row < grid.countRows(); ++row)
    for (size_t column = 0; column < grid.countColumns(); ++column) {
      elements.push_back(grid.getIndices(row, column));
      tile.push_back(reader.read(start->get(), elements.back()));
    }

  auto addStep = [&](const Size &step, const Values &sums) -> Values {
    Indices stepIndices = delinearize(step, depth);
    auto read = [&](OpOperand *operand, size_t element) {
      Indices loops = graph::getLoopIndices(product, start, elements[element]);
      place(loops, reduced, stepIndices);
      return reader.read(operand->get(), graph::getOperandIndices(product, operand, loops));
    };
    Values rows, columns;
    for (size_t column = 0; column < grid.countColumns(); ++column)
      columns.push_back(read(columnOperand, column));
    for (size_t row = 0; row < grid.countRows(); ++row)
      rows.push_back(read(rowOperand, row * grid.countColumns()));
    if (sums[0].getType().isInteger()) {
      // No hardware unit takes 32-bit integers, so there is nothing to choose later.
      Values next;
      for (Value row : rows)
        for (Value column : columns)
          next.push_back(
              graph::inlineBody(kernel.ops, product, {row, column, sums[next.size()]})[0]);
      return next;
    }
    return kernel::ContractOp::create(kernel.ops, kernel.location, ValueRange(sums).getTypes(),
                                      rows, columns, sums)
        .getResults();
  };
  tile = kernel.loop(countElements(depth), kernel.tiling.getUnroll(), tile, addStep);

  for (auto [indices, sum] : llvm::zip(elements, tile))
    reader.define(product.getResult(0), indices, sum);
  grid.storeTile(reader, dispatch);
  return grid.getWorkgroups();
}

} // namespace modelc
