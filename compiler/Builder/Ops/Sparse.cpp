#include "compiler/Builder/Ops/Sparse.h"

#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Builder/Ops/Sorting.h"

namespace modelc {
namespace {

using enum ElementType;

Tensor requireVector(const Tensor &x, std::string_view name) {
  if (x.getRank() != 1)
    refuse("the {0} have the shape {1}, but must be a vector", name, toString(x.getShape()));
  return x;
}

Tensor createProduct(const Tensor &starts, const Tensor &counts, const Tensor &indices,
                     const Tensor &values, const Tensor &table, bool checked) {
  if (table.getRank() != 2 || !isFloat(table.getType()) || table.getType() == Float64)
    refuse("the dense factor is {0}{1}, but must be a matrix of floats of up to 32 bits",
           getName(table.getType()), toString(table.getShape()));
  Builder &builder = table.getBuilder();
  builder.require(table.getExtent(0) - 1, "the dense factor must have a row");
  Shape shape = starts.getShape();
  shape.push_back(table.getExtent(1));
  checkLimits(shape);
  auto operands = llvm::map_to_vector(
      Tensors{starts, counts, indices, castTo(values, Float32), table}, materialize);
  GraphState &graph = builder.getGraph();
  auto product = graph::SparseProductOp::create(
      graph.ops, graph.location, getTensorType(shape, graph.ops.getF32Type()), operands);
  product.setChecked(checked);
  return wrap(builder, table.getType(), product);
}

} // namespace

SparseRows::SparseRows(const Tensor &offsets, const Tensor &indices, const Tensor &values)
    : offsets(narrowPositions(requireVector(offsets, "offsets"))),
      indices(narrowPositions(requireVector(indices, "indices"))),
      values(values ? values : indices.getBuilder().full(Float32, indices.getShape(), 1)),
      rows(max(offsets.getExtent(0) - 1, 0)) {
  offsets.getBuilder().require(offsets.getExtent(0) - 1, "there must be one more offset than rows");
  requireShape(this->values, indices.getShape(), "the values");
  this->values = view(this->values, indices.getShape(), indicesOf(indices.getShape()));
}

Tensor multiplySparse(const SparseRows &sparse, const Tensor &table) {
  Tensor starts = slice(sparse.offsets, 0, 0, sparse.rows);
  return createProduct(starts, slice(sparse.offsets, 0, 1, sparse.rows) - starts, sparse.indices,
                       sparse.values, table, /*checked=*/true);
}

Tensor multiplySkippingZeros(const Tensor &x, const Tensor &table) {
  Builder &builder = x.getBuilder();
  const Size &depth = x.getExtent(-1);
  builder.requireEqual(depth, table.getExtent(0), "the factors differ in depth");
  Shape shape = x.getShape();
  mlir::Value input = materialize(castTo(x, Float32));
  GraphState &graph = builder.getGraph();
  mlir::Type positions = getTensorType(shape, graph.ops.getI32Type());
  shape.back() = 1;
  auto lists = graph::CompactOp::create(graph.ops, graph.location, positions, input.getType(),
                                        getTensorType(shape, graph.ops.getI32Type()), input);
  // Each row is a batch of its own, with one list.
  return squeeze(createProduct(builder.full(Int32, shape, 0),
                               wrap(builder, Int32, lists.getCounts()),
                               wrap(builder, Int32, lists.getPositions()),
                               wrap(builder, Float32, lists.getValues()), table, /*checked=*/false),
                 {-2});
}

Tensor markEntries(const SparseRows &sparse, const Size &columns) {
  Builder &builder = sparse.offsets.getBuilder();
  Shape shape = {sparse.rows, columns};
  Tensor width = builder.known(Int32, {}, {columns});
  Tensor entry = countAlong(builder, sparse.indices.getShape(), 0);
  Tensor counts =
      (sparse.indices >= 0) & (sparse.indices < width) & (entry >= slice(sparse.offsets, 0, 0, 1));
  Tensor places =
      where(counts, bisect(sparse.offsets, entry) * width + sparse.indices, like(entry, -1));
  return reshape(findLastPositions(places, countElements(shape)), shape) >= 0;
}

} // namespace modelc
