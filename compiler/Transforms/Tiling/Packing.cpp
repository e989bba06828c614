// The packing is the end of the recipe, back as far as its ops only move elements or are marked
// with `kPackingAttribute`. A final rounding to f16 moves to the source, so the device rounds
// nothing.
#include "compiler/Transforms/Tiling/Packing.h"

#include "compiler/Analysis/Quantized.h"
#include "compiler/Transforms/Tiling/Fields.h"
#include "compiler/Weights/Recipes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace modelc {
namespace {

constexpr int64_t kWorkgroup = 64;

bool onlyRounds(Operation *op) {
  return graph::isElementwise(op) && op->getNumOperands() == 2 &&
         cast<linalg::GenericOp>(op).getBody()->getOperations().size() == 2 &&
         isa<arith::TruncFOp>(cast<linalg::GenericOp>(op).getBody()->front()) &&
         getElementType(op->getOperand(0)).isF32() && getElementType(op->getResult(0)).isF16();
}

/// The low bits that a packing op keeps of its inputs, or zero for any other op.
int64_t getKeptBits(Operation *op) {
  if (auto bits = op->getAttrOfType<IntegerAttr>(graph::kPackingAttribute))
    return bits.getInt();
  return packsBytes(op) ? 8 : 0;
}

bool onlyMoves(Operation *op) {
  auto view = dyn_cast<graph::ViewInterface>(op);
  return view && (!view.getPadValue() ||
                  view.getPadValue() == Builder(op).getZeroAttr(view.getPadValue().getType()));
}

/// Joins neighbours. Axes at the end become one, until their elements fill whole words.
Value joinNeighbours(OpBuilder &builder, Value tensor, int64_t bits) {
  int64_t perWord = 32 / bits;
  Shape shape = getShape(tensor);
  Size line = 1;
  while (!shape.empty() && !isMultipleOf(line, perWord)) {
    line = line * shape.back();
    shape.pop_back();
  }
  shape.push_back(line);
  Value lines = graph::ReshapeOp::create(builder, tensor.getLoc(), tensor, shape);
  shape.back() = ceilDiv(line, perWord);
  SmallVector<Value> fields;
  for (int64_t field = 0; field < perWord; ++field) {
    Indices at = indicesOf(shape);
    at.back() = at.back() * perWord + field;
    fields.push_back(graph::ViewOp::create(builder, tensor.getLoc(), lines, shape, at,
                                           builder.getI32IntegerAttr(0)));
  }
  return joinFields(builder, fields, bits);
}

/// The offset in `source` of an element of a chain of views.
std::optional<Size> findOffset(Value value, Indices indices, Value source) {
  for (; value != source; value = value.getDefiningOp()->getOperand(0)) {
    auto view = value.getDefiningOp<graph::ViewInterface>();
    if (!view)
      return std::nullopt;
    indices = view.mapIndices(indices);
  }
  return recombine(linearize(indices, getShape(source)));
}

} // namespace

std::optional<Packing> Packing::split(Value packed) {
  Packing packing;
  for (Operation &op : *packed.getParentBlock())
    if (isa<graph::WeightOp>(op) || llvm::any_of(op.getOperands(), [&](Value operand) {
          return packing.weighted.contains(operand);
        }))
      packing.weighted.insert_range(op.getResults());
  packing.roundsToHalves = onlyRounds(packed.getDefiningOp());
  packing.last = packing.roundsToHalves ? packed.getDefiningOp()->getOperand(0) : packed;
  packing.bits = packing.roundsToHalves ? 16 : 32;
  if (!packing.findSource(packing.last) || !packing.source ||
      getElementType(packing.source).getIntOrFloatBitWidth() != 32 ||
      (packing.roundsToHalves && packing.computes) || countElements(getShape(packed)) == 0)
    return std::nullopt;
  return packing;
}

bool Packing::findSource(Value value) {
  if (!weighted.contains(value) || !visited.insert(value).second)
    return true;
  Operation *op = value.getDefiningOp();
  int64_t kept = getKeptBits(op);
  if (kept == 0 && !onlyMoves(op))
    return !std::exchange(source, value);
  computes = computes || kept != 0;
  if (kept != 0 && kept != 32 && std::exchange(bits, kept) != 32)
    return false;
  return llvm::all_of(op->getOperands(), [&](Value operand) { return findSource(operand); });
}

Value Packing::buildSource(OpBuilder &builder) const {
  IRMapping clones;
  Value own = cloneWithProducers(builder, source, clones);
  if (!roundsToHalves)
    return bits == 32 ? own : joinNeighbours(builder, own, bits);
  return graph::createElementwise(builder, own.getLoc(), getShape(own), builder.getF16Type(), own,
                                  [&](OpBuilder &nested, ValueRange x) {
                                    return arith::TruncFOp::create(nested, own.getLoc(),
                                                                   nested.getF16Type(), x[0]);
                                  });
}

Type Packing::getSourceType() const {
  if (bits == 32)
    return source.getType();
  return getTensorType({ceilDiv(countElements(getShape(source)), 32 / bits)},
                       IntegerType::get(source.getContext(), 32));
}

bool Packing::changesNothing() const {
  Shape shape = getShape(last);
  Size count = countElements(shape), position = Size::index(0, count);
  SmallVector<Value> fields = {last};
  if (int64_t kept = last == source ? 0 : getKeptBits(last.getDefiningOp());
      kept != 0 && kept != 32)
    fields = cast<linalg::GenericOp>(last.getDefiningOp()).getInputs();
  return count * std::ssize(fields) == countElements(getShape(source)) &&
         llvm::all_of(llvm::enumerate(fields), [&](const auto &field) {
           return findOffset(field.value(), delinearize(position, shape), source) ==
                  position * std::ssize(fields) + static_cast<int64_t>(field.index());
         });
}

Value Packing::rebuild(OpBuilder &builder, Value value, IRMapping &clones) const {
  if (!roundsToHalves || clones.contains(value))
    return cloneWithProducers(builder, value, clones);
  // The views now move the bits of halves.
  auto view = value.getDefiningOp<graph::ViewInterface>();
  Shape shape = getShape(value);
  return graph::ViewOp::create(builder, value.getLoc(), rebuild(builder, view.getSource(), clones),
                               shape, view.mapIndices(indicesOf(shape)),
                               view.getPadValue() ? builder.getI32IntegerAttr(0) : TypedAttr());
}

graph::DispatchOp Packing::buildDispatch(OpBuilder &builder, Value stored) const {
  Location location = last.getLoc();
  auto body = std::make_unique<Block>();
  Value elements = body->addArgument(stored.getType(), location);
  OpBuilder inner(builder.getContext());
  inner.setInsertionPointToEnd(body.get());
  if (bits != 32) {
    Shape shape = getShape(source);
    Size position = linearize(indicesOf(shape), shape);
    Value words =
        graph::ViewOp::create(inner, location, elements, shape, {floorDiv(position, 32 / bits)});
    elements = takeField(inner, words, mod(position, 32 / bits), bits, /*isSigned=*/false);
  }
  IRMapping clones;
  clones.map(source, elements);
  Value packed = rebuild(inner, last, clones);
  if (roundsToHalves)
    packed = joinNeighbours(inner, packed, bits);
  graph::YieldOp::create(inner, location, packed);

  auto dispatch =
      graph::DispatchOp::create(builder, location, packed.getType(), stored, DenseI64ArrayAttr());
  dispatch.getGroup().push_back(body.release());
  Shape domain = getShape(packed);
  DenseI64ArrayAttr none = builder.getDenseI64ArrayAttr({});
  dispatch.setAxesAttr(graph::AxesAttr::get(builder.getContext(), none, none,
                                            builder.getDenseI64ArrayAttr(allAxes(domain.size())),
                                            none));
  int64_t vector = !domain.empty() && isMultipleOf(domain.back(), 4) ? 4 : 1;
  dispatch.setTilingAttr(
      graph::MapTilingAttr::get(builder.getContext(), kWorkgroup, 1, 1, 1, vector, 1, false, 1));
  return dispatch;
}

} // namespace modelc
