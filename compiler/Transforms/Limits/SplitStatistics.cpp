// A norm over a whole image takes its statistics in two stages, so that strips can do the first:
// that one reduces each line of the image, and the second combines the lines.
//
// An exporter may have flattened each group of channels first, and the Builder cuts a long
// reduction into chunks. Neither follows the lines, so this looks through both, and gives the
// arithmetic after the statistics the image's shape again.
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"
#include "dialects/Graph/Generics.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_SPLITSTATISTICS
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// A shorter reduction is never split. A longer one than the second always is, for its layout.
constexpr int64_t kLeastRow = 256, kLongRow = 1 << 16;
/// From a variance's square back to the tensor that was centred.
constexpr int kCentringDepth = 3;

/// The reshape that the tensor's shape comes from, if there is one.
graph::ReshapeOp findReshape(Value tensor, int depth = kCentringDepth) {
  Operation *op = tensor.getDefiningOp();
  if (depth > 0 && graph::isElementwise(op))
    for (Value input : cast<linalg::GenericOp>(op).getInputs())
      if (graph::ReshapeOp reshape = findReshape(input, depth - 1))
        return reshape;
  return dyn_cast_or_null<graph::ReshapeOp>(op);
}

Value skipReshapes(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<graph::ReshapeOp>())
    tensor = reshape.getInput();
  return tensor;
}

/// The stage before this one, if it is the second of a reduction.
linalg::GenericOp findFirstStage(linalg::GenericOp second) {
  Operation *op = skipReshapes(second.getInputs()[0]).getDefiningOp();
  auto first = graph::isRowReduction(op) ? cast<linalg::GenericOp>(op) : nullptr;
  return first && first->hasOneUse() &&
                 first.getBody()->front().getName() == second.getBody()->front().getName()
             ? first
             : nullptr;
}

/// The tensor whose last axis the two stages reduce in chunks, or null.
Value findChunked(linalg::GenericOp first, linalg::GenericOp second) {
  auto view = first.getInputs()[0].getDefiningOp<graph::ViewOp>();
  if (!view)
    return {};
  Shape chunks = getShape(view.getType()), whole = getShape(view.getInput());
  Indices expected = indicesOf(chunks);
  if (chunks.size() != whole.size() + 1 || whole.empty())
    return {};
  expected.end()[-2] = expected.end()[-2] * chunks.back() + expected.back();
  expected.pop_back();
  // The Builder pads with zeros only where they change nothing.
  bool padsWithStart =
      !view.getPad() ||
      view.getPadValue() == first.getOutputs()[0].getDefiningOp()->getAttr("value");
  bool matches = view.getMap().getResults() == expected && padsWithStart &&
                 chunks.end()[-2] == ceilDiv(whole.back(), chunks.back()) &&
                 graph::getReductionLoops(first) == Axes{std::ssize(whole)} &&
                 graph::getReductionLoops(second) == Axes{std::ssize(whole) - 1} &&
                 getShape(second.getInputs()[0]) == Shape(chunks.begin(), chunks.end() - 1);
  return matches ? view.getInput() : Value();
}

/// Whether the tensor repeats a few computed values, as it would a mean.
bool isSpread(Value tensor) {
  auto view = tensor.getDefiningOp<graph::ViewOp>();
  return view && !view.getInput().getDefiningOp<graph::ConstantOp>() &&
         getMaxBytes(view.getInput().getType()) <= getMaxBytes(tensor.getType()) / kLeastRow;
}

/// A copy of the steps that centre the tensor. The norm's result needs them too, and what two
/// dispatches need would be stored.
Value repeatCentring(OpBuilder &builder, Value tensor, int depth = kCentringDepth) {
  Operation *op = tensor.getDefiningOp();
  if (depth == 0 || !(graph::isElementwise(op) ||
                      (depth == kCentringDepth && isa_and_present<graph::ViewOp>(op))))
    return tensor;
  IRMapping copies;
  bool centres = false;
  for (Value input : op->getOperands()) {
    if (!copies.contains(input))
      copies.map(input, repeatCentring(builder, input, depth - 1));
    centres = centres || copies.lookup(input) != input || isSpread(input);
  }
  return centres ? builder.clone(*op, copies)->getResult(0) : tensor;
}

/// Reduces these axes as `model` does its own, and keeps them with an extent of 1.
Value reduceLike(OpBuilder &builder, linalg::GenericOp model, Value input, TypedAttr start,
                 const Axes &axes) {
  Shape rows = getShape(input);
  AffineMap all = builder.getMultiDimIdentityMap(rows.size());
  SmallVector<AffineExpr> kept(all.getResults());
  SmallVector<utils::IteratorType> loops(rows.size(), utils::IteratorType::parallel);
  for (int64_t axis : axes) {
    rows[axis] = 1;
    kept[axis] = builder.getAffineConstantExpr(0);
    loops[axis] = utils::IteratorType::reduction;
  }
  Value first =
      graph::SplatOp::create(builder, model.getLoc(), getTensorType(rows, start.getType()), start);
  auto reduction = linalg::GenericOp::create(
      builder, model.getLoc(), first.getType(), input, first,
      ArrayRef{all, AffineMap::get(rows.size(), 0, kept, builder.getContext())}, loops);
  builder.cloneRegionBefore(model.getRegion(), reduction.getRegion(), reduction.getRegion().end());
  return reduction.getResult(0);
}

/// Moves the elementwise ops that follow a flattening into the shape of its source.
class Unflattener {
public:
  explicit Unflattener(graph::ReshapeOp flattening) : shape(getShape(skipReshapes(flattening))) {
    flat.insert(flattening);
    for (size_t next = 0; next < flat.size(); ++next)
      for (Operation *user : Value(flat[next]).getUsers())
        if (graph::isElementwise(user) && user->getBlock() == flattening->getBlock())
          flat.insert(user->getResult(0));
  }

  void run() {
    for (Value value : llvm::drop_begin(flat))
      for (OpOperand *use : llvm::to_vector(llvm::make_pointer_range(value.getUses())))
        if (isa<graph::ReshapeOp>(use->getOwner()))
          use->set(rebuild(value));
  }

private:
  Value rebuild(Value value) {
    if (Value known = rebuilt.lookup(value))
      return known;
    auto generic = value.getDefiningOp<linalg::GenericOp>();
    OpBuilder builder(generic);
    auto inputs = llvm::map_to_vector(generic.getInputs(), [&](Value input) -> Value {
      if (flat.contains(input) && input != flat[0])
        return rebuild(input);
      return graph::ReshapeOp::create(builder, value.getLoc(), skipReshapes(input), shape);
    });
    return rebuilt[value] =
               graph::createElementwise(builder, value.getLoc(), shape, getElementType(value),
                                        inputs, [&](OpBuilder &nested, ValueRange x) {
                                          SmallVector<Value> arguments(x.take_front(inputs.size()));
                                          arguments.push_back(x.back());
                                          return graph::inlineBody(nested, generic, arguments)[0];
                                        });
  }

  Shape shape;
  SetVector<Value> flat;
  DenseMap<Value, Value> rebuilt;
};

/// The axes that the last reduced one is made of, the lines last. Empty if it has no lines.
Shape findLines(Value input, const Axes &reduced) {
  Shape shape = getShape(input);
  Size extent = shape[reduced.back()];
  if (graph::ReshapeOp reshape = findReshape(input);
      reshape && reduced.back() + 1 == std::ssize(shape)) {
    Shape source = getShape(skipReshapes(reshape));
    if (source.size() >= 4 && source.end()[-2] != 1 && source.back() != 1 &&
        isMultipleOf(extent, source.end()[-2] * source.back()))
      return {floorDiv(extent, source.end()[-2] * source.back()), source.end()[-2], source.back()};
  }
  return shape.size() >= 4 && reduced.size() >= 2 ? Shape{extent} : Shape();
}

/// Replaces the result of `generic`, which reduces those axes of `input`.
void splitByLines(linalg::GenericOp generic, TypedAttr start, Value input, Axes reduced,
                  const Shape &parts) {
  OpBuilder builder(generic);
  int64_t last = reduced.back();
  Shape divided = getShape(input);
  divided.insert(divided.erase(divided.begin() + last), parts.begin(), parts.end());
  Indices at = indicesOf(divided);
  Size position = linearize(std::span(at).subspan(last, parts.size()), parts);
  at.erase(at.begin() + last + 1, at.begin() + last + std::ssize(parts));
  at[last] = position;
  Value lines =
      graph::ViewOp::create(builder, generic.getLoc(), repeatCentring(builder, input), divided, at);
  Value partial = reduceLike(builder, generic, lines, start, {last + std::ssize(parts) - 1});
  for (int64_t axis = last + 1; axis < last + std::ssize(parts); ++axis)
    reduced.push_back(axis);
  Value total = reduceLike(builder, generic, partial, start, reduced);
  generic.getResult(0).replaceAllUsesWith(
      graph::ReshapeOp::create(builder, generic.getLoc(), total, getShape(generic.getResult(0))));
}

class SplitStatistics : public impl::SplitStatisticsBase<SplitStatistics> {
public:
  using SplitStatisticsBase::SplitStatisticsBase;

private:
  void runOnOperation() override {
    SetVector<graph::ReshapeOp> flattenings;
    for (auto generic : llvm::to_vector(getOperation().getOps<linalg::GenericOp>()))
      if (graph::isRowReduction(generic))
        split(generic, flattenings);
    eraseDeadOps(getOperation());
    for (graph::ReshapeOp flattening : flattenings)
      Unflattener(flattening).run();
    eraseDeadOps(getOperation());
  }

  void split(linalg::GenericOp generic, SetVector<graph::ReshapeOp> &flattenings) const {
    auto start = generic.getOutputs()[0].getDefiningOp<graph::SplatOp>();
    linalg::GenericOp first = findFirstStage(generic);
    Value input = first ? findChunked(first, generic) : generic.getInputs()[0];
    Axes reduced = graph::getReductionLoops(generic);
    Shape parts = input && start ? findLines(input, reduced) : Shape();
    auto isLarge = [&](Value tensor) {
      return getMaxBytes(tensor.getType()) >
             (bytes > 0 ? bytes : getTarget(generic).getBindingBytes());
    };
    if (!parts.empty() && countElements(pick(getShape(input), reduced)).getMax() >=
                              (isLarge(input) ? kLeastRow : kLongRow)) {
      if (parts.size() > 1)
        flattenings.insert(findReshape(input));
      splitByLines(generic, start.getValue(), input, reduced, parts);
    } else if (first && isLarge(first.getInputs()[0])) {
      OpBuilder builder(first);
      first->setOperand(0, repeatCentring(builder, first.getInputs()[0]));
    }
  }
};

} // namespace
} // namespace modelc
