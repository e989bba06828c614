// Lays a contraction's weight out as [batch, column tiles, reduction steps, columns of a tile], so
// that a tile reads one unbroken run. The recipe gets one more view, and the dispatch gets the
// inverse, which cancels against the kernel's own index arithmetic.
//
// For a depthwise convolution, which the map generator runs, the columns are the channels.
//
// A quantised weight is opened: its codes, zero points and scales become constants of their own,
// and the dispatch dequantises them where it reads them. A word holds the codes of neighbouring
// steps, so an unrolled loop loads it once and takes it apart by constant shifts. Where no product
// reads such a weight, all its axes count as steps.
#include "compiler/Analysis/AccessPatterns.h"
#include "compiler/Analysis/Pixels.h"
#include "compiler/Analysis/Quantized.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/Quantize/QuantizedParts.h"
#include "compiler/Transforms/Tiling/Fields.h"
#include "compiler/Transforms/Tiling/Packing.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_PACKWEIGHTS
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// The axes of the weight, by the part that they play, and the columns of a tile.
struct Layout {
  Axes batch, steps, columns;
  int64_t width = 1;

  auto operator<=>(const Layout &) const = default;
};

Layout assignRoles(graph::DispatchOp dispatch, linalg::GenericOp generic, OpOperand *weight) {
  AffineMap weightMap = generic.getMatchingIndexingMap(weight);
  AffineMap resultMap = generic.getMatchingIndexingMap(generic.getDpsInitOperand(0));
  auto append = [&](Axes &axes, AffineExpr loop) {
    if (std::optional<unsigned> axis = weightMap.getResultPosition(loop))
      axes.push_back(*axis);
  };
  graph::AxesAttr axes = dispatch.getAxesAttr();
  Layout layout{.width = dispatch.getTilingAttr().getGrid().getWidth()};
  if (auto width = dispatch->getAttrOfType<IntegerAttr>(kPackedWidthAttribute))
    layout.width = width.getInt();
  for (int64_t axis : axes.getColumns().asArrayRef())
    append(layout.columns, resultMap.getResult(axis));
  bool ordered = dispatch.getTilingAttr().getGenerator() == graph::Generator::Contraction;
  for (int64_t loop :
       ordered ? axes.getReduced().asArrayRef().vec() : graph::getReductionLoops(generic))
    append(layout.steps, getAffineDimExpr(loop, generic.getContext()));
  for (int64_t axis : allAxes(weightMap.getNumResults()))
    if (!llvm::is_contained(layout.columns, axis) && !llvm::is_contained(layout.steps, axis))
      layout.batch.push_back(axis);
  return layout;
}

/// For a thread that sums all of a pixel's channels together, or else one after the other.
Layout assignRolesInPixel(linalg::GenericOp generic, OpOperand *weight) {
  AffineMap map = generic.getMatchingIndexingMap(weight);
  Axes reduced = graph::getReductionLoops(generic);
  Layout layout;
  Axes &others = getAxesSummedTogether(generic) ? layout.columns : layout.batch;
  for (int64_t axis : allAxes(map.getNumResults())) {
    auto loop = dyn_cast<AffineDimExpr>(map.getResult(axis));
    (loop && llvm::is_contained(reduced, loop.getPosition()) ? layout.steps : others)
        .push_back(axis);
  }
  layout.width = countElements(pick(getShape(weight->get()), layout.columns)).getMax();
  return layout;
}

/// Nothing unless this input is a factor that lines up with the dispatch's tiles.
std::optional<Layout> findTiledLayout(graph::DispatchOp dispatch, BlockArgument input) {
  if (!dispatch.getTiling() || !input.hasOneUse() ||
      dispatch.getTilingAttr().getGenerator() == graph::Generator::Attention)
    return std::nullopt;
  OpOperand &use = *input.use_begin();
  auto generic = dyn_cast<linalg::GenericOp>(use.getOwner());
  if (!graph::isContraction(generic) || !generic.isDpsInput(&use))
    return std::nullopt;
  if (getChannelAxes(dispatch) && isa<graph::MapTilingAttr>(dispatch.getTilingAttr()))
    return assignRolesInPixel(generic, &use);
  Layout layout = assignRoles(dispatch, generic, &use);
  // A weight that shares only some of the column axes does not line up.
  Size own = countElements(pick(getShape(input), layout.columns));
  Size all = countElements(
      pick(getShape(dispatch.getYielded()), dispatch.getAxesAttr().getColumns().asArrayRef()));
  return own == all && own != 1 ? std::optional(layout) : std::nullopt;
}

/// Packs a part, and finds its elements again.
class Packer {
public:
  Packer(const WeightPart &part, Layout wanted)
      : part(part), shape(getShape(graph::ConstantOp(part.constant).getType())),
        layout(std::move(wanted)), perWord(32 / part.bits) {
    if (llvm::any_of(layout.columns, [&](int64_t axis) { return part.blocks[axis] != 1; }))
      layout = {.steps = allAxes(shape.size())};
  }

  void pack() const {
    graph::ConstantOp constant = part.constant;
    Operation *yield = constant.getBody()->getTerminator();
    OpBuilder builder(yield);
    Location location = constant.getLoc();
    Shape batch = pick(shape, layout.batch), steps = pick(shape, layout.steps);
    Shape columns = pick(shape, layout.columns);
    Shape packed = {countElements(batch), ceilDiv(countElements(columns), layout.width),
                    ceilDiv(countElements(steps), perWord), layout.width};
    SmallVector<Value> fields;
    for (int64_t field = 0; field < perWord; ++field) {
      Indices at = indicesOf(packed), source(shape.size());
      place(source, layout.batch, delinearize(at[0], batch));
      place(source, layout.steps, delinearize(at[2] * perWord + field, steps));
      place(source, layout.columns, delinearize(at[1] * layout.width + at[3], columns));
      fields.push_back(graph::ViewOp::create(builder, location, yield->getOperand(0), packed,
                                             source,
                                             builder.getZeroAttr(getElementType(constant))));
    }
    yield->setOperand(0, perWord == 1 ? fields[0] : joinFields(builder, fields, part.bits));
    constant.getResult().setType(cast<RankedTensorType>(yield->getOperand(0).getType()));
  }

  /// The part's value at each element of the weight, which has the shape `whole`.
  Value unpack(OpBuilder &builder, Value packed, const Shape &whole) const {
    Location location = packed.getLoc();
    Indices own = indicesOf(whole);
    for (auto [index, block] : llvm::zip(own, part.blocks))
      index = floorDiv(index, block);
    auto flatten = [&](const Axes &axes) { return linearize(pick(own, axes), pick(shape, axes)); };
    Size column = flatten(layout.columns), step = flatten(layout.steps);
    Value words = graph::ViewOp::create(builder, location, packed, whole,
                                        {flatten(layout.batch), floorDiv(column, layout.width),
                                         floorDiv(step, perWord), mod(column, layout.width)});
    return perWord == 1 ? words
                        : takeField(builder, words, mod(step, perWord), part.bits, part.isSigned);
  }

private:
  const WeightPart &part;
  Shape shape;
  Layout layout;
  int64_t perWord;
};

void packPlain(OpOperand &input, graph::ConstantOp weight, const Layout &layout) {
  Shape shape = getShape(weight.getType());
  WeightPart copy{.constant = cast<graph::ConstantOp>(OpBuilder(input.getOwner()).clone(*weight)),
                  .blocks = Axes(shape.size(), 1)};
  Packer packer(copy, layout);
  packer.pack();
  graph::replaceInput(input, copy.constant, [&](OpBuilder &inner, Value argument) {
    return packer.unpack(inner, argument, shape);
  });
}

/// The packed parts of a quantised weight. All readers with one layout share them.
class OpenedWeight {
public:
  OpenedWeight(graph::ConstantOp weight, const Layout &layout)
      : shape(getShape(weight.getType())), parts(splitQuantized(weight)) {
    for (const WeightPart &part : parts)
      if (part.constant)
        packers.emplace_back(part, layout).pack();
  }

  /// `input` itself is left without a use.
  void dequantizeIn(graph::DispatchOp dispatch, BlockArgument input) const {
    Block *body = dispatch.getBody();
    auto builder = OpBuilder::atBlockBegin(body);
    Location location = input.getLoc();
    SmallVector<Value> values;
    auto packer = packers.begin();
    for (WeightPart part : parts) {
      if (part.uniform) {
        values.push_back(graph::SplatOp::create(
            builder, location, getTensorType(shape, part.uniform.getType()), part.uniform));
        continue;
      }
      dispatch.getInputsMutable().append(part.constant.getResult());
      Value packed = body->addArgument(part.constant.getType(), location);
      values.push_back(packer++->unpack(builder, packed, shape));
    }
    input.replaceAllUsesWith(createDequantization(builder, location, values[0], values[1],
                                                  values.size() > 2 ? values[2] : Value()));
  }

private:
  Shape shape;
  std::vector<WeightPart> parts;
  std::vector<Packer> packers;
};

class PackWeights : public impl::PackWeightsBase<PackWeights> {
  void runOnOperation() override {
    std::map<std::pair<Operation *, Layout>, OpenedWeight> opened;
    for (graph::DispatchOp dispatch : graph::getOpsInOrder<graph::DispatchOp>(getOperation()))
      for (unsigned number = dispatch.getInputs().size(); number-- > 0;) {
        BlockArgument input = dispatch.getBody()->getArgument(number);
        graph::ConstantOp weight = getWeight(input);
        if (!weight)
          continue;
        std::optional<Layout> tiled = findTiledLayout(dispatch, input);
        if (isQuantized(weight)) {
          Layout layout = tiled.value_or(Layout{.steps = allAxes(weight.getType().getRank())});
          opened.try_emplace({weight, layout}, weight, layout)
              .first->second.dequantizeIn(dispatch, input);
          dispatch.getInputsMutable().erase(number);
          dispatch.getBody()->eraseArgument(number);
        } else if (tiled) {
          packPlain(dispatch->getOpOperand(number), weight, *tiled);
        }
      }
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace modelc
