// A thread keeps the bits of its columns, and walks down the rows of its block. One test lets it
// pass a row that shares no bit with any of them. In the others it replaces only the vectors that
// do, so the memory of the rest is never touched.
#include "compiler/Codegen/Emit/Edges.h"
#include "compiler/Codegen/Routines/Routines.h"

using namespace mlir;

namespace modelc {

void emitUpdate(KernelBuilder &kernel, graph::UpdateOp op, TensorReader &reader, const Size &block,
                const Storer &store) {
  Shape shape = getShape(op.getType()), blocks = op.getBlocks();
  Size rows = shape.end()[-2], columns = shape.back();
  auto height = static_cast<int64_t>(op.getHeight()), width = static_cast<int64_t>(op.getWidth());
  int64_t vector = !kernel.simd && isMultipleOf(columns, 4) && width % 4 == 0 ? 4 : 1;
  // The threads that a narrow block leaves over take rows of their own.
  int64_t lanes = kernel.simd
                      ? kernel.team
                      : std::min<int64_t>(kernel.team, llvm::bit_ceil<uint64_t>(width / vector));
  int64_t stacked = kernel.team / lanes;
  Indices origin = delinearize(block, blocks), batch(origin.begin(), origin.end() - 2);
  Size top = kernel.rename(origin.end()[-2], blocks.end()[-2]) * height;
  Size left = kernel.rename(origin.back(), blocks.back()) * width;

  auto at = [&](const Indices &last) {
    Indices indices = batch;
    llvm::append_range(indices, last);
    return indices;
  };
  auto readBits = [&](Value tensor, const Slot &slot) {
    ScalarValue bits(kernel.ops, reader.read(tensor, at({slot.index})));
    Value inside = kernel.emitCondition(slot.inside);
    return inside ? select({kernel.ops, inside}, bits, bits.constant(0)) : bits;
  };
  auto ifShared = [&](const ScalarValue &a, const ScalarValue &b, function_ref<void()> body) {
    kernel.guard({kernel.bind(a & b, INT32_MAX, /*differsByLane=*/true) - 1}, body);
  };

  struct Vector {
    Indices columns;
    ScalarValue bits;
  };
  std::vector<Vector> own;
  ScalarValue any = kernel.getScalar(0);
  for (int64_t start = 0; start < width; start += lanes * vector) {
    Vector &each = own.emplace_back(Vector{{}, kernel.getScalar(0)});
    for (int64_t element = 0; element < vector; ++element) {
      Slot slot = keepInside(kernel, left + start + mod(kernel.getLane(), lanes) * vector + element,
                             columns, kernel.simd ? lanes : vector);
      each.columns.push_back(slot.index);
      each.bits = each.bits | readBits(op.getColumnBits(), slot);
    }
    any = any | each.bits;
  }

  auto replace = [&](const Size &row, const Indices &some) {
    auto values = llvm::map_to_vector(
        some, [&](const Size &column) { return reader.read(op.getNext(), at({row, column})); });
    for (auto [value, column] : llvm::zip(values, some))
      store(value, 0, linearize(at({row, column}), shape));
  };
  // A driver would not move the loads of a row's bits across the stores of the row before.
  int64_t steps = llvm::divideCeilSigned(height, stacked);
  int64_t together = std::min(steps, graph::UpdateOp::kRowsAtOnce);
  auto takeRows = [&](const Size &round, const Values &none) {
    std::vector<std::pair<Size, ScalarValue>> lines;
    for (int64_t step = 0; step < together; ++step) {
      Size down = (round * together + step) * stacked + floorDiv(kernel.getLane(), lanes);
      Slot slot = keepInside(kernel, top + down, rows);
      slot.inside.push_back(height - 1 - down);
      lines.emplace_back(slot.index, readBits(op.getRowBits(), slot));
    }
    for (const auto &line : lines)
      ifShared(line.second, any, [&] {
        for (const Vector &each : own)
          if (own.size() == 1)
            replace(line.first, each.columns);
          else
            ifShared(line.second, each.bits, [&] { replace(line.first, each.columns); });
      });
    return none;
  };
  kernel.loop(llvm::divideCeilSigned(steps, together), 1, {}, takeRows, /*isIndependent=*/true);
}

} // namespace modelc
