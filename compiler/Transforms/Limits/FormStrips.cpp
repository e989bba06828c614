// Plans strips for several axes and sizes of tensors, and applies the best plan. Unasked, only
// tensors that no binding reaches become rings. With an aim, the plan that meets it in the fewest
// launches wins, or else the smallest. A tensor that a later chain needs, as the input of a group
// norm is, is stored whole unless that fails the aim: then each such chain computes it again.
//
// A network that takes a game's frames gets small rings unasked. They stay in a GPU's cache.
#include "compiler/Analysis/Copies.h"
#include "compiler/Analysis/Texels.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Limits/StripPlan.h"
#include "compiler/Transforms/Passes.h"
#include "dialects/Schedule/Schedule.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_FORMSTRIPS
#include "compiler/Transforms/Passes.h.inc"
namespace {

constexpr size_t kPreferences = 4;
/// Thresholds go down to the largest tensor over two to this power.
constexpr int kHalvings = 8;
constexpr int64_t kMaxRingBytes = 512 << 20;
constexpr double kMaxWork = 16;
/// For frames: what becomes a ring, what the rings should take, and the least pixels in a strip.
constexpr int64_t kFrameTensorBytes = 4 << 20, kFrameRingBytes = 12 << 20,
                  kFrameStripPixels = 1 << 16;

/// Of the largest image that the model takes at its own size, or zero.
int64_t countFramePixels(func::FuncOp model) {
  int64_t pixels = 0;
  for (Value input : model.getArguments())
    if (Texels texels = findTexels(input); texels && texels.getPort().contains(kTexelsAreFrame))
      pixels = std::max(pixels, (texels.getHeight() * texels.getWidth()).getMax());
  return pixels;
}

void makeRing(Value result, int64_t axis, int64_t rows) {
  Shape whole = getShape(result), ring = whole;
  ring[axis] = min(whole[axis], rows);
  result.setType(getTensorType(ring, getElementType(result)));
  Indices indices = indicesOf(whole);
  indices[axis] = mod(indices[axis], rows);
  for (OpOperand *use : llvm::to_vector(llvm::make_pointer_range(result.getUses())))
    graph::replaceInput(*use, result, [&](OpBuilder &builder, Value argument) {
      return graph::ViewOp::create(builder, argument.getLoc(), argument, whole, indices);
    });
}

void apply(const StripPlan &plan, func::FuncOp function) {
  auto values = llvm::map_to_vector(plan.tensors, std::mem_fn(&StripPlan::Tensor::original));
  SmallVector<std::pair<graph::DispatchOp, graph::StripsAttr>> strips;
  for (auto [number, unit] : llvm::enumerate(plan.units)) {
    for (const StripPlan::Node &node :
         unit.anchor ? ArrayRef(unit.nodes) : ArrayRef<StripPlan::Node>()) {
      OpBuilder builder(unit.anchor);
      auto dispatch = cast<graph::DispatchOp>(node.isCopy ? builder.clone(*node.op) : node.op);
      dispatch->moveBefore(unit.anchor);
      dispatch->setOperands(
          llvm::map_to_vector(node.inputs, [&](size_t id) { return values[id]; }));
      for (auto [id, result] : llvm::zip(node.results, dispatch.getResults()))
        values[id] = result;
      if (int64_t axis = plan.axes.lookup(node.op); unit.runsInStrips)
        strips.emplace_back(
            dispatch, graph::StripsAttr::get(function.getContext(), static_cast<int64_t>(number),
                                             axis, getGranule(dispatch, axis),
                                             builder.getDenseI64ArrayAttr(node.ends)));
    }
  }
  eraseDeadOps(function);
  for (auto [dispatch, attribute] : strips) {
    dispatch.setStripsAttr(attribute);
    dispatch.removeVariantsAttr();
  }
  for (auto [value, tensor] : llvm::zip(values, plan.tensors))
    if (tensor.ringRows != 0)
      makeRing(
          value,
          findStoredAxis(value, value.getDefiningOp<graph::DispatchOp>().getStripsAttr().getAxis()),
          tensor.ringRows);
}

/// A dispatch with more tensors than bindings needs its smallest ones within one binding's reach.
/// This gives the size above which a tensor should be a ring for that.
int64_t findSharedReach(graph::DispatchOp dispatch, int64_t reach) {
  base::TargetAttr target = getTarget(dispatch);
  SmallVector<Value> tensors = dispatch.getTensors();
  std::vector<int64_t> inArena;
  for (Value tensor : tensors)
    if (!isExternal(tensor) && estimateBytes(tensor) != 0)
      inArena.push_back(estimateBytes(tensor));
  int64_t joined =
      std::ssize(inArena) - target.getStorageBuffers() +
      countBindings(tensors, !graph::findChecks(dispatch).empty(), /*needsArena=*/true);
  if (target.getDeviceAddresses() || joined < 2 || joined > std::ssize(inArena))
    return reach;
  llvm::sort(inArena);
  return inArena[joined - 1] > reach / 2 / joined ? reach / 2 / joined : reach;
}

class FormStrips : public impl::FormStripsBase<FormStrips> {
public:
  using FormStripsBase::FormStripsBase;

private:
  void runOnOperation() override {
    Block &block = getOperation().front();
    base::TargetAttr target = getTarget(getOperation());
    int64_t reach =
        (target.getDeviceAddresses() ? schedule::kMaxBufferBytes : target.getBindingBytes()) -
        schedule::kSliceAlignment;
    int64_t threshold = bytes > 0 ? std::min<int64_t>(bytes, reach) : reach, largest = 0;
    for (graph::DispatchOp dispatch : block.getOps<graph::DispatchOp>()) {
      threshold = std::min(threshold, findSharedReach(dispatch, reach));
      for (Value tensor : dispatch.getTensors())
        largest = std::max(largest, estimateBytes(tensor));
    }
    int64_t unreached = threshold;
    int64_t frameRounds = aim == 0 ? countFramePixels(getOperation()) / kFrameStripPixels : 0;
    if (frameRounds > 1)
      threshold = std::min(threshold, kFrameTensorBytes);
    if (aim == 0 && largest <= threshold)
      return;

    StripGoals goals = {.unreached = unreached,
                        .reach = reach,
                        .ringBytes = std::min(reach / 4 * 3, kMaxRingBytes),
                        .totalBytes = aim > 0 ? aim : INT64_MAX};
    if (frameRounds > 1) {
      goals.ringBytes = kFrameRingBytes;
      goals.rounds = frameRounds;
    }
    // Lower is better.
    auto rate = [&](const StripPlan &plan) {
      return std::tuple(plan.largestBytes > schedule::kMaxTensorBytes,
                        std::max(plan.peakBytes, goals.totalBytes), std::round(plan.work * 8),
                        plan.unreachedBytes,
                        frameRounds > 1 ? plan.peakBytes / kFrameTensorBytes : 0,
                        std::max(plan.ringBytes, goals.ringBytes), aim > 0 ? plan.launches : 0);
    };
    Locality locality;
    std::optional<StripPlan> best;
    for (bool recomputes : {false, true}) {
      goals.recomputes = recomputes;
      for (int halvings = 0; halvings <= (aim > 0 ? kHalvings : 0); ++halvings) {
        goals.threshold = halvings == 0 ? threshold : std::min(threshold, largest >> halvings);
        for (size_t preference = 0; preference < kPreferences; ++preference) {
          StripPlan plan = planStrips(
              block, locality, locality.chooseAxes(block, goals.threshold, preference), goals);
          // Along an outer axis, a strip is fewer and longer runs of memory.
          plan.launches <<= 2 * preference;
          if (plan.work <= kMaxWork && (!best || rate(plan) < rate(*best)))
            best = std::move(plan);
        }
      }
      if (best && best->peakBytes <= goals.totalBytes &&
          best->largestBytes <= schedule::kMaxTensorBytes)
        break;
    }
    if (!best || llvm::none_of(best->units, std::mem_fn(&StripPlan::Unit::runsInStrips)))
      return;
    if (best->work >= 1.05)
      emitRemark(UnknownLoc::get(&getContext()))
          << llvm::formatv("to save memory, tensors that a norm or another global operator needs "
                           "are computed more than once, which is {0:F1} times the work",
                           best->work)
                 .str();
    apply(*best, getOperation());
  }
};

} // namespace
} // namespace modelc
