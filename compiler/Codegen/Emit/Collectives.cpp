// A reduction takes the first of three ways that the kernel allows:
//  - where the workgroup is one subgroup, a butterfly of shuffles: in each round a thread combines
//    its value with that of the thread whose id differs in one bit;
//  - over a whole workgroup, subgroup arithmetic. Each subgroup leaves its total in shared memory,
//    and every thread combines those. That holds for any width, and however the device deals
//    threads to subgroups;
//  - rounds through shared memory, in each of which a thread combines those of a few others.
#include "compiler/Codegen/Emit/Collectives.h"

#include "compiler/Arithmetic/Trips.h"

using namespace mlir;

namespace modelc {
namespace {

/// One value goes up a tree of this degree. Several take one round, as each round costs barriers.
constexpr int64_t kTreeDegree = 4;
/// The values that each thread puts in shared memory at a time.
constexpr size_t kTradedAtOnce = 12;
/// The loads in one iteration of the first thread's loop.
constexpr int64_t kLoadsAtOnce = 32;

template <typename... Ops>
bool is(const Combiner &combiner) {
  return ((combiner.op == TypeID::get<Ops>()) || ...);
}

Size getPlaceInGroup(KernelBuilder &kernel, tile::ThreadGroup group) {
  return mod(floorDiv(kernel.getThread(), group.stride), group.count);
}

Value shuffle(KernelBuilder &kernel, Value value, tile::ThreadGroup group,
              const Combiner &combiner) {
  for (int64_t distance = group.count / 2; distance > 0; distance /= 2)
    value = combiner.apply(value, kernel::ExchangeOp::create(kernel.ops, kernel.location, value,
                                                             distance * group.stride));
  return value;
}

/// Null if no subgroup instruction does what the combiner does. Every minimum and maximum becomes a
/// signed maximum of keys, because a driver's own for floats would drop a NaN.
Value reduceSubgroup(const ScalarValue &value, const Combiner &combiner) {
  if (is<arith::AddFOp, arith::AddIOp>(combiner))
    return value.apply<kernel::SubgroupSumOp>();
  bool isMinimum = is<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>(combiner);
  if (!isMinimum && !is<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>(combiner))
    return {};
  int32_t flip =
      (isMinimum ? -1 : 0) ^ (is<arith::MaxUIOp, arith::MinUIOp>(combiner) ? INT32_MIN : 0);
  if (!value.isFloat())
    return (value ^ flip).apply<kernel::SubgroupMaxOp>() ^ flip;
  // The bits of negative floats run backwards.
  auto order = [](const ScalarValue &bits) {
    ScalarValue negative = bits < 0;
    return select(negative, bits ^ INT32_MAX, bits);
  };
  ScalarValue bits = value.bitcast(), isNan = (bits & INT32_MAX) > 0x7F800000;
  ScalarValue key = order(bits) ^ flip;
  key = select(isNan, bits.constant(INT32_MAX), key);
  return order(key.apply<kernel::SubgroupMaxOp>() ^ flip).bitcast();
}

Value combineSubgroups(KernelBuilder &kernel, Value part, const Combiner &combiner) {
  OpBuilder &ops = kernel.ops;
  Location location = kernel.location;
  Value shared = kernel.createShared(kernel.workgroup, part.getType());
  auto load = [&](Value index) -> Value {
    return kernel::LoadOp::create(ops, location, part.getType(), shared, index, 0, Value(), Value(),
                                  1, false);
  };
  Value subgroup = kernel::SubgroupIdOp::create(ops, location);
  OpBuilder elected =
      scf::IfOp::create(ops, location, kernel::ElectOp::create(ops, location)).getThenBodyBuilder();
  kernel::StoreOp::create(elected, location, part, shared, subgroup, 0, 1);
  Value one = kernel.emit(1), first = load(kernel.emit(0));
  auto loop = scf::ForOp::create(
      ops, location, one, kernel::SubgroupCountOp::create(ops, location), one, first,
      [&](OpBuilder &, Location, Value index, ValueRange total) {
        scf::YieldOp::create(ops, location, combiner.apply(total[0], load(index)));
      });
  setMaxTrips(loop, kernel.workgroup);
  return loop.getResult(0);
}

/// Puts the values where all threads can read them. The result reads those of one thread.
auto publish(KernelBuilder &kernel, ArrayRef<Value> values) {
  int64_t count = std::ssize(values) * kernel.workgroup;
  Value shared = kernel.createShared(count, values[0].getType());
  for (auto [number, value] : llvm::enumerate(values))
    kernel.storeShared(value, shared,
                       kernel.getThread() + static_cast<int64_t>(number) * kernel.workgroup);
  return [&kernel, shared, count](const Size &thread, const Condition &mask = {}) {
    Values read;
    for (int64_t start = 0; start < count; start += kernel.workgroup)
      read.push_back(kernel.loadShared(shared, thread + start, mask));
    return read;
  };
}

Values combineEach(Values totals, const Values &others, const Combiner &combiner) {
  for (auto [total, other] : llvm::zip(totals, others))
    total = combiner.apply(total, other);
  return totals;
}

/// All threads of a group combine in one order, and so get the same bits.
Values trade(KernelBuilder &kernel, ArrayRef<Value> values, tile::ThreadGroup group,
             const Combiner &combiner) {
  auto read = publish(kernel, values);
  Size first = kernel.getThread() - getPlaceInGroup(kernel, group) * group.stride;
  Values totals = read(first);
  for (int64_t other = 1; other < group.count; ++other)
    totals = combineEach(totals, read(first + other * group.stride), combiner);
  return totals;
}

Value reduceOne(KernelBuilder &kernel, Value value, tile::ThreadGroup group,
                const Combiner &combiner) {
  base::TargetAttr target = getTarget(kernel.function);
  if (group.count == kernel.workgroup && target.has(Feature::SubgroupBasic) &&
      target.has(Feature::SubgroupArithmetic))
    if (Value part = reduceSubgroup({kernel.ops, value}, combiner))
      return combineSubgroups(kernel, part, combiner);
  for (int64_t done = 1; done < group.count; done *= kTreeDegree)
    value = trade(kernel, value, {group.stride * done, std::min(kTreeDegree, group.count / done)},
                  combiner)[0];
  return value;
}

} // namespace

Values reduceAcross(KernelBuilder &kernel, const Values &values, tile::ThreadGroup group,
                    const Combiner &combiner) {
  if (group.count == 1)
    return values;
  if (kernel.simd)
    return llvm::map_to_vector(values,
                               [&](Value v) { return shuffle(kernel, v, group, combiner); });
  if (values.size() == 1)
    return {reduceOne(kernel, values[0], group, combiner)};
  Values totals;
  for (size_t start = 0; start < values.size(); start += kTradedAtOnce)
    totals.append(trade(kernel, ArrayRef(values).drop_front(start).take_front(kTradedAtOnce), group,
                        combiner));
  return totals;
}

void reduceToFirst(KernelBuilder &kernel, const Values &values, tile::ThreadGroup group,
                   const Combiner &combiner, function_ref<void(const Values &)> use) {
  Condition isFirst = {-getPlaceInGroup(kernel, group)};
  if (kernel.simd || group.count == 1) {
    Values totals = reduceAcross(kernel, values, group, combiner);
    return kernel.guard(isFirst, [&] { use(totals); });
  }
  auto read = publish(kernel, values);
  kernel.guard(isFirst, [&] {
    use(kernel.loop(group.count - 1, std::max<int64_t>(kLoadsAtOnce / std::ssize(values), 1),
                    values, [&](const Size &other, const Values &totals) {
                      return combineEach(
                          totals, read(kernel.getThread() + (other + 1) * group.stride), combiner);
                    }));
  });
}

Value sumEarlierThreads(KernelBuilder &kernel, Value value) {
  auto read = publish(kernel, value);
  ScalarValue sum = kernel.getScalar(0);
  for (int64_t other = 0; other + 1 < kernel.workgroup; ++other)
    sum = sum + ScalarValue(kernel.ops, read(other, {kernel.getThread() - other - 1})[0]);
  return sum;
}

WorkgroupTensor::WorkgroupTensor(KernelBuilder &kernel, Value tensor)
    : isBoolean(getElementType(tensor).isInteger(1)) {
  memory = kernel.createShared(std::max<int64_t>(countElements(getShape(tensor)).getMax(), 1),
                               isBoolean ? kernel.ops.getI32Type() : getElementType(tensor));
}

Value WorkgroupTensor::load(KernelBuilder &kernel, const Size &offset,
                            const Condition &mask) const {
  ScalarValue stored(kernel.ops, kernel.loadShared(memory, offset, mask));
  return isBoolean ? !(stored == 0) : stored;
}

void WorkgroupTensor::store(KernelBuilder &kernel, Value value, const Size &offset) const {
  if (isBoolean)
    value = arith::ExtUIOp::create(kernel.ops, kernel.location, kernel.ops.getI32Type(), value);
  kernel.storeShared(value, memory, offset);
}

} // namespace modelc
