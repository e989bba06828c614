// The tiling attributes, and what a dispatch's tilings must satisfy.
#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc::graph {

using ErrorEmitter = function_ref<InFlightDiagnostic()>;

LogicalResult verifyGrid(ErrorEmitter emitError, const Grid &grid) {
  if (std::min({grid.workgroup, grid.lanes, grid.rows, grid.columns, grid.vector, grid.unroll,
                grid.band, grid.slices, grid.splits, grid.group, grid.patch}) < 1)
    return emitError() << "every count must be positive";
  if (!llvm::isPowerOf2_64(grid.lanes) || grid.workgroup % grid.lanes != 0)
    return emitError() << "lanes must be a power of two that divides the workgroup";
  if (grid.simd && (grid.workgroup != grid.lanes * grid.stacked || grid.vector != 1))
    return emitError() << "a SIMD workgroup holds one tile, with vectors of one element";
  if (!llvm::isPowerOf2_64(grid.slices) || grid.workgroup % (grid.lanes * grid.slices) != 0 ||
      (grid.splitRows && grid.slices > 1))
    return emitError() << "slices must be a power of two of whole groups of lanes";
  return success();
}

Grid MapTilingAttr::getGrid() const {
  return {.workgroup = getWorkgroup(),
          .lanes = getLanes(),
          .rows = getRows(),
          .columns = getColumns(),
          .vector = getVector(),
          .unroll = getUnroll(),
          .simd = getSimd(),
          .patch = getPatch()};
}

LogicalResult MapTilingAttr::verify(ErrorEmitter emitError, int64_t workgroup, int64_t lanes,
                                    int64_t rows, int64_t columns, int64_t vector, int64_t unroll,
                                    bool simd, int64_t patch) {
  if (patch < 1 || rows % patch != 0)
    return emitError() << "a patch must divide the rows";
  return verifyGrid(emitError, {workgroup, lanes, rows, columns, vector, unroll, 1, simd});
}

Grid RowTilingAttr::getGrid() const {
  return {.workgroup = getWorkgroup(),
          .lanes = getLanes(),
          .vector = getVector(),
          .unroll = getUnroll(),
          .simd = getSimd(),
          .splitRows = getSplitRows()};
}

LogicalResult RowTilingAttr::verify(ErrorEmitter emitError, int64_t workgroup, int64_t lanes,
                                    int64_t vector, int64_t unroll, bool splitRows, bool simd) {
  if (vector > 1 && !splitRows)
    return emitError() << "vectors lie along a row, which the lanes must then share";
  return verifyGrid(emitError, {workgroup, lanes, 1, 1, vector, unroll, 1, simd});
}

Grid ContractionTilingAttr::getGrid() const {
  return {.workgroup = getWorkgroup(),
          .lanes = getLanes(),
          .rows = getRows(),
          .columns = getColumns(),
          .vector = getVector(),
          .unroll = getUnroll(),
          .band = getBand(),
          .simd = getSimd(),
          .splitRows = getSplitRows(),
          .slices = getSlices(),
          .stacked = getStage() != 0 ? getWorkgroup() / getLanes() : 1,
          .isWide = !getSplitRows(),
          .splits = getSplits()};
}

LogicalResult ContractionTilingAttr::verify(ErrorEmitter emitError, int64_t workgroup,
                                            int64_t lanes, int64_t rows, int64_t columns,
                                            int64_t vector, int64_t unroll, int64_t band,
                                            bool splitRows, bool simd, int64_t slices,
                                            int64_t stage, int64_t buffers, int64_t matrix,
                                            int64_t splits, bool half, bool) {
  if (half && (matrix != 0 || vector != 4 || slices > 1 || splitRows))
    return emitError() << "pairs of f16 need vectors of four, and neither matrices nor slices";
  if (std::min(buffers, splits) < 1 || std::min(stage, matrix) < 0)
    return emitError() << "every count must be positive";
  if (stage != 0 && (stage % 4 != 0 || vector != 4 || buffers > 2 || slices > 1 || splitRows))
    return emitError() << "a stage holds vectors of four in one or two buffers, and is not split";
  if (stage == 0 && (buffers != 1 || matrix != 0))
    return emitError() << "buffers and matrices need a stage";
  return verifyGrid(
      emitError, {workgroup, lanes, rows, columns, vector, unroll, band, simd, splitRows, slices});
}

Grid AttentionTilingAttr::getGrid() const {
  return {.workgroup = getWorkgroup(),
          .lanes = getLanes(),
          .rows = getRows(),
          .columns = getColumns(),
          .vector = getVector(),
          .unroll = getKeys(),
          .simd = getSimd(),
          .slices = getSlices(),
          .stacked = getWorkgroup() / (getLanes() * getSlices()),
          .splits = getSplits(),
          .group = getGroup()};
}

LogicalResult AttentionTilingAttr::verify(ErrorEmitter emitError, int64_t workgroup, int64_t lanes,
                                          int64_t rows, int64_t columns, int64_t vector,
                                          int64_t keys, int64_t slices, int64_t group,
                                          int64_t splits, int64_t stage, int64_t matrix, bool half,
                                          bool splitDepth, bool simd) {
  if (std::min(lanes, slices) < 1 || std::min(stage, matrix) < 0)
    return emitError() << "every count must be positive";
  if (splitDepth ? workgroup != lanes || rows != 1 : lanes > 1 && keys % 4 != 0)
    return emitError() << "lanes must share the depth of one query, or take keys in fours";
  if (stage % 4 != 0 || (stage == 0 ? matrix != 0 : vector != 4 || slices > 1 || lanes == 1))
    return emitError() << "matrices need a stage, and a stage needs one team with vectors of four";
  if (half && (matrix != 0 || vector != 4 || keys % 4 != 0))
    return emitError() << "pairs of f16 need vectors of four, and no matrices";
  return verifyGrid(emitError, {workgroup, lanes, rows, columns, vector, keys, 1, simd, false,
                                slices, workgroup / (lanes * slices), true, splits, group});
}

Grid SparseTilingAttr::getGrid() const {
  return {.workgroup = getWorkgroup(),
          .lanes = getLanes(),
          .columns = getColumns(),
          .vector = getVector(),
          .unroll = getUnroll(),
          .band = getBand(),
          .simd = getSimd()};
}

LogicalResult SparseTilingAttr::verify(ErrorEmitter emitError, int64_t workgroup, int64_t lanes,
                                       int64_t columns, int64_t vector, int64_t unroll,
                                       int64_t band, bool simd) {
  return verifyGrid(emitError, {workgroup, lanes, 1, columns, vector, unroll, band, simd});
}

LogicalResult verifyTiling(DispatchOp dispatch, TilingAttr tiling) {
  base::TargetAttr target = getTarget(dispatch);
  Grid grid = tiling.getGrid();
  if (!dispatch.getAxes())
    return dispatch.emitOpError("has a tiling but no axes");
  if (grid.workgroup > target.getWorkgroupSize())
    return dispatch.emitOpError("has a workgroup above the target's limit of ")
           << target.getWorkgroupSize();
  if (grid.simd && grid.workgroup != target.getSimdWidth())
    return dispatch.emitOpError("has SIMD lanes that are not the target's subgroup");
  AxesAttr axes = dispatch.getAxesAttr();
  Axes all;
  for (DenseI64ArrayAttr list : {axes.getBatch(), axes.getRows(), axes.getColumns()})
    llvm::append_range(all, list.asArrayRef());
  bool isRow = isa<RowTilingAttr>(tiling);
  if (isRow)
    llvm::append_range(all, axes.getReduced().asArrayRef());
  Shape shape = dispatch.getDomain();
  if (!std::ranges::is_permutation(all, allAxes(shape.size())))
    return dispatch.emitOpError("must list each axis once");
  if (!isMultipleOf(countElements(pick(shape, axes.getBatch().asArrayRef())), grid.group))
    return dispatch.emitOpError("has groups that do not divide its batch");
  // These guard each element of a vector that hangs over the edge.
  if (grid.vector == 1 || isa<ContractionTilingAttr, AttentionTilingAttr>(tiling))
    return success();
  if (isRow)
    shape = getLoopExtents(findOp(dispatch, isRowReduction));
  DenseI64ArrayAttr along = isRow ? axes.getReduced() : axes.getColumns();
  if (!isMultipleOf(countElements(pick(shape, along.asArrayRef())), grid.vector))
    return dispatch.emitOpError("has vectors that do not divide its columns");
  return success();
}

} // namespace modelc::graph
