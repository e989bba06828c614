// A launch takes longer than a trip through a small loop. So a counted loop whose body holds only
// plain dispatches becomes one dispatch, in two cases:
//  - each element needs only the same element of the body's other tensors, and their scalars. Then
//    a thread takes one element through all the trips, in registers, however many elements there
//    are;
//  - a trip is so little work that one workgroup can do it, with its tensors in shared memory. Its
//    steps may then also list spikes, add up the rows that they select, and update such rows.
//
// On a CPU, shared memory is no faster than any other, so the matrices of such updates stay in
// their buffers if they do not fit. Any other tensor of that size is work for all the cores. A
// workgroup that would exceed the target's limit on iterations, or run for too long, takes the
// trips in chunks, with a launch for each.
#include "compiler/Analysis/InPlace.h"
#include "compiler/Transforms/Loops/FusedLoops.h"
#include "compiler/Transforms/Loops/LoopCopies.h"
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
/// The same in scalar ops, which is the tighter bound where each step is a long formula.
constexpr double kOpsPerLaunch = 1 << 16;
/// A workgroup cannot be divided among time slices, so none gets more steps than this.
constexpr double kMaxSteps = 1 << 26;
/// The iterations that are left for loops which the estimate does not see.
constexpr int64_t kSpareIterations = 5535;
/// Bounds the kernel's length.
constexpr size_t kMaxOps = 2000;
/// Shorter chunks would not be worth a kernel of their own.
constexpr double kMinChunk = 4;
/// The share of a vector of spikes that is taken not to be zero.
constexpr double kSpikeDensity = 1.0 / 8;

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

double countExecutedOps(graph::DispatchOp step) {
  double ops = 0;
  for (linalg::GenericOp generic : step.getBody()->getOps<linalg::GenericOp>())
    ops += static_cast<double>(countElements(graph::getLoopExtents(generic)).getMax()) *
           static_cast<double>(
               llvm::count_if(generic.getBody()->without_terminator(),
                              [](Operation &op) { return !isa<arith::ConstantOp>(op); }));
  return ops;
}

/// The width of the blocks in which one workgroup takes an update.
int64_t chooseBlockWidth(graph::UpdateOp update) {
  return modelc::chooseBlockWidth(update.getType().getShape().back(), kFusedLoopThreads,
                                  getTarget(update).getSimdWidth());
}

/// What a dispatch costs one workgroup.
struct WorkgroupCost {
  /// Steps of all threads together, as expected and at worst, and one thread's iterations at worst.
  double work = 0, mostWork = 0, iterations = 0;

  WorkgroupCost(graph::DispatchOp step, double threads) {
    auto count = static_cast<double>(countElements(step.getDomain()).getMax());
    Operation *routine = step.getRoutine();
    if (!routine) {
      ElementCost cost(step);
      work = mostWork = std::max(count, threads) * cost.steps;
      iterations =
          std::ceil(count / threads) * cost.trips + (count > threads ? count / threads + 2 : 0);
      return;
    }
    auto columns = static_cast<double>(step.getDomain().back().getMax());
    double rows = count / columns, vectors = std::ceil(columns / threads);
    mostWork = rows * vectors * threads;
    if (auto product = dyn_cast<graph::SparseProductOp>(routine)) {
      auto entries = static_cast<double>(getShape(product.getIndices()).back().getMax());
      constexpr double kAtOnce = graph::FusedLoopOp::kEntriesAtOnce;
      mostWork *= entries;
      iterations = (rows * std::ceil(vectors / graph::FusedLoopOp::kSumsAtOnce) + 1) *
                   (entries / kAtOnce + kAtOnce + 3);
    } else if (auto update = dyn_cast<graph::UpdateOp>(routine)) {
      auto height = static_cast<double>(step.getDomain().end()[-2].getMax());
      double across = std::ceil(columns / static_cast<double>(chooseBlockWidth(update)));
      iterations = (rows / height * across + 1) * (height / graph::UpdateOp::kRowsAtOnce + 3);
    } else {
      work = mostWork *= 2;
      iterations = (rows + 1) * (2 * vectors / kFusedLoopUnroll + 3);
      return;
    }
    work = mostWork * kSpikeDensity;
  }
};

class LoopFuser {
public:
  LoopFuser(graph::LoopOp loop, bool firstRules)
      : firstRules(firstRules), loop(loop), body(*loop.getBody()), target(getTarget(loop)),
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

  /// The rows of a sparse product that the model lists itself may be of any length.
  bool canTakeRoutine(graph::DispatchOp step) const {
    Operation *routine = step.getRoutine();
    Shape domain = step.getDomain();
    if (firstRules || countElements(domain).asConstant() < 1)
      return false;
    if (auto product = dyn_cast<graph::SparseProductOp>(routine))
      return !product.getChecked() && getShape(product.getType()) == domain && domain.back() != 1;
    return isa<graph::CompactOp, graph::UpdateOp>(routine);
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
      if ((step.getRoutine() && !canTakeRoutine(step)) ||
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
      if (step.getRoutine())
        return false;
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

  /// Whether a trip touches only a few rows or columns of that carried tensor.
  bool isUpdated(int64_t number) const {
    auto writer = body.getTerminator()->getOperand(number).getDefiningOp<graph::DispatchOp>();
    return writer && isa_and_present<graph::UpdateOp>(writer.getRoutine().getOperation());
  }

  /// Chooses the resident tensors, so that the others fit.
  bool fitsSharedMemory(int64_t threads) {
    int64_t bytes = 0;
    for (graph::DispatchOp step : steps) {
      if (isCollected(step))
        continue;
      if (!isScalar(step.getResult(0)) && !isWord(step.getResult(0)))
        return false;
      for (Type result : step.getResultTypes())
        bytes += getMaxBytes(result);
      // The threads trade their counts.
      if (isa_and_present<graph::CompactOp>(step.getRoutine().getOperation()))
        bytes += 4 * threads;
    }
    if (target.has(Quirk::Simd) && !firstRules) {
      auto getBytes = [&](int64_t number) {
        return getMaxBytes(body.getArgument(number).getType());
      };
      Axes order = allAxes(body.getNumArguments());
      std::ranges::stable_sort(order, std::greater<>(), getBytes);
      for (int64_t number : order)
        if (bytes > target.getSharedBytes() && isUpdated(number)) {
          resident.push_back(number);
          bytes -= getBytes(number);
        }
    }
    return bytes <= target.getSharedBytes();
  }

  /// Chooses the chunk too.
  bool fitsOneWorkgroup() {
    int64_t team = target.has(Quirk::Simd) ? target.getSimdWidth() : kFusedLoopThreads;
    auto threads = static_cast<double>(team);
    double work = 0, mostWork = 0, inner = 1, ops = 0;
    for (graph::DispatchOp step : steps) {
      WorkgroupCost cost(step, threads);
      work += cost.work;
      mostWork += cost.mostWork;
      inner += cost.iterations;
      ops += step.getRoutine() || firstRules ? 0 : countExecutedOps(step);
    }
    auto launches = static_cast<double>(steps.size());
    if (work > kStepsPerLaunch * launches || ops > kOpsPerLaunch * launches ||
        !fitsSharedMemory(team))
      return false;
    double copies = 0;
    for (int64_t number : resident)
      copies += static_cast<double>(countElements(getShape(body.getArgument(number))).getMax()) /
                    threads / graph::FusedLoopOp::kCopiesAtOnce +
                graph::FusedLoopOp::kCopiesAtOnce;
    if (fitsIterations(inner + copies / trips) && trips * mostWork <= kMaxSteps)
      return true;
    // The test that ends a loop counts as a trip, with all its inner loops. Longer chunks would
    // gain nothing on a target with no limit, and would keep its programs from running on lavapipe.
    double most = std::min(static_cast<double>(kIterationLimit - kSpareIterations) / inner - 1,
                           kMaxSteps / mostWork);
    chunk = static_cast<int64_t>(std::min(most, trips));
    return !firstRules && most >= std::min(kMinChunk, trips);
  }

  void fuse(bool shared) {
    for (Operation &op : llvm::make_early_inc_range(body))
      if (isa<graph::ConstantOp, graph::CheckOp>(op))
        op.moveBefore(loop);
    for (graph::DispatchOp step : steps)
      for (graph::UpdateOp update : step.getBody()->getOps<graph::UpdateOp>()) {
        update.setHeight(update.getType().getShape().end()[-2]);
        update.setWidth(chooseBlockWidth(update));
      }
    OpBuilder builder(loop);
    Location location = loop.getLoc();
    Region trip;
    trip.takeBody(loop.getTrip());
    ValueRange initial = loop.getInitial();
    if (chunk != 0) {
      SmallVector<Location> locations(initial.size(), location);
      initial =
          builder.createBlock(&loop.getTrip(), {}, initial.getTypes(), locations)->getArguments();
    }
    auto dispatch = graph::DispatchOp::create(builder, location, loop.getResultTypes(),
                                              ValueRange(), DenseI64ArrayAttr());
    Block *group = builder.createBlock(&dispatch.getGroup());
    auto fused = graph::FusedLoopOp::create(
        builder, location, loop.getResultTypes(), loop.getTripsAttr(),
        shared ? builder.getUnitAttr() : UnitAttr(), initial,
        resident.empty() ? nullptr : builder.getDenseI64ArrayAttr(resident),
        chunk != 0 ? builder.getI64IntegerAttr(chunk) : nullptr);
    fused.getTrip().takeBody(trip);
    graph::YieldOp::create(builder, location, fused.getResults());
    bool dropsCopies = shared && chunk == 0 && !firstRules;
    if (dropsCopies)
      inlineInitialCopies(fused);

    SetVector<Value> inputs(llvm::from_range, fused.getInitial());
    inputs.remove_if([&](Value value) { return value.getParentBlock() == group; });
    getUsedValuesDefinedAbove(dispatch.getGroup(), inputs);
    dispatch.getInputsMutable().assign(inputs.getArrayRef());
    for (Value input : inputs)
      replaceAllUsesInRegionWith(input, group->addArgument(input.getType(), input.getLoc()),
                                 dispatch.getGroup());
    if (chunk != 0) {
      builder.setInsertionPointAfter(dispatch);
      graph::ContinueOp::create(builder, location, dispatch.getResults());
      Size launches = ceilDiv(loop.getTrips().getValue(), chunk);
      return loop.setTripsAttr(base::SizeAttr::get(loop.getContext(), launches));
    }
    SetVector<Value> first(llvm::from_range, loop.getInitial());
    loop.replaceAllUsesWith(dispatch);
    loop.erase();
    for (Value value : first)
      if (value.use_empty())
        value.getDefiningOp()->erase();
    if (dropsCopies)
      dropFinalCopies(fused);
  }

  bool firstRules;
  mutable graph::LoopOp loop;
  Block &body;
  base::TargetAttr target;
  SmallVector<graph::DispatchOp> steps;
  double trips;
  Axes resident;
  /// Zero if one launch takes all the trips.
  int64_t chunk = 0;
};

class FuseLoops : public impl::FuseLoopsBase<FuseLoops> {
public:
  using FuseLoopsBase::FuseLoopsBase;

private:
  void runOnOperation() override {
    auto loops = graph::getOpsInOrder<graph::LoopOp>(getOperation());
    for (graph::LoopOp loop : llvm::reverse(loops))
      LoopFuser(loop, firstRules).run();
  }
};

} // namespace
} // namespace modelc
