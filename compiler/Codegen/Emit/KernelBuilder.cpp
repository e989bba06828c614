// The part of KernelBuilder that writes control flow and memory accesses.
#include "compiler/Codegen/Emit/KernelBuilder.h"

#include "compiler/Analysis/StoredRuns.h"
#include "compiler/Arithmetic/Trips.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace modelc {
namespace {

/// The widest vector that the index is known to be a multiple of.
int64_t getAlignment(const Size &index) { return isMultipleOf(index, 4) ? 4 : 1; }

kernel::FuncOp createFunction(tile::FuncOp source) {
  OpBuilder builder(source);
  auto function = kernel::FuncOp::create(
      builder, source.getLoc(), source.getSymNameAttr(), source.getWorkgroupAttr(),
      source.getSimd() ? source.getWorkgroupAttr() : nullptr, DenseI64ArrayAttr());
  if (Attribute mark = source->getAttr(kernel::kTexelBuffersAttribute))
    function->setAttr(kernel::kTexelBuffersAttribute, mark);
  Block *body = builder.createBlock(&function.getCode());
  for (Type element : source.getStorage().getAsValueRange<TypeAttr>())
    body->addArgument(kernel::BufferType::get(builder.getContext(), getSignless(element)),
                      source.getLoc());
  return function;
}

} // namespace

KernelBuilder::KernelBuilder(tile::FuncOp source)
    : function(createFunction(source)), ops(OpBuilder::atBlockEnd(function.getBody())),
      location(source.getLoc()), workgroup(static_cast<int64_t>(source.getWorkgroup())),
      team(static_cast<int64_t>(source.getTeam())),
      unroll(static_cast<int64_t>(source.getUnroll())), simd(source.getSimd()),
      storage(source.getStorage().getAsValueRange<TypeAttr>()),
      windows(source.getWindows() ? source.getWindows()->getSizes() : Shape()),
      ports(source->getAttrOfType<ArrayAttr>(kTexelsAttribute)),
      inputs(source.getBody()->getNumArguments()),
      results(function.getBuffers().drop_front(inputs)), scopes({{function.getBody()}}) {
  // Only the subgroup's lane id is a constant vector to a CPU driver.
  Value id = simd ? Value(kernel::LaneIdOp::create(ops, location))
                  : Value(kernel::ThreadIdOp::create(ops, location));
  thread = bind(id, workgroup, /*differsByLane=*/true);
}

Size KernelBuilder::getSubgroupId(int64_t width) {
  function.setSubgroup(width);
  if (auto top = OpBuilder::atBlockBegin(function.getBody()); !subgroupId)
    subgroupId = kernel::SubgroupIdOp::create(top, location);
  return bind(subgroupId, workgroup / width, /*differsByLane=*/true);
}

Size KernelBuilder::getWorkgroupId(const Size &count) {
  return bind(kernel::WorkgroupIdOp::create(ops, location), count, /*differsByLane=*/false);
}

void KernelBuilder::inBlock(Block *block, function_ref<void()> body) {
  OpBuilder::InsertionGuard restore(ops);
  ops.setInsertionPointToStart(block);
  scopes.push_back({block});
  body();
  scopes.pop_back();
}

Values KernelBuilder::loop(const Size &count, int64_t perIteration, Values values, LoopBody body,
                           bool isIndependent) {
  // lavapipe runs a loop of unknown length once more with no lane active, inner loops and all, and
  // still loads from addresses that are equal in all lanes. Only descriptors would keep such loads
  // in bounds.
  bool overruns =
      (unknownLoops > 0 || !count.isConstant()) && getTarget(function).getDeviceAddresses();
  auto keepBelow = [&](Value index, const Size &end) -> Value {
    if (!overruns)
      return index;
    Size last = max((differsByLane(end) ? end.getMax() : end) - 1, 0);
    return arith::MinUIOp::create(ops, location, index, emit(last));
  };
  // A loop of one trip gets no loop op.
  auto repeat = [&](const Size &trips, const Size &start, int64_t steps) {
    auto runSteps = [&](const Size &trip) {
      for (int64_t step = 0; step < steps; ++step) {
        Size index = start + trip * steps + step;
        if (!start.isConstant())
          index = bind(keepBelow(emit(index), count), count, differsByLane(index));
        values = body(index, std::move(values));
      }
    };
    if (trips == 1)
      runSteps(0);
    if (trips == 1 || trips.getMax() <= 0)
      return;
    Value zero = emit(0), end = emit(trips), one = emit(1);
    auto op = scf::ForOp::create(ops, location, zero, end, one, values);
    setMaxTrips(op, trips.getMax());
    if (isIndependent)
      op->setAttr(kernel::kIndependentAttribute, ops.getUnitAttr());
    llvm::SaveAndRestore nesting(unknownLoops, unknownLoops + (trips.isConstant() ? 0 : 1));
    inBlock(op.getBody(), [&] {
      values.assign(op.getRegionIterArgs().begin(), op.getRegionIterArgs().end());
      runSteps(bind(keepBelow(op.getInductionVar(), trips), trips, /*differsByLane=*/false));
      if (!values.empty())
        scf::YieldOp::create(ops, location, values);
    });
    values = op.getResults();
  };
  Size trips = floorDiv(count, perIteration), rest = mod(count, perIteration);
  repeat(trips, 0, perIteration);
  if (rest.isConstant())
    repeat(1, count - rest, rest.getConstantTerm());
  else
    repeat(rest, count - rest, 1);
  return values;
}

Values KernelBuilder::loopWhile(const Values &initial, function_ref<Value(const Values &)> goesOn,
                                function_ref<Values(const Values &)> body) {
  auto op = scf::WhileOp::create(ops, location, ValueRange(initial).getTypes(), initial, nullptr,
                                 nullptr);
  llvm::SaveAndRestore nesting(unknownLoops, unknownLoops + 1);
  inBlock(op.getBeforeBody(), [&] {
    Values values(op.getBeforeArguments());
    scf::ConditionOp::create(ops, location, goesOn(values), values);
  });
  inBlock(op.getAfterBody(),
          [&] { scf::YieldOp::create(ops, location, body(Values(op.getAfterArguments()))); });
  return op.getResults();
}

void KernelBuilder::guard(const Condition &condition, function_ref<void()> body) {
  if (llvm::any_of(condition, [](const Size &slack) { return slack.getMax() < 0; }))
    return;
  if (Value holds = emitCondition(condition))
    inBlock(scf::IfOp::create(ops, location, holds).thenBlock(), body);
  else
    body();
}

Value KernelBuilder::getZeros() {
  if (!zeros)
    zeros = function.getBody()->insertArgument(
        inputs, kernel::BufferType::get(ops.getContext(), ops.getF32Type()), location);
  return zeros;
}

Size KernelBuilder::inWindow(size_t tensor, const Size &offset) const {
  return windows.empty() ? offset : offset - windows[2 * tensor];
}

/// See AlignedIndex.h.
Value KernelBuilder::emitAligned(const Size &index) {
  if (simd || index.isConstant() || getAlignment(index) == 1)
    return emit(index);
  return emitAt(getDepth(index), {&scopes, {index}}, [&](OpBuilder &at) -> Value {
    return ScalarValue(at, emit(floorDiv(index, 4))) * 4;
  });
}

Value KernelBuilder::load(unsigned input, const Size &inTensor, const Size &count,
                          const Condition &mask) {
  if (Texels texels = getTexels(input))
    return loadTexel(input, texels.locate(inTensor), mask);
  Size offset = inWindow(input, inTensor);
  Value buffer = input < inputs ? function.getBody()->getArgument(input) : results[input - inputs];
  Type element = cast<kernel::BufferType>(buffer.getType()).getElement();
  bool isWord = element.getIntOrFloatBitWidth() == 32 || element.isInteger(1);
  bool byLanes = simd && (isWord || element.isF16()) && !differsByLane(offset - thread) &&
                 llvm::all_of(mask, [&](const Size &slack) {
                   return isNonNegative(slack) || !differsByLane(normalize(slack));
                 });
  Value holds = emitCondition(mask);
  Size index = byLanes ? offset - thread : offset;
  Value page = holds && isWord && getTarget(function).getDeviceAddresses() ? getZeros() : Value();
  int64_t constant = index.getConstantTerm();
  if (page)
    constant = mod(constant, kernel::kMaxZeroOffset).getConstantTerm();
  index = index - constant;

  Value base;
  if (hasIdleLanes && !byLanes && differsByLane(offset)) {
    index = offset;
    constant = 0;
    Size bound =
        windows.empty() ? count : min(inWindow(input, count), windows[2 * size_t{input} + 1]);
    Value unchecked = emit(offset), last = emit(max(bound, 1) - 1);
    base = arith::MinUIOp::create(ops, location, unchecked, last);
  } else {
    base = emitAligned(index);
  }
  ScalarValue value(ops, kernel::LoadOp::create(ops, location, getLoadedType(element), buffer, base,
                                                constant, holds, page,
                                                simd ? 1 : getAlignment(index), byLanes));
  if (!storage[input].isSignedInteger())
    return value;
  ScalarValue top = value << 24;
  return top.apply<arith::ShRSIOp>(top.constant(24));
}

void KernelBuilder::store(Value value, unsigned result, const Size &inTensor) {
  Size offset = inWindow(inputs + result, inTensor);
  Size index = offset - offset.getConstantTerm();
  kernel::StoreOp::create(ops, location, value, results[result], emitAligned(index),
                          offset.getConstantTerm(), simd ? 1 : getAlignment(index));
}

bool KernelBuilder::needsFours(unsigned result) const {
  return modelc::needsFours(storage[inputs + result], getTarget(function));
}

void KernelBuilder::storeFour(ArrayRef<Value> values, unsigned result, const Size &inTensor) {
  Size offset = inWindow(inputs + result, inTensor);
  int64_t constant = offset.getConstantTerm() / 4 * 4;
  Value vector = vector::FromElementsOp::create(ops, location,
                                                VectorType::get(4, values[0].getType()), values);
  kernel::StoreOp::create(ops, location, vector, results[result], emitAligned(offset - constant),
                          constant, 4);
}

void KernelBuilder::storeIfLarger(Value value, unsigned result, const Size &inTensor) {
  auto [index, offset] = emitWithOffset(inWindow(inputs + result, inTensor));
  kernel::AtomicMaxOp::create(ops, location, value, results[result], index, offset);
}

Value KernelBuilder::loadStored(unsigned result, const Size &inTensor) {
  return kernel::LoadOp::create(ops, location, ops.getI32Type(), results[result],
                                emit(inWindow(inputs + result, inTensor)), 0, Value(), Value(), 1,
                                false);
}

Value KernelBuilder::loadResult(unsigned result, const Size &inTensor, const Size &count,
                                const Condition &mask) {
  function->setAttr(kernel::kRereadsAttribute, ops.getUnitAttr());
  return load(inputs + result, inTensor, count, mask);
}

Value KernelBuilder::createShared(int64_t count, Type element) {
  return kernel::SharedOp::create(ops, location, kernel::BufferType::get(ops.getContext(), element),
                                  count, IntegerAttr());
}

Value KernelBuilder::loadShared(Value shared, const Size &index, const Condition &mask) {
  Value holds = emitCondition(mask);
  bool mayStray = hasIdleLanes && differsByLane(index);
  auto [position, offset] = mayStray ? std::pair(emit(index), int64_t{0}) : emitWithOffset(index);
  if (mayStray) {
    auto count = static_cast<int64_t>(shared.getDefiningOp<kernel::SharedOp>().getCount());
    position = arith::MinUIOp::create(ops, location, position, emit(count - 1));
  }
  return kernel::LoadOp::create(ops, location,
                                cast<kernel::BufferType>(shared.getType()).getElement(), shared,
                                position, offset, holds, Value(), 1, false);
}

void KernelBuilder::storeShared(Value value, Value shared, const Size &index) {
  auto [position, offset] = emitWithOffset(index);
  kernel::StoreOp::create(ops, location, value, shared, position, offset, 1);
}

std::pair<Value, int64_t> KernelBuilder::emitWithOffset(const Size &index) {
  return {emit(index - index.getConstantTerm()), index.getConstantTerm()};
}

void KernelBuilder::failIf(Value failed, Location node, const std::string &message) {
  Block *body = function.getBody();
  if (!status) {
    status =
        body->insertArgument(results.back().getArgNumber() + 1,
                             kernel::BufferType::get(ops.getContext(), ops.getI32Type()), location);
    firstFailure = body->addArgument(ops.getI32Type(), location);
  }
  Attribute failure = ops.getStrArrayAttr({describeNode(node), message});
  if (!llvm::is_contained(failures, failure))
    failures.push_back(failure);
  Value number = emit(llvm::find(failures, failure) - failures.begin()), zero = emit(0);
  inBlock(scf::IfOp::create(ops, location, failed).thenBlock(), [&] {
    Value code = arith::AddIOp::create(ops, location, firstFailure, number);
    kernel::AtomicMaxOp::create(ops, location, code, status, zero, 0);
  });
}

} // namespace modelc
