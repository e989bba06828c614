#include "compiler/Codegen/Generators/Staging.h"

#include "compiler/Target/TilingLimits.h"

#include <numeric>

using namespace mlir;

namespace modelc {

static constexpr int64_t kStepsInRun = 16, kMatricesInRun = 2;

Staging::Staging(base::TargetAttr target, const Form &result, int64_t steps, int64_t subgroups,
                 int64_t copies)
    : accumulators(result) {
  MLIRContext *context = target.getContext();
  // The strides count vectors of four.
  auto inSharedMemory = [&](int64_t rows, int64_t columns, int64_t rowStride, int64_t fourStride) {
    Indices at = indicesOf(Shape{rows, columns});
    Size offset = (at[0] * rowStride + floorDiv(at[1], 4) * fourStride) * 4 + mod(at[1], 4);
    auto map = base::IndexMapAttr::get(context, {rows, columns}, {recombine(offset)});
    return Form{rows, columns, tile::SharedAttr::get(context, map, copies)};
  };
  StageLayout layout(result.rows, result.columns, steps, subgroups);
  lhs = inSharedMemory(result.rows, steps, layout.rowStride, layout.quadStride);
  rhs = inSharedMemory(steps, result.columns, layout.stepStride, 1);
  if (subgroups != 0)
    accumulators.layout =
        tile::MatrixAttr::get(context, target.getMatrixDot(), layout.gridRows, layout.gridColumns);
}

Value Staging::multiply(TileBuilder &t, Value lhs, Value rhs, Value sums) {
  auto matrix = dyn_cast<tile::MatrixAttr>(cast<tile::TileType>(sums.getType()).getLayout());
  int64_t steps = cast<tile::TileType>(lhs.getType()).getColumns();
  int64_t run = std::gcd(steps, matrix ? kMatricesInRun * matrix.getDot().getDepth() : kStepsInRun);
  return t.loop(steps / run, 1, {sums}, [&](const Size &i, const Tiles &before) {
    return Tiles{t.dot(t.slice(lhs, 1, i * run, run), t.slice(rhs, 0, i * run, run), before[0])};
  })[0];
}

Form Staging::shareEvenly(const Form &staged, int64_t threads, bool alongRows) {
  auto [rows, columns] = std::pair(staged.rows, staged.columns);
  Shape domain = {threads, rows * columns / threads};
  Indices at = indicesOf(domain);
  Size turn = floorDiv(at[1], 4) * threads + at[0];
  Size row = alongRows ? floorDiv(turn, columns / 4) : mod(turn, rows);
  Size four = alongRows ? mod(turn, columns / 4) : floorDiv(turn, rows);
  MLIRContext *context = staged.layout.getContext();
  auto map = base::IndexMapAttr::get(context, domain, {row, four * 4 + mod(at[1], 4)});
  return {rows, columns, tile::ThreadsAttr::get(context, map, 4)};
}

} // namespace modelc
