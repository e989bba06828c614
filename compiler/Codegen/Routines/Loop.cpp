// A thread runs the body's dispatches one after the other in every trip. Scalars are in registers,
// where each thread computes them for itself. So are a thread's own elements, if the loop's cells
// are independent. Otherwise they are in shared memory, and a
// carried tensor's next value overwrites it there, as FormDispatches has made safe.
#include "compiler/Codegen/Emit/Collectives.h"
#include "compiler/Codegen/Emit/Edges.h"
#include "compiler/Codegen/Routines/Routines.h"

using namespace mlir;

namespace modelc {
namespace {

class FusedLoop {
public:
  FusedLoop(KernelBuilder &kernel, graph::FusedLoopOp loop)
      : kernel(kernel), loop(loop), body(*loop.getBody()),
        next(body.getTerminator()->getOperands()),
        group(kernel.getWorkgroupId(loop.countWorkgroups(kernel.team).value_or(1))) {}

  void run() {
    for (auto [carried, initial] : llvm::zip(body.getArguments(), loop.getInitial())) {
      keep(carried, [&](const Slot &slot) { return load(initial, slot.index, {}); });
      if (isShared(carried))
        shared.try_emplace(next[carried.getArgNumber()], shared.lookup(carried));
    }
    Values last =
        kernel.loop(loop.getTrips().getValue(), 1, getHeld(body.getArguments()),
                    [&](const Size &trip, const Values &held) { return takeTrip(trip, held); });
    setHeld(last);
    for (BlockArgument carried : body.getArguments())
      forEachElement(count(carried), [&](const Slot &slot) {
        Value value = load(carried, slot.index, {});
        kernel.guard(onlyOnce(slot, count(carried)),
                     [&] { kernel.store(value, carried.getArgNumber(), slot.index); });
      });
  }

private:
  static Size count(Value tensor) { return countElements(getShape(tensor)); }
  bool isShared(Value tensor) { return loop.getShared() && count(tensor) != 1; }

  /// Every thread has a scalar, but only one may store it.
  Condition onlyOnce(const Slot &slot, const Size &elements) const {
    return elements == 1 ? Condition{-group, -kernel.getLane()} : slot.inside;
  }

  Values getHeld(ValueRange tensors) {
    Values held;
    for (Value tensor : tensors)
      if (!isShared(tensor))
        held.push_back(places.lookup(tensor));
    return held;
  }

  void setHeld(ArrayRef<Value> held) {
    for (Value carried : body.getArguments())
      if (!isShared(carried))
        places[carried] = held.consume_front();
  }

  void forEachElement(const Size &elements, function_ref<void(const Slot &)> visit) {
    if (elements == 1)
      return visit({});
    // A tensor that may be empty still has a first word to load.
    auto visitVector = [&](const Size &step) {
      Slot slot = spreadOverLanes(kernel, step, max(elements, 1));
      slot.inside.push_back(elements - 1);
      visit(slot);
    };
    if (!loop.getShared())
      return visitVector(group);
    kernel.loop(
        ceilDiv(elements, kernel.team), 1, {},
        [&](const Size &step, const Values &none) {
          visitVector(step);
          return none;
        },
        /*isIndependent=*/true);
  }

  Value load(Value tensor, const Size &offset, const Condition &mask) {
    if (tensor.getParentBlock() != &body) {
      if (auto input = dyn_cast<BlockArgument>(tensor))
        return kernel.load(input.getArgNumber(), offset, count(tensor), mask);
      // Later passes put a layout or a weight's unpacking between an input and the loop.
      return TensorReader(kernel).read(tensor, delinearize(offset, getShape(tensor)), mask);
    }
    if (isShared(tensor))
      return shared.at(tensor).load(kernel, offset, mask);
    ScalarValue held(kernel.ops, places[tensor]);
    Value holds = kernel.emitCondition(mask);
    return holds ? select({kernel.ops, holds}, held, held.constant(0)) : held;
  }

  void keep(Value tensor, function_ref<Value(const Slot &)> compute) {
    if (!isShared(tensor)) {
      forEachElement(count(tensor), [&](const Slot &slot) {
        Value value = compute(slot);
        places[tensor] = value;
      });
      return;
    }
    WorkgroupTensor memory = shared.try_emplace(tensor, kernel, tensor).first->second;
    forEachElement(count(tensor), [&](const Slot &slot) {
      Value value = compute(slot);
      kernel.guard(slot.inside, [&] { memory.store(kernel, value, slot.index); });
    });
  }

  Values takeTrip(const Size &trip, const Values &held) {
    setHeld(held);
    // The driver can tell that this is equal in all lanes.
    places[body.getArguments().back()] = kernel.emit(trip);
    for (graph::DispatchOp step : body.getOps<graph::DispatchOp>())
      runStep(step);
    return getHeld(next.take_front(body.getNumArguments()));
  }

  void runStep(graph::DispatchOp step) {
    TensorReader reader(kernel,
                        [&](BlockArgument input, const Size &offset, const Condition &mask) {
                          return load(step.getInputs()[input.getArgNumber()], offset, mask);
                        });
    Shape domain = step.getDomain();
    auto collected = step.getYielded().getDefiningOp<graph::ScatterOp>();
    Value result = step.getResult(0);
    if (!collected)
      return keep(result, [&](const Slot &slot) {
        Indices indices(domain.size());
        place(indices, step.getStoredOrder(), delinearize(slot.index, getShape(result)));
        reader.setActive(slot.inside);
        return reader.read(step.getYielded(), indices);
      });
    forEachElement(countElements(domain), [&](const Slot &slot) {
      Indices indices = delinearize(slot.index, domain);
      Condition inside = onlyOnce(slot, countElements(domain));
      reader.setActive(inside);
      Value value = reader.read(collected.getValues(), indices);
      scatter(kernel, value, result.use_begin()->getOperandNumber(),
              reader.read(collected.getOffsets(), indices), count(result), inside);
    });
  }

  KernelBuilder &kernel;
  graph::FusedLoopOp loop;
  Block &body;
  OperandRange next;
  Size group;
  /// Each tensor of the body is in one of these: this thread's element, or all of it.
  DenseMap<Value, Value> places;
  DenseMap<Value, WorkgroupTensor> shared;
};

} // namespace

void emitFusedLoop(KernelBuilder &kernel, graph::FusedLoopOp op) { FusedLoop(kernel, op).run(); }

} // namespace modelc
