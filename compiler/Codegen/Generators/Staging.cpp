#include "compiler/Codegen/Generators/Staging.h"

#include "compiler/Target/TilingLimits.h"
#include "dialects/Tile/Registers.h"

#include <numeric>

using namespace mlir;

namespace modelc {

static constexpr int64_t kStepsInRun = 16, kMatricesInRun = 2;

Staging::Staging(const Form &result, int64_t steps, int64_t subgroups, base::DotAttr matrices,
                 int64_t copies)
    : accumulators(result) {
  MLIRContext *context = result.layout.getContext();
  // The strides count vectors of four.
  auto inSharedMemory = [&](int64_t rows, int64_t columns, int64_t rowStride, int64_t fourStride,
                            bool isTransposed = false) {
    Indices at = indicesOf(Shape{rows, columns});
    if (isTransposed)
      std::swap(at[0], at[1]);
    Size offset = (at[0] * rowStride + floorDiv(at[1], 4) * fourStride) * 4 + mod(at[1], 4);
    auto map = base::IndexMapAttr::get(context, {rows, columns}, {recombine(offset)});
    return Form{rows, columns, tile::SharedAttr::get(context, map, copies)};
  };
  StageLayout layout(result.rows, result.columns, steps, subgroups, matrices);
  lhs = inSharedMemory(result.rows, steps, layout.rowStride, layout.quadStride);
  rhs = inSharedMemory(steps, result.columns,
                       layout.isRhsTransposed ? layout.rowStride : layout.stepStride, 1,
                       layout.isRhsTransposed);
  if (subgroups != 0)
    accumulators.layout =
        tile::MatrixAttr::get(context, matrices, layout.gridRows, layout.gridColumns);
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
  size_t axis = tile::getVectorAxis(cast<tile::SharedAttr>(staged.layout));
  int64_t vectors[] = {staged.rows, staged.columns};
  vectors[axis] /= 4;
  Shape domain = {threads, staged.rows * staged.columns / threads};
  Indices at = indicesOf(domain);
  Size turn = floorDiv(at[1], 4) * threads + at[0];
  Indices place = {alongRows ? floorDiv(turn, vectors[1]) : mod(turn, vectors[0]),
                   alongRows ? mod(turn, vectors[1]) : floorDiv(turn, vectors[0])};
  place[axis] = place[axis] * 4 + mod(at[1], 4);
  MLIRContext *context = staged.layout.getContext();
  auto map = base::IndexMapAttr::get(context, domain, place);
  return {staged.rows, staged.columns, tile::ThreadsAttr::get(context, map, axis == 1 ? 4 : 1)};
}

} // namespace modelc
