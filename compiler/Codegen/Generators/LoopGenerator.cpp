// A thread runs the body's dispatches one after the other in every trip. Scalars are in registers,
// where each thread computes them for itself. So are a thread's own elements, if the loop's cells
// are independent. Otherwise they are in shared memory, with a barrier after each dispatch, and a
// carried tensor's next value overwrites it there, as FormDispatches has made safe.
#include "compiler/Codegen/Generators/Generators.h"
#include "compiler/Codegen/Generators/TileGrid.h"

using namespace mlir;

namespace modelc {
namespace {

class LoopGenerator {
public:
  LoopGenerator(KernelBuilder &kernel, graph::FusedLoopOp loop)
      : kernel(kernel), loop(loop), body(*loop.getBody()),
        next(body.getTerminator()->getOperands()), offsets(graph::FusedLoopOp::getOffsets(body)),
        lanes(kernel.tiling.getLanes()),
        workgroups(loop.getShared() ? 1 : ceilDiv(graph::FusedLoopOp::countCells(body), lanes)),
        group(kernel.getWorkgroupId(workgroups)) {}

  Size run() {
    for (auto [carried, initial] : llvm::zip(body.getArguments(), loop.getInitial())) {
      keep(carried, [&](const Slot &slot) { return load(initial, slot.index, {}); });
      if (isShared(carried))
        places[next[carried.getArgNumber()]] = places.lookup(carried);
    }
    Values last =
        kernel.loop(loop.getTrips().getValue(), 1, getHeld(body.getArguments()),
                    [&](const Size &trip, const Values &held) { return takeTrip(trip, held); });
    setHeld(last);
    for (auto [carried, start] : llvm::zip(body.getArguments(), offsets))
      forEachElement(count(carried), [&](const Slot &slot) {
        Value word = toWord(load(carried, slot.index, {}));
        kernel.guard(onlyOnce(slot, count(carried)),
                     [&] { kernel.store(word, start + slot.index); });
      });
    return workgroups;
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

  Value toWord(Value value) {
    ScalarValue scalar(kernel.ops, value);
    if (scalar.getType().isInteger(1))
      return scalar.convert<arith::ExtUIOp>(kernel.ops.getI32Type());
    return scalar.isFloat() ? scalar.bitcast() : scalar;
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
    kernel.loop(ceilDiv(elements, lanes), 1, {}, [&](const Size &step, const Values &none) {
      visitVector(step);
      return none;
    });
  }

  Value load(Value tensor, const Size &offset, const Condition &mask) {
    if (tensor.getParentBlock() != &body) {
      if (auto input = dyn_cast<BlockArgument>(tensor))
        return kernel.load(input.getArgNumber(), offset, count(tensor), mask);
      // Later passes put a layout or a weight's unpacking between an input and the loop.
      return TensorReader(kernel).read(tensor, delinearize(offset, getShape(tensor)), mask);
    }
    if (isShared(tensor)) {
      ScalarValue stored(kernel.ops, kernel.loadShared(places[tensor], offset, mask));
      return getElementType(tensor).isInteger(1) ? !(stored == 0) : stored;
    }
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
    bool isFloat = getElementType(tensor).isF32();
    if (!places.contains(tensor))
      places[tensor] =
          kernel.createShared(std::max<int64_t>(count(tensor).getMax(), 1),
                              isFloat ? getElementType(tensor) : kernel.ops.getI32Type());
    // Scalars and collected values may still be reading what is about to be overwritten.
    if (std::exchange(hasReaders, false))
      kernel.barrier();
    forEachElement(count(tensor), [&](const Slot &slot) {
      Value value = isFloat ? compute(slot) : toWord(compute(slot));
      kernel.guard(slot.inside, [&] { kernel.storeShared(value, places[tensor], slot.index); });
    });
    kernel.barrier();
  }

  Values takeTrip(const Size &trip, const Values &held) {
    setHeld(held);
    // The driver can tell that this is equal in all lanes.
    places[body.getArguments().back()] = kernel.emit(trip);
    for (graph::DispatchOp step : body.getOps<graph::DispatchOp>()) {
      runStep(step);
      hasReaders = loop.getShared() && (isCollected(step) || !isShared(step));
    }
    if (std::exchange(hasReaders, false))
      kernel.barrier();
    return getHeld(next.take_front(body.getNumArguments()));
  }

  static bool isCollected(graph::DispatchOp step) {
    return isa_and_present<graph::ScatterOp>(step.getYielded().getDefiningOp());
  }

  void runStep(graph::DispatchOp step) {
    TensorReader reader(kernel,
                        [&](BlockArgument input, const Size &offset, const Condition &mask) {
                          return load(step.getInputs()[input.getArgNumber()], offset, mask);
                        });
    Shape domain = step.getDomain();
    if (!isCollected(step))
      return keep(step, [&](const Slot &slot) {
        Indices indices(domain.size());
        place(indices, step.getStoredOrder(), delinearize(slot.index, getShape(step.getType())));
        reader.setActive(slot.inside);
        return reader.read(step.getYielded(), indices);
      });
    const Size &start = offsets[step->use_begin()->getOperandNumber()];
    forEachElement(countElements(domain), [&](const Slot &slot) {
      reader.scatter(step.getYielded().getDefiningOp<graph::ScatterOp>(),
                     delinearize(slot.index, domain), onlyOnce(slot, countElements(domain)), start,
                     [&](Value value) { return toWord(value); });
    });
  }

  KernelBuilder &kernel;
  graph::FusedLoopOp loop;
  Block &body;
  OperandRange next;
  Shape offsets;
  int64_t lanes;
  Size workgroups, group;
  /// For each tensor of the body: its shared buffer, or this thread's element.
  DenseMap<Value, Value> places;
  bool hasReaders = false;
};

} // namespace

Size generateLoop(KernelBuilder &kernel, graph::DispatchOp dispatch) {
  return LoopGenerator(kernel, dispatch.getYielded().getDefiningOp<graph::FusedLoopOp>()).run();
}

} // namespace modelc
