#include "compiler/Transforms/Simplify/Stacks.h"

#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {
namespace {

template <typename Uniqued>
intptr_t identify(Uniqued thing) {
  return reinterpret_cast<intptr_t>(thing.getAsOpaquePointer());
}

/// The slice's indices, without the constants by which it differs from its kin.
Indices getRelativeIndices(graph::ViewOp slice) {
  Indices indices = slice.getMap().getResults();
  for (Size &index : indices)
    index = index - index.getConstantTerm();
  return indices;
}

Indices getStart(Value slice) {
  Indices start;
  for (const Size &index : slice.getDefiningOp<graph::ViewOp>().getMap().getResults())
    start.emplace_back(index.getConstantTerm());
  return start;
}

/// The floats that are written into the body of an elementwise op.
SmallVector<arith::ConstantOp> getNumbers(Operation *op) {
  if (!graph::isElementwise(op))
    return {};
  return llvm::filter_to_vector(op->getRegion(0).getOps<arith::ConstantOp>(),
                                [](arith::ConstantOp number) { return number.getType().isF32(); });
}

} // namespace

Stacker::Kind Stacker::classify(Value value) const {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<graph::WeightOp>(op))
    return store ? Kind::Weight : Kind::Single;
  if (isa_and_present<graph::SplatOp>(op))
    return store && getElementType(value).getIntOrFloatBitWidth() == 32 ? Kind::Splat
                                                                        : Kind::Single;
  if (!op || op->getNumOperands() == 0 || constants.getQuantized(value))
    return Kind::Single;
  if (auto view = dyn_cast<graph::ViewOp>(op);
      view && !view.getPad() && view.getInput().getType().hasStaticShape() &&
      !constants.isConstant(value) && !view.getInput().getDefiningOp<graph::ViewInterface>())
    return Kind::Slice;
  return isa<graph::ViewInterface>(op) || constants.isConstant(value) ? Kind::Repeated
                                                                      : Kind::Single;
}

int64_t Stacker::intern(Key key) {
  return numbers.try_emplace(std::move(key), std::ssize(numbers)).first->second;
}

int64_t Stacker::getForm(Value value) {
  if (auto known = forms.find(value); known != forms.end())
    return known->second;
  Kind kind = classify(value);
  Key key = {static_cast<intptr_t>(kind), identify(value.getType())};
  if (kind == Kind::Single) {
    key.push_back(identify(value));
  } else if (kind == Kind::Repeated) {
    key.push_back(getForm(value.getDefiningOp()));
  } else if (kind == Kind::Slice) {
    auto slice = value.getDefiningOp<graph::ViewOp>();
    key.push_back(identify(slice.getInput()));
    key.push_back(identify(base::ShapeAttr::get(value.getContext(), getRelativeIndices(slice))));
  }
  return forms[value] = intern(std::move(key));
}

int64_t Stacker::getForm(Operation *op) {
  Key key;
  DenseMap<Value, intptr_t> locals;
  SmallVector<arith::ConstantOp> free = getNumbers(op);
  op->walk<WalkOrder::PreOrder>([&](Operation *part) {
    key.push_back(identify(part->getName()));
    if (!store || !llvm::is_contained(free, part))
      key.push_back(identify(part->getAttrDictionary()));
    for (Value operand : part->getOperands())
      key.push_back(part == op ? getForm(operand) : locals.lookup(operand));
    for (Region &region : part->getRegions())
      for (Value argument : region.getArguments())
        locals.insert({argument, locals.size()});
    for (Value result : part->getResults()) {
      key.push_back(identify(result.getType()));
      locals.insert({result, locals.size()});
    }
  });
  return intern(std::move(key));
}

Value Stacker::createTable(OpBuilder &builder, Location location, const Shape &shape,
                           const std::vector<int32_t> &table) {
  return graph::WeightOp::create(builder, location, getTensorType(shape, builder.getI32Type()),
                                 store ? store->add(table) : 0);
}

Value Stacker::gatherFlat(OpBuilder &builder, Value source, Value offsets) {
  Shape shape = getShape(offsets), domain = shape;
  domain.push_back(countElements(getShape(source)));
  return graph::GatherOp::create(
      builder, offsets.getLoc(), getTensorType(shape, getElementType(source)), source, offsets,
      base::IndexMapAttr::get(builder.getContext(), domain,
                              delinearize(indicesOf(domain).back(), getShape(source))),
      false);
}

Value Stacker::stackBytes(OpBuilder &builder, ArrayRef<Value> values) {
  Value first = values[0];
  Shape shape = withLeading(std::ssize(values), getShape(first));
  bool areSplats = classify(first) == Kind::Splat;
  std::string bytes;
  for (Value value : values) {
    if (!areSplats) {
      auto key = static_cast<int64_t>(value.getDefiningOp<graph::WeightOp>().getKey());
      bytes += store->get(key).substr(0, getMaxBytes(value.getType()));
      continue;
    }
    TypedAttr number = value.getDefiningOp<graph::SplatOp>().getValue();
    APInt bits = isa<FloatAttr>(number) ? cast<FloatAttr>(number).getValue().bitcastToAPInt()
                                        : cast<IntegerAttr>(number).getValue();
    auto word = std::bit_cast<std::array<char, 4>>(static_cast<uint32_t>(bits.getZExtValue()));
    bytes.append(word.data(), word.size());
  }
  Value weight = graph::WeightOp::create(
      builder, first.getLoc(),
      getTensorType(areSplats ? Shape{shape[0]} : shape, getElementType(first)),
      store->add(Bytes::own(std::move(bytes))));
  if (!areSplats)
    return weight;
  return builder.createOrFold<graph::ViewOp>(first.getLoc(), weight, shape,
                                             Indices{indicesOf(shape)[0]});
}

Value Stacker::stackSlices(OpBuilder &builder, ArrayRef<Value> values) {
  auto first = values[0].getDefiningOp<graph::ViewOp>();
  Location location = first.getLoc();
  Value source = first.getInput();
  Shape shape = withLeading(std::ssize(values), getShape(first.getType()));
  Size number = indicesOf(shape)[0];
  Indices indices = first.mapIndices(getInnerIndices(shape));
  auto starts = llvm::map_to_vector(values, getStart);
  bool isRegular = true;
  std::vector<int32_t> distances;
  for (auto [place, start] : llvm::enumerate(starts)) {
    for (auto [at, zeroth, next] : llvm::zip(start, starts[0], starts[1]))
      isRegular = isRegular && at == zeroth + (next - zeroth) * static_cast<int64_t>(place);
    Size distance = linearize(start, getShape(source)) - linearize(starts[0], getShape(source));
    distances.push_back(static_cast<int32_t>(distance.getConstantTerm()));
  }
  if (isRegular) {
    for (auto [index, zeroth, next] : llvm::zip(indices, starts[0], starts[1]))
      index = index + (next - zeroth) * number;
    return builder.createOrFold<graph::ViewOp>(location, source, shape, indices);
  }
  Type word = builder.getI32Type();
  Value own = graph::IndexOp::create(
      builder, location, getTensorType(shape, word),
      base::IndexMapAttr::get(builder.getContext(), shape, {linearize(indices, getShape(source))}));
  Value shift = builder.createOrFold<graph::ViewOp>(
      location, createTable(builder, location, {shape[0]}, distances), shape, Indices{number});
  return gatherFlat(builder, source,
                    graph::createElementwise(builder, location, shape, word, {own, shift},
                                             [&](OpBuilder &inner, ValueRange pair) {
                                               return arith::AddIOp::create(inner, location, pair);
                                             }));
}

BatchOperand Stacker::stack(OpBuilder &builder, ArrayRef<Value> values) {
  if (llvm::all_equal(values))
    return {values[0], false};
  Kind kind = classify(values[0]);
  if (kind == Kind::Slice)
    return {stackSlices(builder, values), true};
  if (kind != Kind::Repeated)
    return {stackBytes(builder, values), true};
  auto ops = llvm::map_to_vector(values, [](Value value) { return value.getDefiningOp(); });
  return {stackResults(builder, ops)[0], true};
}

SmallVector<Value> Stacker::stackResults(OpBuilder &builder, ArrayRef<Operation *> ops) {
  SmallVector<BatchOperand> operands;
  for (unsigned place : llvm::seq(ops[0]->getNumOperands()))
    operands.push_back(stack(
        builder, llvm::map_to_vector(ops, [&](Operation *op) { return op->getOperand(place); })));
  SmallVector<Value> results = createBatch(builder, ops[0], std::ssize(ops), operands);
  if (graph::isElementwise(ops[0]))
    stackNumbers(results[0].getDefiningOp<linalg::GenericOp>(), ops);
  return results;
}

void Stacker::stackNumbers(linalg::GenericOp batch, ArrayRef<Operation *> ops) {
  auto all = llvm::map_to_vector(ops, getNumbers);
  OpBuilder builder(batch);
  Shape shape = getShape(batch.getResult(0));
  for (auto [place, number] : llvm::enumerate(getNumbers(batch))) {
    std::vector<int32_t> bits;
    for (auto &own : all)
      bits.push_back(std::bit_cast<int32_t>(
          cast<FloatAttr>(own[place].getValue()).getValue().convertToFloat()));
    if (llvm::all_equal(bits))
      continue;
    Value weight = graph::WeightOp::create(
        builder, batch.getLoc(), getTensorType({shape[0]}, number.getType()), store->add(bits));
    number.replaceAllUsesWith(
        batch.getBody()->insertArgument(batch.getNumDpsInputs(), number.getType(), batch.getLoc()));
    number.erase();
    batch.getInputsMutable().append(builder.createOrFold<graph::ViewOp>(
        batch.getLoc(), weight, shape, Indices{indicesOf(shape)[0]}));
    batch.setIndexingMapsAttr(builder.getAffineMapArrayAttr(SmallVector<AffineMap>(
        batch->getNumOperands(), builder.getMultiDimIdentityMap(shape.size()))));
  }
}

} // namespace modelc
