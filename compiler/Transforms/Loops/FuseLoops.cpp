// A launch takes longer than a trip through a small loop. So a counted loop whose body holds only
// plain dispatches becomes one dispatch, in two cases:
//  - each element needs only the same element of the body's other tensors, and their scalars. Then
//    a thread takes one element through all the trips, in registers, however many elements there
//    are;
//  - a trip is so little work that one workgroup can do it, with its tensors in shared memory.
#include "compiler/Analysis/InPlace.h"
#include "compiler/Transforms/Loops/FusedLoops.h"
#include "compiler/Transforms/Passes.h"
#include "dialects/Graph/Generics.h"
#include "dialects/Schedule/Schedule.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_FUSELOOPS
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// The steps that one workgroup takes in about the time of a launch.
constexpr double kStepsPerLaunch = 1 << 14;
/// A workgroup cannot be divided among time slices, so none gets more steps than this.
constexpr double kMaxSteps = 1 << 26;
/// The iterations that are left for loops which the estimate does not see.
constexpr int64_t kSpareIterations = 5535;
/// Bounds the kernel's length.
constexpr size_t kMaxOps = 2000;

bool isScalar(Value tensor) { return countElements(getShape(tensor)) == 1; }

bool isWord(Value tensor) {
  Type element = getElementType(tensor);
  return element.isInteger(1) || element.getIntOrFloatBitWidth() == 32;
}

/// What one element of a dispatch costs a thread that computes it alone.
struct ElementCost {
  double steps = 1, trips = 0;

  explicit ElementCost(graph::DispatchOp dispatch) {
    for (linalg::GenericOp generic : dispatch.getBody()->getOps<linalg::GenericOp>()) {
      // At worst, each reduction is repeated in every step of the next.
      auto length = static_cast<double>(graph::countReductionSteps(generic).getMax());
      steps *= length;
      if (length > graph::kMaxUnrolledSteps || !graph::countReductionSteps(generic).isConstant())
        trips = steps / length * (length / kFusedLoopUnroll + kFusedLoopUnroll) + trips * length;
    }
  }
};

class LoopFuser {
public:
  explicit LoopFuser(graph::LoopOp loop)
      : loop(loop), body(*loop.getBody()), target(getTarget(loop)),
        steps(body.getOps<graph::DispatchOp>()),
        trips(static_cast<double>(loop.getTrips().getValue().getMax())) {}

  void run() {
    if (!isPlain())
      return;
    if (hasIndependentCells())
      fuse(/*shared=*/false);
    else if (fitsOneWorkgroup())
      fuse(/*shared=*/true);
  }

private:
  bool isLocal(Value tensor) const {
    return tensor.getParentBlock() == &body && !tensor.getDefiningOp<graph::ConstantOp>();
  }

  bool isCollected(graph::DispatchOp step) const {
    return llvm::is_contained(
        body.getTerminator()->getOperands().drop_front(body.getNumArguments()), step.getResult(0));
  }

  bool fitsIterations(double inner) const {
    return trips * inner <= static_cast<double>(target.getIterationLimit() - kSpareIterations);
  }

  bool isPlain() const {
    if (loop.getConditional() || trips < 1 ||
        !llvm::all_of(body, llvm::IsaPred<graph::DispatchOp, graph::ConstantOp, graph::CheckOp,
                                          graph::ContinueOp>) ||
        !llvm::all_of(loop.getResults(), isWord))
      return false;
    size_t ops = 0;
    SetVector<Value> tensors(llvm::from_range, loop.getResults());
    for (graph::DispatchOp step : steps) {
      ops += step.getBody()->getOperations().size();
      if (step.getRoutine() ||
          isa_and_present<graph::ScatterOp>(step.getYielded().getDefiningOp()) != isCollected(step))
        return false;
      tensors.insert_range(step.getInputs());
    }
    // One binding may have to reach them all.
    int64_t bytes = 0;
    for (Value tensor : tensors)
      bytes += getMaxBytes(tensor.getType());
    return ops <= kMaxOps &&
           bytes <= std::min<int64_t>(schedule::kMaxBufferBytes, target.getDeviceAddresses()
                                                                     ? INT64_MAX
                                                                     : target.getBindingBytes()) /
                        2;
  }

  bool hasIndependentCells() const {
    double work = 0, inner = 1;
    for (graph::DispatchOp step : steps) {
      ElementCost cost(step);
      work += cost.steps;
      inner += cost.trips;
      for (OpOperand &input : step->getOpOperands())
        if (isLocal(input.get()) && !isScalar(input.get()) &&
            (countElements(getShape(input.get())) != countElements(step.getDomain()) ||
             !readsOwnElements(step, input.getOperandNumber(), /*inDomain=*/true)))
          return false;
      // A long sum belongs in a tiled kernel.
      if (cost.steps > graph::kMaxUnrolledSteps)
        return false;
    }
    return fitsIterations(inner) && trips * work * kFusedLoopThreads <= kMaxSteps;
  }

  bool fitsOneWorkgroup() const {
    auto threads =
        static_cast<double>(target.has(Quirk::Simd) ? target.getSimdWidth() : kFusedLoopThreads);
    double work = 0, inner = 1;
    int64_t bytes = 0;
    for (graph::DispatchOp step : steps) {
      ElementCost cost(step);
      auto count = static_cast<double>(countElements(step.getDomain()).getMax());
      work += std::max(count, threads) * cost.steps;
      inner +=
          std::ceil(count / threads) * cost.trips + (count > threads ? count / threads + 2 : 0);
      if (!isCollected(step) && !isScalar(step.getResult(0)) && !isWord(step.getResult(0)))
        return false;
      bytes += isCollected(step) ? 0 : getMaxBytes(step.getResult(0).getType());
    }
    return bytes <= target.getSharedBytes() && fitsIterations(inner) &&
           work <= kStepsPerLaunch * static_cast<double>(steps.size()) && trips * work <= kMaxSteps;
  }

  void fuse(bool shared) {
    for (Operation &op : llvm::make_early_inc_range(body))
      if (isa<graph::ConstantOp, graph::CheckOp>(op))
        op.moveBefore(loop);
    SetVector<Value> inputs(llvm::from_range, loop.getInitial());
    getUsedValuesDefinedAbove(loop.getTrip(), inputs);

    OpBuilder builder(loop);
    Location location = loop.getLoc();
    auto dispatch = graph::DispatchOp::create(builder, location, loop.getResultTypes(),
                                              inputs.getArrayRef(), DenseI64ArrayAttr());
    Block *group = builder.createBlock(&dispatch.getGroup());
    auto fused =
        graph::FusedLoopOp::create(builder, location, loop.getResultTypes(), loop.getTripsAttr(),
                                   shared ? builder.getUnitAttr() : UnitAttr(), loop.getInitial());
    fused.getTrip().takeBody(loop.getTrip());
    graph::YieldOp::create(builder, location, fused.getResults());
    for (Value input : inputs)
      replaceAllUsesInRegionWith(input, group->addArgument(input.getType(), input.getLoc()),
                                 dispatch.getGroup());
    loop.replaceAllUsesWith(dispatch);
    loop.erase();
  }

  mutable graph::LoopOp loop;
  Block &body;
  base::TargetAttr target;
  SmallVector<graph::DispatchOp> steps;
  double trips;
};

class FuseLoops : public impl::FuseLoopsBase<FuseLoops> {
  void runOnOperation() override {
    auto loops = graph::getOpsInOrder<graph::LoopOp>(getOperation());
    for (graph::LoopOp loop : llvm::reverse(loops))
      LoopFuser(loop).run();
  }
};

} // namespace
} // namespace modelc
