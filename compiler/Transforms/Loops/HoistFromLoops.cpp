// Inside a counted loop, a value is invariant, or follows from the trip's number alone, or needs an
// earlier trip. Invariant ops move ahead of the loop. A product or a reduction of the second kind,
// such as that of a scanned input and its weights, is computed there for all trips at once, and
// each trip takes its slice. A carried tensor whose next value is of that kind is so too, one trip
// late.
//
// Elementwise work stays, because it costs nothing in its reader's kernel.
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/Simplify/Batching.h"
#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_HOISTFROMLOOPS
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// No value is kept for all trips if that takes more.
constexpr int64_t kMaxTapeBytes = 64 << 20;
constexpr int kMaxDepth = 512;

class Hoister {
public:
  explicit Hoister(graph::LoopOp loop)
      : loop(loop), body(loop.getBody()), trips(loop.getTrips().getValue()), ahead(loop) {}

  void run() {
    for (Operation &op : llvm::make_early_inc_range(body->without_terminator()))
      if (mayMove(&op) && llvm::none_of(op.getOperands(), [&](Value v) { return varies(v); }) &&
          !isa<graph::ScatterOp>(op))
        op.moveBefore(loop);
    findKnownAhead();
    SmallVector<Value> costly;
    for (Operation &op : *body)
      if (graph::isReduction(&op) || isa<graph::SparseProductOp>(op))
        llvm::copy_if(op.getResults(), std::back_inserter(costly),
                      [&](Value result) { return depths.contains(result); });
    auto tapes = llvm::map_to_vector(costly, [&](Value value) { return getTape(value).value; });
    for (auto [value, tape] : llvm::zip(costly, tapes))
      value.replaceAllUsesWith(takeSlice(tape, value.getDefiningOp()));
  }

private:
  bool varies(Value value) const { return value.getParentBlock() == body; }
  Value getCounter() const { return body->getArguments().back(); }

  /// A check must not fail a run whose loop takes no trip.
  bool mayMove(Operation *op) const {
    return isMemoryEffectFree(op) && (!op->hasAttr("checked") || trips.getBounds().min > 0);
  }

  bool fitsTape(Value value) const {
    Type type = getTensorType(withLeading(trips, getShape(value)), getElementType(value));
    return isa_and_present<graph::ViewInterface>(value.getDefiningOp())
               ? countElements(getShape(type)).getMax() <= INT32_MAX
               : getMaxBytes(type) <= kMaxTapeBytes;
  }

  void noteIfKnown(Value value, ValueRange sources) {
    int depth = 0;
    for (Value source : sources) {
      if (varies(source) && !depths.contains(source))
        return;
      depth = std::max(depth, depths.lookup(source) + 1);
    }
    if (depth <= kMaxDepth && fitsTape(value))
      depths.insert({value, depth});
  }

  void findKnownAhead() {
    depths[getCounter()] = 0;
    for (size_t before = 0; std::exchange(before, depths.size()) != depths.size();) {
      for (Operation &op : body->without_terminator())
        if (mayMove(&op) && canBatch(&op, [&](Value v) { return varies(v); }))
          for (Value result : op.getResults())
            noteIfKnown(result, op.getOperands());
      for (BlockArgument carried : body->getArguments())
        noteIfKnown(carried, body->getTerminator()->getOperand(carried.getArgNumber()));
    }
  }

  /// The value in every trip.
  BatchOperand getTape(Value value) {
    if (!varies(value))
      return {value, false};
    if (tapes.contains(value))
      return {tapes[value], true};
    if (Operation *op = value.getDefiningOp()) {
      auto operands = llvm::map_to_vector(op->getOperands(), [&](Value v) { return getTape(v); });
      for (auto [result, tape] :
           llvm::zip(op->getResults(), createBatch(ahead, op, trips, operands)))
        tapes[result] = tape;
    } else {
      Value tape = value == getCounter() ? countTrips() : delay(cast<BlockArgument>(value));
      tapes[value] = tape;
    }
    return {tapes[value], true};
  }

  Value countTrips() {
    Shape shape = {trips};
    return graph::IndexOp::create(
        ahead, loop.getLoc(), getTensorType(shape, ahead.getI32Type()),
        base::IndexMapAttr::get(loop.getContext(), shape, indicesOf(shape)));
  }

  Value delay(BlockArgument carried) {
    unsigned number = carried.getArgNumber();
    Value next = spreadOverBatch(ahead, getTape(body->getTerminator()->getOperand(number)), trips);
    Value first = spreadOverBatch(ahead, {loop.getInitial()[number], false}, 1);
    Value all = graph::ConcatOp::create(
        ahead, loop.getLoc(),
        getTensorType(withLeading(trips + 1, getShape(carried)), getElementType(carried)),
        ValueRange{first, next}, 0);
    Shape shape = getShape(next);
    return graph::ViewOp::create(ahead, loop.getLoc(), all, shape, indicesOf(shape));
  }

  Value takeSlice(Value tape, Operation *replaced) {
    OpBuilder builder(replaced);
    Shape all = getShape(tape), shape(all.begin() + 1, all.end()), domain = shape;
    domain.push_back(trips);
    Indices indices = indicesOf(domain);
    std::ranges::rotate(indices, indices.end() - 1);
    Value position =
        builder.createOrFold<graph::ViewOp>(loop.getLoc(), getCounter(), shape, Indices());
    return graph::GatherOp::create(
        builder, replaced->getLoc(), getTensorType(shape, getElementType(tape)), tape, position,
        base::IndexMapAttr::get(loop.getContext(), domain, indices), false);
  }

  graph::LoopOp loop;
  Block *body;
  Size trips;
  OpBuilder ahead;
  /// For each value that follows from the trip's number: the longest chain of ops that leads to it.
  DenseMap<Value, int> depths;
  DenseMap<Value, Value> tapes;
};

class HoistFromLoops : public impl::HoistFromLoopsBase<HoistFromLoops> {
  void runOnOperation() override {
    eraseDeadOps(getOperation());
    auto loops = graph::getOpsInOrder<graph::LoopOp>(getOperation());
    for (graph::LoopOp loop : llvm::reverse(loops)) {
      // A size that is read inside the loop means nothing ahead of it.
      bool reads =
          loop.walk([](graph::ReadOp) { return WalkResult::interrupt(); }).wasInterrupted();
      if (!loop.getConditional() && !reads && loop.getTrips().getValue().getMax() > 0)
        Hoister(loop).run();
    }
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace modelc
