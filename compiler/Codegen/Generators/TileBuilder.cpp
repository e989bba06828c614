#include "compiler/Codegen/Generators/TileBuilder.h"

#include "compiler/Analysis/Texels.h"

using namespace mlir;

namespace modelc {

static tile::TileType getTile(Value value) { return cast<tile::TileType>(value.getType()); }

TileBuilder::TileBuilder(tile::FuncOp function, graph::DispatchOp dispatch)
    : ops(function.getContext()), location(function.getLoc()), function(function),
      dispatch(dispatch) {
  dispatch.getGroup().cloneInto(&function.getCode(), clones);
  function.getBody()->back().erase();
  ops.setInsertionPointToEnd(function.getBody());
  if (llvm::any_of(dispatch.getInputs(), [](Value input) { return findTexels(input); }))
    function->setAttr(kTexelsAttribute,
                      ops.getArrayAttr(llvm::map_to_vector(dispatch.getInputs(), [&](Value input) {
                        Attribute port = findTexels(input).getPort();
                        return port ? port : ops.getUnitAttr();
                      })));
}

Size TileBuilder::bind(Value index, const Size &extent) {
  indices.push_back(index);
  return Size::index(static_cast<int>(indices.size()) - 1,
                     extent.hasIndex() ? extent.getMax() : extent);
}

std::pair<Tiles, base::IndexMapAttr> TileBuilder::toMap(const Shape &formulas, const Indices &bound,
                                                        const Shape &extents) {
  std::map<int, Size> used;
  for (const Size &formula : formulas)
    formula.forEachLeaf([&](const Atom &leaf) {
      if (leaf.hasIndex && indices[leaf.id])
        used.emplace(leaf.id, leaf.lhs);
    });
  Tiles operands;
  Shape domain;
  Indices renamed(indices.size());
  for (const auto &[id, extent] : used) {
    operands.push_back(indices[id]);
    renamed[id] = Size::index(static_cast<int>(domain.size()), extent);
    domain.push_back(extent);
  }
  for (auto [index, extent] : llvm::zip(bound, extents)) {
    if (const Atom *atom = index.asAtom())
      renamed[atom->id] = Size::index(static_cast<int>(domain.size()), extent);
    domain.push_back(extent);
  }
  Shape results;
  for (const Size &formula : formulas)
    results.push_back(formula.substituteIndices(renamed));
  return {operands, base::IndexMapAttr::get(ops.getContext(), domain, results)};
}

Size TileBuilder::getId(const Size &tiles) {
  function.setTilesAttr(base::SizeAttr::get(ops.getContext(), tiles));
  return bind(tile::IdOp::create(ops, location), tiles);
}

Size TileBuilder::getPart() {
  auto parts = static_cast<int64_t>(function.getParts());
  return parts == 1 ? 0 : bind(tile::PartOp::create(ops, location), parts);
}

Size TileBuilder::rename(const Size &size, const Size &extent) {
  if (size.isConstant() || extent.getMax() <= 1)
    return size.isConstant() ? size : 0;
  auto [operands, map] = toMap({size, extent});
  return bind(tile::IndexOp::create(ops, location, operands, map), extent);
}

Size TileBuilder::extract(Value source, const Size &extent) {
  return bind(
      tile::ExtractOp::create(ops, location, source, base::SizeAttr::get(ops.getContext(), extent)),
      extent);
}

Value TileBuilder::addInput(Type tensor) {
  return function.getBody()->addArgument(tensor, location);
}

Value TileBuilder::view(Value tensor, const Matrices &matrices) {
  return graph::ViewOp::create(ops, location, clones.lookupOrDefault(tensor), matrices.shape,
                               matrices.locate(indicesOf(matrices.shape)));
}

Value TileBuilder::read(Value tensor, const Indices &origin, const Form &form, const Given &given) {
  auto [operands, map] = toMap(origin);
  Tiles known, tiles;
  for (auto [each, tile] : given) {
    known.push_back(clones.lookup(each));
    tiles.push_back(tile);
  }
  return tile::ReadOp::create(ops, location, form.of(getLoadedType(getElementType(tensor))), tensor,
                              operands, map, form.rowEdge, form.columnEdge, known, tiles);
}

void TileBuilder::writeResults(const Matrices &matrices, const Indices &origin, const Form &form,
                               const Given &given) {
  auto readAll = [&](Value tensor) { return read(view(tensor, matrices), origin, form, given); };
  // All loads come before the first store, which a driver would not move them across.
  SmallVector<std::pair<Value, Value>> tiles;
  for (Value yielded : dispatch.getBody()->getTerminator()->getOperands()) {
    auto scatter = yielded.getDefiningOp<graph::ScatterOp>();
    Value values = readAll(scatter ? scatter.getValues() : yielded);
    tiles.emplace_back(values, scatter ? readAll(scatter.getOffsets()) : Value());
  }
  auto [operands, map] = toMap(origin);
  for (auto [number, each] : llvm::enumerate(tiles)) {
    auto scatter = dispatch.getYielded(number).getDefiningOp<graph::ScatterOp>();
    Indices at = matrices.locate(indicesOf(matrices.shape));
    Indices place = {scatter ? getShape(scatter)[0] : dispatch.getStoredOffset(number, at)};
    Texels texels = findTexels(dispatch.getResult(number));
    // For the domain's own indices, the divisions are surest to cancel.
    if (Shape domain = dispatch.getDomain(); texels)
      place = base::IndexMapAttr::get(
                  ops.getContext(), domain,
                  texels.locate(dispatch.getStoredOffset(number, indicesOf(domain))))
                  .apply(at);
    auto write = tile::WriteOp::create(
        ops, location, each.first, number, operands, map, form.rowEdge, form.columnEdge,
        base::IndexMapAttr::get(ops.getContext(), matrices.shape, place), each.second,
        scatter && scatter.getLargest());
    if (texels)
      write->setAttr(kTexelsAttribute, texels.getPort());
  }
}

void TileBuilder::write(Value tile, const Indices &origin, const Shape &shape, const Size &place) {
  auto [operands, map] = toMap(origin);
  tile::WriteOp::create(ops, location, tile, 0, operands, map, tile::Edge::Clamp, tile::Edge::Clamp,
                        base::IndexMapAttr::get(ops.getContext(), shape, {place}), Value(), false);
}

void TileBuilder::runRoutine(const Size &workgroups) {
  function.setTilesAttr(base::SizeAttr::get(ops.getContext(), workgroups));
  tile::RoutineOp::create(ops, location,
                          clones.lookup(dispatch.getRoutine().getOperation())->getResults());
}

void TileBuilder::fill(Region &region, ArrayRef<Type> elements, Formula formula) {
  OpBuilder::InsertionGuard restore(ops);
  Block *body = ops.createBlock(&region);
  auto arguments = llvm::map_to_vector(elements, [&](Type element) {
    return ScalarValue(ops, body->addArgument(element, location));
  });
  tile::YieldOp::create(ops, location, formula(arguments));
}

Value TileBuilder::splat(TypedAttr value, const Form &form) {
  return tile::SplatOp::create(ops, location, form.of(value.getType()), value);
}

Value TileBuilder::convert(Value source, const Form &form, Type element) {
  return tile::ConvertOp::create(ops, location, form.of(element), source, Value());
}

Value TileBuilder::slice(Value source, size_t axis, const Size &first, int64_t count) {
  tile::TileType type = getTile(source);
  Shape shape = {type.getRows(), type.getColumns()}, origin(2);
  if (std::exchange(shape[axis], count) == count)
    return source;
  origin[axis] = first;
  Indices offsets = cast<tile::SharedAttr>(type.getLayout()).getMap().apply(indicesOf(shape));
  auto layout = tile::SharedAttr::get(ops.getContext(),
                                      base::IndexMapAttr::get(ops.getContext(), shape, offsets), 1);
  auto [operands, map] = toMap(origin);
  Form form = {shape[0].getMax(), shape[1].getMax(), layout};
  return tile::SliceOp::create(ops, location, form.of(type.getElement()), source, operands, map);
}

Value TileBuilder::map(const Tiles &inputs, Formula formula, Type element) {
  tile::TileType first = getTile(inputs[0]);
  Form form = {first.getRows(), first.getColumns(), first.getLayout()};
  auto op = tile::MapOp::create(ops, location, element ? form.of(element) : first, inputs);
  fill(op.getFormula(),
       llvm::map_to_vector(inputs, [](Value v) { return getTile(v).getElement(); }), formula);
  return op;
}

Value TileBuilder::roundToHalves(Value tile) {
  Type half = ops.getF16Type();
  return map({tile}, [&](Scalars x) { return x[0].convert<arith::TruncFOp>(half); }, half);
}

Value TileBuilder::where(function_ref<Shape(const Size &, const Size &)> condition, Value inside,
                         Value outside, const Form &form) {
  Size row = bind({}, form.rows), column = bind({}, form.columns);
  auto [operands, map] = toMap(condition(row, column), {row, column}, {form.rows, form.columns});
  return tile::WhereOp::create(ops, location, form.of(getTile(inside).getElement()), operands, map,
                               inside, outside);
}

tile::DotOp TileBuilder::dot(Value lhs, Value rhs, Value accumulator) {
  return tile::DotOp::create(ops, location, accumulator.getType(), lhs, rhs, accumulator,
                             UnitAttr(), IntegerAttr());
}

Value TileBuilder::reduce(Value input, int64_t axis, const Form &form, Formula combiner) {
  Type element = getTile(input).getElement();
  auto op = tile::ReduceOp::create(ops, location, form.of(element), input, Value(), axis);
  fill(op.getCombiner(), {element, element}, combiner);
  return op;
}

Value TileBuilder::reduce(Value input, int64_t axis, Value start, Formula combiner) {
  tile::TileType type = getTile(start);
  Value result =
      reduce(input, axis, Form{type.getRows(), type.getColumns(), type.getLayout()}, combiner);
  result.getDefiningOp<tile::ReduceOp>().getStartMutable().assign(start);
  return result;
}

Tiles TileBuilder::combine(const Tiles &inputs, Formula combiner, bool onlyFirst) {
  Type element = getTile(inputs[0]).getElement();
  auto op =
      tile::CombineOp::create(ops, location, ValueRange(inputs).getTypes(), inputs, onlyFirst);
  fill(op.getCombiner(), {element, element}, combiner);
  return op.getResults();
}

Tiles TileBuilder::loop(const Size &count, int64_t unroll, const Tiles &initial, LoopBody body,
                        bool prefetches) {
  if (count.getMax() <= 0)
    return initial;
  if (count == 1)
    return body(0, initial);
  auto [operands, map] = toMap({count});
  auto op = tile::LoopOp::create(ops, location, ValueRange(initial).getTypes(), operands, map,
                                 unroll, prefetches, initial);
  OpBuilder::InsertionGuard restore(ops);
  Block *block = ops.createBlock(&op.getIteration(), {}, ops.getIndexType(), location);
  Tiles carried = llvm::map_to_vector(
      initial, [&](Value tile) -> Value { return block->addArgument(tile.getType(), location); });
  tile::YieldOp::create(ops, location, body(bind(block->getArgument(0), count), carried));
  return op.getResults();
}

} // namespace modelc
