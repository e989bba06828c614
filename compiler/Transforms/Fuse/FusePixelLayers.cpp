// Narrow 1x1 convolutions over many pixels do little but move memory. So a dispatch that reads only
// its own pixel of a tensor takes in the dispatch that makes it, from the last layer to the first,
// and one thread then takes a pixel through all of them. The first may read a window, as a
// depthwise convolution does.
//
// Registers cannot be indexed, so the layers go in pairs. One loop runs over the channels between
// the two: it computes that channel from the registers before the pair, and adds it into all the
// sums after it. The code thus grows with the widths, and not with their products.
//
// Weak point: a thread loads each weight for one pixel, and uses no cooperative matrices.
#include "compiler/Analysis/Copies.h"
#include "compiler/Analysis/Footprints.h"
#include "compiler/Analysis/Pixels.h"
#include "compiler/Transforms/Fuse/Merging.h"
#include "compiler/Transforms/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_FUSEPIXELLAYERS
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// With fewer pixels, the threads would not fill a device. A range need only reach the second.
constexpr int64_t kMinPixels = 1 << 12, kMinMostPixels = 1 << 16;
/// Fused, a window shares no loads with its neighbours. That pays only if its result would leave
/// the cache.
constexpr int64_t kMinWindowBytes = 8 << 20;
constexpr size_t kMaxLayers = 16, kMaxOps = 256;

bool isNarrow(const Size &channels) {
  return channels.isConstant() && channels.getMax() <= kMaxPixelChannels;
}

/// The axes of a matmul's result that run along its weight, and whether the other factor has them
/// too, as in a depthwise convolution. Nothing for anything but one of those two with a weight.
struct Layer {
  Axes channels;
  bool isDepthwise = false;
};

std::optional<Layer> matchLayer(linalg::GenericOp generic) {
  if (!graph::isContraction(generic) || graph::isScaledByBlocks(generic) ||
      !getElementType(generic.getResult(0)).isF32())
    return std::nullopt;
  OpOperand *data = generic.getDpsInputOperand(0), *weight = generic.getDpsInputOperand(1);
  if (getWeight(data->get()))
    std::swap(data, weight);
  Indices at = indicesOf(getShape(generic.getResult(0)));
  Indices loops = graph::getLoopIndices(generic, generic.getDpsInitOperand(0), at);
  auto has = [&](OpOperand *operand, const Size &index) {
    return llvm::is_contained(graph::getOperandIndices(generic, operand, loops), index);
  };
  Axes own, shared;
  for (int64_t axis : allAxes(at.size()))
    if (at[axis] != 0 && has(weight, at[axis]))
      (has(data, at[axis]) ? shared : own).push_back(axis);
  if (!getWeight(weight->get()) || (!own.empty() && !shared.empty()) ||
      !isNarrow(countElements(pick(getShape(generic.getResult(0)), own))))
    return std::nullopt;
  return shared.empty() ? Layer{own} : Layer{shared, /*isDepthwise=*/true};
}

bool mixesChannels(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  std::optional<Layer> layer = generic ? matchLayer(generic) : std::nullopt;
  return layer && !layer->isDepthwise;
}

bool isDepthwise(Operation *op) { return graph::isContraction(op) && !mixesChannels(op); }

/// Whether a thread can compute any of its elements alone, in little code.
bool isLight(graph::DispatchOp dispatch) {
  return dispatch && dispatch.getNumResults() == 1 &&
         llvm::all_of(dispatch.getBody()->without_terminator(), [](Operation &op) {
           auto generic = dyn_cast<linalg::GenericOp>(op);
           if (!generic)
             return isa<graph::ViewInterface, graph::ConcatOp, graph::SplatOp, graph::EmptyOp,
                        graph::IndexOp>(op);
           return !graph::isReduction(generic) ||
                  (isNarrow(graph::countReductionSteps(generic)) &&
                   (matchLayer(generic) ||
                    (graph::isRowReduction(generic) && generic.getNumResults() == 1)));
         });
}

Size countPixels(Shape shape, ArrayRef<int64_t> channels) {
  place(shape, channels, Shape(channels.size(), 1));
  return countElements(shape);
}

/// Whether each of the reader's pixels needs a few elements of the input, and no other pixel does.
bool readsOwnPixel(graph::DispatchOp reader, ArrayRef<int64_t> channels, BlockArgument input) {
  Shape domain = reader.getDomain();
  auto isOfPixel = [&](const Atom &leaf) {
    return leaf.id < std::ssize(domain) && !llvm::is_contained(channels, leaf.id);
  };
  std::optional<Indices> common;
  for (const Access &access : findAllAccesses(reader)) {
    if (access.input != input)
      continue;
    Indices pixel = access.indices;
    Axes others;
    for (auto [axis, index] : llvm::enumerate(pixel)) {
      bool hasPixel = false, hasOther = false;
      index.forEachLeaf([&](const Atom &leaf) {
        if (leaf.hasIndex)
          (isOfPixel(leaf) ? hasPixel : hasOther) = true;
      });
      if (hasPixel && hasOther)
        return false;
      if (!hasPixel) {
        others.push_back(static_cast<int64_t>(axis));
        index = 0;
      }
    }
    if (!isNarrow(countElements(pick(getShape(input), others))) ||
        countPixels(getShape(input), others) != countPixels(domain, channels) ||
        pixel != common.value_or(pixel))
      return false;
    common = pixel;
  }
  return common.has_value();
}

std::optional<Axes> findChannels(graph::DispatchOp reader, BlockArgument input) {
  Shape domain = reader.getDomain();
  std::vector<Axes> choices = {{}};
  for (int64_t axis : allAxes(domain.size()))
    if (isNarrow(domain[axis]))
      choices.push_back({axis});
  if (DenseI64ArrayAttr given = getChannelAxes(reader))
    choices = {given.asArrayRef().vec()};
  for (const Axes &channels : choices) {
    Interval pixels = countPixels(domain, channels).getBounds();
    if ((pixels.min >= kMinPixels || pixels.max >= kMinMostPixels) &&
        readsOwnPixel(reader, channels, input))
      return channels;
  }
  return std::nullopt;
}

bool fitsBindings(graph::DispatchOp earlier, graph::DispatchOp later) {
  llvm::SetVector<Value> tensors(llvm::from_range, later.getTensors());
  tensors.insert_range(earlier.getInputs());
  tensors.remove(earlier.getResult(0));
  bool afterRead = !later->getParentOfType<func::FuncOp>().getOps<graph::ReadOp>().empty();
  // Large tensors may be too far apart to share a binding.
  int64_t apart =
      llvm::count_if(tensors, [](Value v) { return !v.getDefiningOp<graph::ConstantOp>(); });
  base::TargetAttr target = getTarget(later);
  return target.getDeviceAddresses() || apart + 1 + afterRead <= target.getStorageBuffers();
}

bool isWorthFusing(graph::DispatchOp earlier, graph::DispatchOp later) {
  auto count = [&](bool (*matches)(Operation *)) {
    return graph::findOps(earlier, matches).size() + graph::findOps(later, matches).size();
  };
  // A CPU would gather each tap from the pixels of its lanes.
  if (graph::findOp(earlier, isDepthwise) &&
      (getTarget(later).has(Quirk::Simd) ||
       getMaxBytes(earlier.getResult(0).getType()) < kMinWindowBytes))
    return false;
  return count(mixesChannels) >= 1 && count(graph::isReduction) <= kMaxLayers &&
         (count(graph::isReduction) >= 2 || getChannelAxes(later)) &&
         earlier.getBody()->getOperations().size() + later.getBody()->getOperations().size() <=
             kMaxOps;
}

/// From the result back: a layer whose channels are needed one by one, inside the loop of the next,
/// gets no loop of its own.
void pairLayers(graph::DispatchOp dispatch) {
  DenseSet<Value> neededWhole = {dispatch.getYielded()};
  for (Operation &op : llvm::reverse(dispatch.getBody()->without_terminator())) {
    bool isWhole = neededWhole.contains(op.getResult(0));
    auto generic = dyn_cast<linalg::GenericOp>(op);
    bool mixes = mixesChannels(&op);
    if (mixes && isWhole)
      op.setAttr(
          kSummedTogetherAttribute,
          DenseI64ArrayAttr::get(op.getContext(), matchLayer(generic).value_or(Layer()).channels));
    if (mixes ? !isWhole : isWhole || graph::isRowReduction(&op))
      neededWhole.insert_range(op.getOperands());
  }
}

class FusePixelLayers : public impl::FusePixelLayersBase<FusePixelLayers> {
  void runOnOperation() override {
    for (Operation *op = getOperation().front().getTerminator(); op; op = op->getPrevNode()) {
      auto dispatch = dyn_cast<graph::DispatchOp>(op);
      if (!isLight(dispatch))
        continue;
      bool isFused = false;
      while (takeInProducer(dispatch))
        isFused = true;
      if (isFused)
        pairLayers(dispatch);
      op = dispatch;
    }
  }

  static bool takeInProducer(graph::DispatchOp &dispatch) {
    for (auto [input, argument] :
         llvm::zip(dispatch.getInputs(), dispatch.getBody()->getArguments())) {
      auto earlier = input.getDefiningOp<graph::DispatchOp>();
      if (!isLight(earlier) || !input.hasOneUse() || !isWorthFusing(earlier, dispatch) ||
          findHazard(earlier, dispatch, /*inStep=*/false) || !fitsBindings(earlier, dispatch))
        continue;
      if (std::optional<Axes> channels = findChannels(dispatch, argument)) {
        dispatch = merge(earlier, dispatch);
        dispatch->setAttr(kChannelAxesAttribute,
                          DenseI64ArrayAttr::get(dispatch.getContext(), *channels));
        return true;
      }
    }
    return false;
  }
};

} // namespace
} // namespace modelc
