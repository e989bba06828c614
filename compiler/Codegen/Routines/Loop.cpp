// A thread runs the body's dispatches one after the other in every trip. Scalars are in registers,
// where each thread computes them for itself. So are a thread's own elements, if the loop's cells
// are independent. Otherwise they are in shared memory, and a
// carried tensor's next value overwrites it there, as FormDispatches has made safe. A resident
// tensor is overwritten in the memory of its result, between two barriers for buffers.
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
    for (int64_t number : loop.getResident().value_or(ArrayRef<int64_t>()))
      resident[body.getArgument(number)] = resident[next[number]] = number;
    for (auto [carried, initial] : llvm::zip(body.getArguments(), loop.getInitial()))
      start(carried, initial);
    // A result may take the memory of an initial value.
    if (loop.getShared())
      waitForBuffers();
    Size first = 0, trips = loop.getTrips().getValue();
    if (IntegerAttr chunk = loop.getChunkAttr()) {
      first = kernel.bind(places[body.getArguments().back()], trips, /*differsByLane=*/false);
      trips = kernel.rename(min(trips - first, chunk.getInt()), chunk.getInt() + 1);
    }
    setHeld(kernel.loop(
        trips, 1, getHeld(body.getArguments()),
        [&](const Size &trip, const Values &held) { return takeTrip(first + trip, held); }));
    for (BlockArgument carried : body.getArguments())
      if (!resident.contains(carried))
        forEachElement(count(carried), [&](const Slot &slot) {
          Value value = load(carried, slot.index, {});
          kernel.guard(onlyOnce(slot, count(carried)),
                       [&] { kernel.store(value, carried.getArgNumber(), slot.index); });
        });
  }

private:
  static Size count(Value tensor) { return countElements(getShape(tensor)); }

  /// Only one thread learns the length of a list.
  bool isHeld(Value tensor) {
    auto step = tensor.getDefiningOp<graph::DispatchOp>();
    return !loop.getShared() || (count(tensor) == 1 && !(step && step.getRoutine()));
  }

  void waitForBuffers() { kernel::BarrierOp::create(kernel.ops, kernel.location, true); }

  void start(BlockArgument carried, Value initial) {
    if (resident.contains(carried) && loop.getChunk())
      return;
    keep(
        carried, [&](const Slot &slot) { return load(initial, slot.index, {}); },
        resident.contains(carried) ? graph::FusedLoopOp::kCopiesAtOnce : 1);
    if (shared.contains(carried))
      shared.try_emplace(next[carried.getArgNumber()], shared.lookup(carried));
  }

  /// Every thread has a scalar, but only one may store it.
  Condition onlyOnce(const Slot &slot, const Size &elements) const {
    return elements == 1 ? Condition{-group, -kernel.getLane()} : slot.inside;
  }

  Values getHeld(ValueRange tensors) {
    Values held;
    for (Value tensor : tensors)
      if (isHeld(tensor))
        held.push_back(places.lookup(tensor));
    return held;
  }

  void setHeld(ArrayRef<Value> held) {
    for (Value carried : body.getArguments())
      if (isHeld(carried))
        places[carried] = held.consume_front();
  }

  void forEachElement(const Size &elements, function_ref<void(const Slot &)> visit,
                      int64_t unroll = 1) {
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
    repeat(ceilDiv(elements, kernel.team), visitVector, /*isIndependent=*/true, unroll);
  }

  void repeat(const Size &times, function_ref<void(const Size &)> visit, bool isIndependent,
              int64_t unroll = 1) {
    kernel.loop(
        times, unroll, {},
        [&](const Size &step, const Values &none) {
          visit(step);
          return none;
        },
        isIndependent);
  }

  Value load(Value tensor, const Size &offset, const Condition &mask) {
    if (tensor.getParentBlock() != &body) {
      if (auto input = dyn_cast<BlockArgument>(tensor))
        return kernel.load(input.getArgNumber(), offset, count(tensor), mask);
      // Later passes put a layout or a weight's unpacking between an input and the loop.
      return TensorReader(kernel).read(tensor, delinearize(offset, getShape(tensor)), mask);
    }
    if (resident.contains(tensor))
      return kernel.loadResult(resident[tensor], offset, count(tensor), mask);
    if (!isHeld(tensor))
      return shared.at(tensor).load(kernel, offset, mask);
    ScalarValue held(kernel.ops, places[tensor]);
    Value holds = kernel.emitCondition(mask);
    return holds ? select({kernel.ops, holds}, held, held.constant(0)) : held;
  }

  /// Finds memory for tensors that no thread holds.
  Storer allocate(ValueRange tensors) {
    for (Value tensor : tensors)
      if (!resident.contains(tensor))
        shared.try_emplace(tensor, kernel, tensor);
    return
        [this, all = llvm::to_vector(tensors)](Value value, unsigned number, const Size &offset) {
          if (resident.contains(all[number]))
            kernel.store(value, resident[all[number]], offset);
          else
            shared.at(all[number]).store(kernel, value, offset);
        };
  }

  void keep(Value tensor, function_ref<Value(const Slot &)> compute, int64_t unroll = 1) {
    if (isHeld(tensor)) {
      forEachElement(count(tensor), [&](const Slot &slot) {
        Value value = compute(slot);
        places[tensor] = value;
      });
      return;
    }
    Storer store = allocate(tensor);
    auto visit = [&](const Slot &slot) {
      Value value = compute(slot);
      kernel.guard(slot.inside, [&] { store(value, 0, slot.index); });
    };
    forEachElement(count(tensor), visit, unroll);
  }

  Values takeTrip(const Size &trip, const Values &held) {
    setHeld(held);
    // The driver can tell that this is equal in all lanes.
    places[body.getArguments().back()] = kernel.emit(trip);
    for (graph::DispatchOp step : body.getOps<graph::DispatchOp>()) {
      bool writesBuffer = resident.contains(step.getResult(0));
      if (writesBuffer)
        waitForBuffers();
      runStep(step);
      if (writesBuffer)
        waitForBuffers();
    }
    return getHeld(next.take_front(body.getNumArguments()));
  }

  /// All threads walk one row's entries together, each for a few vectors of columns.
  void multiplySparse(graph::DispatchOp step, graph::SparseProductOp product, TensorReader &reader,
                      const Storer &store) {
    Shape blocks = step.getDomain();
    Size columns = blocks.back();
    int64_t vectors = ceilDiv(columns, kernel.team).getMax();
    int64_t across = llvm::divideCeilSigned(vectors, graph::FusedLoopOp::kSumsAtOnce);
    int64_t sums = llvm::divideCeilSigned(vectors, across);
    blocks.back() = across;
    auto multiplyBlock = [&](const Size &block) {
      Indices at = delinearize(block, blocks);
      Size first = kernel.rename(at.back(), across) * sums;
      std::vector<Slot> slots;
      std::vector<Indices> elements;
      for (int64_t sum = 0; sum < sums; ++sum) {
        at.back() = slots.emplace_back(spreadOverLanes(kernel, first + sum, columns)).index;
        elements.push_back(at);
      }
      Values totals = emitSparseProduct(kernel, product, reader, elements, {},
                                        graph::FusedLoopOp::kEntriesAtOnce);
      for (size_t sum = 0; sum < slots.size(); ++sum) {
        reader.setGiven({{product, totals[sum]}});
        reader.setActive(slots[sum].inside);
        Value value = reader.read(step.getYielded(), elements[sum]);
        kernel.guard(slots[sum].inside,
                     [&] { store(value, 0, step.getStoredOffset(0, elements[sum])); });
      }
    };
    repeat(countElements(blocks), multiplyBlock, /*isIndependent=*/true);
  }

  void runRoutine(graph::DispatchOp step, TensorReader &reader) {
    Storer store = allocate(step.getResults());
    Operation *op = step.getRoutine();
    if (auto product = dyn_cast<graph::SparseProductOp>(op))
      return multiplySparse(step, product, reader, store);
    auto update = dyn_cast<graph::UpdateOp>(op);
    auto takeShare = [&](const Size &share) {
      if (update)
        emitUpdate(kernel, update, reader, share, store);
      else
        emitCompaction(kernel, cast<graph::CompactOp>(op), reader, share, store);
    };
    repeat(step.getRoutine().countWorkgroups(kernel.team).value_or(1), takeShare,
           /*isIndependent=*/update != nullptr);
  }

  void runStep(graph::DispatchOp step) {
    TensorReader reader(kernel,
                        [&](BlockArgument input, const Size &offset, const Condition &mask) {
                          return load(step.getInputs()[input.getArgNumber()], offset, mask);
                        });
    if (step.getRoutine())
      return runRoutine(step, reader);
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
  /// Each tensor of the body is in one of these: this thread's element, all of it, or the number
  /// of the result that it lies in.
  DenseMap<Value, Value> places;
  DenseMap<Value, WorkgroupTensor> shared;
  DenseMap<Value, unsigned> resident;
};

} // namespace

void emitFusedLoop(KernelBuilder &kernel, graph::FusedLoopOp op) { FusedLoop(kernel, op).run(); }

} // namespace modelc
