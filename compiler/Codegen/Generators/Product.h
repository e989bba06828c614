// A contraction as the thread of a matrix product sees it. Every way to run one shares this.
#pragma once

#include "compiler/Codegen/Generators/TileGrid.h"

namespace modelc {

class Product {
public:
  Product(KernelBuilder &kernel, graph::DispatchOp dispatch);

  const TileGrid &getGrid() const { return grid; }
  /// The number of steps in each sum.
  Size getDepth() const { return countElements(depth); }

  /// Whether neighbouring steps are neighbours in memory.
  bool isRowOperandAlongSum() const;
  bool isColumnOperandAlongSum() const;

  /// A factor at one step. It is zero where `mask` does not hold, and the step may then be any.
  mlir::Value readRow(const Size &row, const Size &step, const Condition &mask = {});
  mlir::Value readColumn(const Slot &column, const Size &step, const Condition &mask = {});

  /// The thread's tile is row-major.
  Values readStarts();
  Values createZeros();
  Values addOuterProduct(const Values &rows, const Values &columns, const Values &sums);
  /// Reads the tile's own factors at one step, and adds their outer product.
  Values addStep(const Size &step, const Values &sums, const Condition &mask = {});
  Values add(const Values &lhs, const Values &rhs);
  /// Runs the epilogue on the finished sums.
  void store(const Values &sums);

private:
  mlir::Value read(mlir::OpOperand *operand, const Indices &element, const Indices &steps,
                   const Condition &mask);
  Indices getOperandIndices(mlir::OpOperand *operand, const Indices &element,
                            const Indices &steps) const;
  bool hasPaddedColumns() const;
  Indices locateColumn(const Slot &column) const;

  KernelBuilder &kernel;
  graph::DispatchOp dispatch;
  mutable mlir::linalg::GenericOp generic;
  mlir::OpOperand *rowOperand, *columnOperand;
  llvm::ArrayRef<int64_t> reduced;
  Shape depth;
  TensorReader reader;
  TileGrid grid;
  bool isPadded;
  /// The indices of the tile's elements, and of one in each of its columns.
  std::vector<Indices> elements, columnHeads;
};

/// The thread's sums, without their starts, by way of shared memory.
Values multiplyStaged(KernelBuilder &kernel, Product &product);

} // namespace modelc
