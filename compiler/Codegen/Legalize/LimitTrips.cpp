// With `Quirk::LoopLimit`, a thread's loops silently end after 65,535 iterations in all. The
// Builder keeps each reduction below that, but a kernel may hold several, or a division's loop
// inside one. Such a kernel's busiest loop is unrolled, again and again, until the worst case fits.
// For any other target the kernel is only marked, so that such a driver refuses its program.
//
// Weak point: a loop with no known bound counts as one trip, and a kernel that would grow too large
// is left as it is.
#include "compiler/Arithmetic/Scalar.h"
#include "compiler/Arithmetic/Trips.h"
#include "compiler/Codegen/Passes.h"
#include "compiler/Codegen/Spirv/Spirv.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_LIMITTRIPS
#include "compiler/Codegen/Passes.h.inc"
namespace {

constexpr int64_t kMaxOps = 50'000;

struct Census {
  double trips = 0, busiestTrips = 0;
  int64_t ops = 0;
  scf::ForOp busiest;

  void add(Operation *op, double runs) {
    ++ops;
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      // The test that ends a loop takes a trip too, with every lane switched off.
      runs *= static_cast<double>(getMaxTrips(loop).value_or(1) + 1);
      trips += runs;
      if (runs > busiestTrips && getMaxTrips(loop)) {
        busiestTrips = runs;
        busiest = loop;
      }
    }
    for (Region &region : op->getRegions())
      for (Operation &inner : region.getOps())
        add(&inner, runs);
  }
};

/// The loop's body at `index`, if the loop gets that far.
SmallVector<Value> takeTrip(OpBuilder &builder, scf::ForOp loop, const ScalarValue &index,
                            ValueRange values) {
  auto take = [&](OpBuilder &inner, Location) {
    IRMapping clones;
    clones.map(loop.getInductionVar(), Value(index));
    clones.map(loop.getRegionIterArgs(), values);
    for (Operation &op : *loop.getBody())
      inner.clone(op, clones);
  };
  auto skip = [&](OpBuilder &inner, Location at) { scf::YieldOp::create(inner, at, values); };
  Value isReached = index < ScalarValue(builder, loop.getUpperBound());
  return scf::IfOp::create(builder, loop.getLoc(), isReached, take, skip).getResults();
}

/// Takes two trips at a time. A loop of two trips disappears.
void unroll(scf::ForOp loop) {
  OpBuilder builder(loop);
  ScalarValue step(builder, loop.getStep());
  auto takeTwo = [&](Value first, ValueRange values) {
    ScalarValue index(builder, first);
    SmallVector<Value> between = takeTrip(builder, loop, index, values);
    return takeTrip(builder, loop, index + step, between);
  };
  int64_t trips = llvm::divideCeilSigned(*getMaxTrips(loop), 2);
  if (trips <= 1) {
    loop.replaceAllUsesWith(takeTwo(loop.getLowerBound(), loop.getInitArgs()));
  } else {
    Value doubled = step + step;
    auto halved = scf::ForOp::create(builder, loop.getLoc(), loop.getLowerBound(),
                                     loop.getUpperBound(), doubled, loop.getInitArgs(),
                                     [&](OpBuilder &, Location at, Value index, ValueRange values) {
                                       scf::YieldOp::create(builder, at, takeTwo(index, values));
                                     });
    setMaxTrips(halved, trips);
    loop.replaceAllUsesWith(halved.getResults());
  }
  loop.erase();
}

Census takeCensus(Operation *function) {
  Census census;
  census.add(function, 1);
  return census;
}

class LimitTrips : public impl::LimitTripsBase<LimitTrips> {
  void runOnOperation() override {
    if (takeCensus(getOperation()).trips <= kIterationLimit)
      return;
    if (!getTarget(getOperation()).has(Quirk::LoopLimit))
      return getOperation()->setAttr(kLongLoopsAttribute, UnitAttr::get(&getContext()));
    OwningOpRef<kernel::FuncOp> draft = getOperation().clone();
    for (Census census; (census = takeCensus(*draft)).trips > kIterationLimit;
         unroll(census.busiest))
      if (census.ops > kMaxOps || !census.busiest)
        return;
    getOperation().getCode().takeBody(draft->getCode());
  }
};

} // namespace
} // namespace modelc
