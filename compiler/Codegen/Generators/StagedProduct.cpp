// A workgroup computes one block of the product. Its threads together copy a stage of both operands
// into shared memory, each a few vectors, and then all multiply from there:
//
//   stage(load(0)); barrier
//   for i in stages:
//     next = load(i + 1)      // in flight while the thread multiplies
//     multiply(i)
//     stage(next); barrier    // into the other buffer; with only one, after a barrier of its own
//
// So a window's index arithmetic, padding and any prologue are paid once for a whole block. Steps
// beyond the end of the sum are staged as zeros.
#include "compiler/Codegen/Generators/Product.h"
#include "compiler/Target/TilingLimits.h"

using namespace mlir;

namespace modelc {
namespace {

class StagedProduct {
public:
  StagedProduct(KernelBuilder &kernel, Product &product)
      : kernel(kernel), product(product), tiling(kernel.tiling),
        target(getTarget(kernel.ops.getBlock()->getParentOp())), layout(tiling, target),
        element(tiling.getMatrix() != 0 ? kernel.ops.getF16Type() : kernel.ops.getF32Type()),
        rowMemory(kernel.createShared(tiling.getBuffers() * layout.rowVectors * 4, element)),
        columnMemory(kernel.createShared(tiling.getBuffers() * layout.columnVectors * 4, element)) {
  }

  Values run() {
    bool onUnit = tiling.getMatrix() != 0;
    Size stages = max(ceilDiv(product.getDepth(), tiling.getStage()), 1);
    stage(load(0), 0);
    kernel.barrier();
    Values start = onUnit ? createMatrices() : product.createZeros();
    Values sums = kernel.loop(stages, 1, start, [&](const Size &index, Values sums) {
      // The last trip loads its own stage again, which is cheaper than a second copy of the code.
      std::vector<Vector> next;
      if (stages != 1)
        next = load(kernel.rename(min(index + 1, stages - 1), stages));
      Size buffer = mod(index, tiling.getBuffers());
      sums = onUnit ? multiplyOnUnit(buffer, sums) : multiply(buffer, sums);
      if (next.empty())
        return sums;
      if (tiling.getBuffers() == 1)
        kernel.barrier();
      stage(next, mod(index + 1, tiling.getBuffers()));
      kernel.barrier();
      return sums;
    });
    return onUnit ? dealMatrices(sums) : sums;
  }

private:
  struct Vector {
    Value memory;
    Size place;
    Values values;
  };

  /// This thread's cells of a grid. Neighbouring threads go along the second axis, or else the
  /// first: whichever is contiguous in memory.
  std::vector<std::pair<Size, Size>> share(int64_t first, int64_t second, bool alongSecond) const {
    std::vector<std::pair<Size, Size>> cells;
    for (int64_t start = 0; start < first * second; start += tiling.getWorkgroup()) {
      Size cell = start + kernel.getThread();
      cells.push_back(alongSecond ? std::pair(floorDiv(cell, second), mod(cell, second))
                                  : std::pair(mod(cell, first), floorDiv(cell, first)));
    }
    return cells;
  }

  /// Elements of one vector share a mask where they can, so that they are still loaded as one.
  Condition isInSum(const Size &step, int64_t vector) const {
    Size depth = product.getDepth();
    if (isMultipleOf(depth, tiling.getStage()) && depth.getBounds().min > 0)
      return {};
    vector = isMultipleOf(depth, vector) ? vector : 1;
    return {floorDiv(depth, vector) - 1 - floorDiv(step, vector)};
  }

  std::vector<Vector> load(const Size &index) {
    const TileGrid &grid = product.getGrid();
    Size first = index * tiling.getStage();
    std::vector<Vector> vectors;
    for (const auto &[row, quad] :
         share(tiling.getHeight(), tiling.getStage() / 4, product.isRowOperandAlongSum())) {
      vectors.push_back({rowMemory, row * layout.rowStride + quad * layout.quadStride});
      for (int64_t i = 0; i < 4; ++i) {
        Size step = first + quad * 4 + i;
        vectors.back().values.push_back(
            product.readRow(grid.getBlockRow(row), step, isInSum(step, 4)));
      }
    }
    for (const auto &[step, position] :
         share(tiling.getStage(), tiling.getWidth() / 4, !product.isColumnOperandAlongSum())) {
      vectors.push_back({columnMemory, step * layout.stepStride + position});
      for (const Slot &column : grid.getBlockVector(position))
        vectors.back().values.push_back(
            product.readColumn(column, first + step, isInSum(first + step, 1)));
    }
    return vectors;
  }

  std::pair<Value, int64_t> locate(Value memory, const Size &buffer, const Size &place) {
    return kernel.emitWithOffset(
        buffer * (memory == rowMemory ? layout.rowVectors : layout.columnVectors) + place);
  }

  void stage(ArrayRef<Vector> vectors, const Size &buffer) {
    for (const Vector &vector : vectors) {
      auto [index, offset] = locate(vector.memory, buffer, vector.place);
      kernel::StageOp::create(kernel.ops, kernel.location, vector.values, vector.memory, index,
                              offset);
    }
  }

  Values fetch(Value memory, const Size &buffer, const Size &place) {
    auto [index, offset] = locate(memory, buffer, place);
    SmallVector<Type> types(4, kernel.ops.getF32Type());
    return kernel::FetchOp::create(kernel.ops, kernel.location, types, memory, index, offset)
        .getResults();
  }

  /// The thread's vectors from one line of the block.
  Values fetchColumns(Value memory, const Size &buffer, const Size &line) {
    Values values;
    for (int64_t column = 0; column < tiling.getColumns(); ++column)
      values.append(fetch(memory, buffer, line + column * tiling.getLanes() + kernel.getLane()));
    return values;
  }

  Size getOwnRow(int64_t row) const {
    return row * tiling.getTilesInGroup() + kernel.getTileInGroup();
  }

  Values multiply(const Size &buffer, Values sums) {
    for (int64_t quad = 0; quad < tiling.getStage() / 4; ++quad) {
      std::array<Values, 4> rowsByStep;
      for (int64_t row = 0; row < tiling.getRows(); ++row)
        for (auto [rows, value] : llvm::zip(
                 rowsByStep, fetch(rowMemory, buffer,
                                   getOwnRow(row) * layout.rowStride + quad * layout.quadStride)))
          rows.push_back(value);
      for (int64_t i = 0; i < 4; ++i)
        sums = product.addOuterProduct(
            rowsByStep[i], fetchColumns(columnMemory, buffer, (quad * 4 + i) * layout.stepStride),
            sums);
    }
    return sums;
  }

  /// The zeros of this subgroup's matrices. It also finds where they lie in the block.
  Values createMatrices() {
    unit = *target.getMatrixUnit();
    Size subgroup = kernel.bind(kernel::SubgroupIdOp::create(kernel.ops, kernel.location),
                                tiling.getMatrix(), /*differsByLane=*/true);
    for (int64_t top = 0; top < tiling.getHeight(); top += layout.sumRows)
      tops.push_back(top + floorDiv(subgroup, layout.gridColumns) * unit.rows);
    for (int64_t left = 0; left < tiling.getWidth(); left += layout.gridColumns * unit.columns)
      lefts.push_back(left / 4 + mod(subgroup, layout.gridColumns) * (unit.columns / 4));
    auto type = kernel::MatrixType::get(element.getContext(), unit.rows, unit.columns,
                                        kernel.ops.getF32Type(), 2);
    return Values(tops.size() * lefts.size(),
                  kernel::MatrixZeroOp::create(kernel.ops, kernel.location, type));
  }

  Values multiplyOnUnit(const Size &buffer, Values sums) {
    MLIRContext *context = element.getContext();
    auto loadMatrix = [&](Type type, Value memory, const Size &place, int64_t stride) -> Value {
      auto [index, offset] = locate(memory, buffer, place);
      return kernel::MatrixLoadOp::create(kernel.ops, kernel.location, type, memory, index, offset,
                                          stride);
    };
    Type lhsType = kernel::MatrixType::get(context, unit.rows, unit.depth, element, 0);
    Type rhsType = kernel::MatrixType::get(context, unit.depth, unit.columns, element, 1);
    for (int64_t step = 0; step < tiling.getStage(); step += unit.depth) {
      auto columns = llvm::map_to_vector(lefts, [&](const Size &left) {
        return loadMatrix(rhsType, columnMemory, step * layout.stepStride + left,
                          layout.stepStride);
      });
      Value *sum = sums.begin();
      for (const Size &top : tops) {
        Value lhs =
            loadMatrix(lhsType, rowMemory, top * layout.rowStride + step / 4, layout.rowStride);
        for (Value rhs : columns) {
          *sum = kernel::MatrixProductOp::create(kernel.ops, kernel.location, lhs, rhs, *sum);
          ++sum;
        }
      }
    }
    return sums;
  }

  /// Which lane holds which element of a matrix is the driver's secret, so the epilogue gets its
  /// sums through shared memory.
  Values dealMatrices(const Values &matrices) {
    Value memory =
        kernel.createShared(layout.sumRows * layout.sumStride * 4, kernel.ops.getF32Type());
    const Value *matrix = matrices.begin();
    Values sums;
    for (size_t round = 0; round < tops.size(); ++round) {
      if (round > 0)
        kernel.barrier();
      for (const Size &left : lefts) {
        auto [index, offset] = kernel.emitWithOffset(tops[0] * layout.sumStride + left);
        kernel::MatrixStoreOp::create(kernel.ops, kernel.location, *matrix++, memory, index, offset,
                                      layout.sumStride);
      }
      kernel.barrier();
      for (int64_t row = 0; row < layout.sumRows / tiling.getTilesInGroup(); ++row)
        sums.append(fetchColumns(memory, 0, getOwnRow(row) * layout.sumStride));
    }
    return sums;
  }

  KernelBuilder &kernel;
  Product &product;
  graph::TilingAttr tiling;
  base::TargetAttr target;
  StageLayout layout;
  Type element;
  Value rowMemory, columnMemory;
  base::TargetAttr::MatrixUnit unit = {};
  /// The first row, and the first vector of columns, of each of the subgroup's matrices.
  std::vector<Size> tops, lefts;
};

} // namespace

Values multiplyStaged(KernelBuilder &kernel, Product &product) {
  return StagedProduct(kernel, product).run();
}

} // namespace modelc
