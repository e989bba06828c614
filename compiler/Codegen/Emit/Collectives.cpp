// A reduction takes the first of three ways that the kernel allows:
//  - within a subgroup of a known width, a butterfly of shuffles: in each round a thread combines
//    its value with that of the thread whose id differs in one bit. A larger group
//    goes on in one of the other ways;
//  - over a whole workgroup, subgroup arithmetic. Each subgroup leaves its total in shared memory,
//    and every thread combines those. That holds for any width, and however the device deals
//    threads to subgroups;
//  - rounds through shared memory, in each of which a thread combines those of a few others.
#include "compiler/Codegen/Emit/Collectives.h"

#include "compiler/Arithmetic/Trips.h"
#include "compiler/Target/TilingLimits.h"

using namespace mlir;

namespace modelc {
namespace {

/// One value goes up a tree of this degree. Several take one round, as each round costs barriers.
constexpr int64_t kTreeDegree = 4;
/// The values that each thread puts in shared memory at a time.
constexpr size_t kTradedAtOnce = 12;
/// The most loads in one iteration of a loop over other threads.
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

/// Combines the members of each group that share a subgroup, and leaves `group` as what remains.
Values shuffleWithinSubgroups(KernelBuilder &kernel, const Values &values, tile::ThreadGroup &group,
                              const Combiner &combiner) {
  int64_t width = kernel.simd ? kernel.workgroup
                              : getShuffleWidth(getTarget(kernel.function), kernel.workgroup);
  auto own = static_cast<int64_t>(kernel.function.getSubgroup().value_or(width));
  if (group.count == 1 || group.stride >= width || own != width ||
      !llvm::isPowerOf2_64(group.stride * group.count))
    return values;
  kernel.function.setSubgroup(width);
  tile::ThreadGroup near = {group.stride, std::min(group.count, width / group.stride)};
  group = {width, group.count / near.count};
  return llvm::map_to_vector(values, [&](Value v) { return shuffle(kernel, v, near, combiner); });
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

/// A driver issues all the loads of an iteration together, so they must fit the registers.
int64_t countThreadsAtOnce(KernelBuilder &kernel, int64_t threads, size_t values) {
  int64_t loads = std::min(kLoadsAtOnce, getTarget(kernel.function).getRegisters() / 8);
  int64_t most = std::max<int64_t>(loads / static_cast<int64_t>(values), 1);
  return threads <= most ? most : std::min(most, threads / 2);
}

/// All threads of a group combine in one order, and so get the same bits.
Values trade(KernelBuilder &kernel, ArrayRef<Value> values, tile::ThreadGroup group,
             const Combiner &combiner) {
  auto read = publish(kernel, values);
  Size first = kernel.getThread() - getPlaceInGroup(kernel, group) * group.stride;
  return kernel.loop(group.count - 1, countThreadsAtOnce(kernel, group.count - 1, values.size()),
                     read(first), [&](const Size &other, const Values &totals) {
                       return combineEach(totals, read(first + (other + 1) * group.stride),
                                          combiner);
                     });
}

Value reduceOne(KernelBuilder &kernel, Value value, tile::ThreadGroup group,
                const Combiner &combiner) {
  for (int64_t done = 1; done < group.count; done *= kTreeDegree)
    value = trade(kernel, value, {group.stride * done, std::min(kTreeDegree, group.count / done)},
                  combiner)[0];
  return value;
}

} // namespace

Values reduceAcross(KernelBuilder &kernel, const Values &own, tile::ThreadGroup group,
                    const Combiner &combiner) {
  base::TargetAttr target = getTarget(kernel.function);
  if (own.size() == 1 && !kernel.simd && group.count > 1 && group.count == kernel.workgroup &&
      target.has(Feature::SubgroupBasic) && target.has(Feature::SubgroupArithmetic))
    if (Value part = reduceSubgroup({kernel.ops, own[0]}, combiner)) {
      if (getShuffleWidth(target, kernel.workgroup) != kernel.workgroup)
        return {combineSubgroups(kernel, part, combiner)};
      kernel.function.setSubgroup(kernel.workgroup);
      return {part};
    }
  Values values = shuffleWithinSubgroups(kernel, own, group, combiner);
  if (group.count == 1)
    return values;
  if (values.size() == 1)
    return {reduceOne(kernel, values[0], group, combiner)};
  Values totals;
  for (size_t start = 0; start < values.size(); start += kTradedAtOnce)
    totals.append(trade(kernel, ArrayRef(values).drop_front(start).take_front(kTradedAtOnce), group,
                        combiner));
  return totals;
}

void reduceToFirst(KernelBuilder &kernel, const Values &own, tile::ThreadGroup group,
                   const Combiner &combiner, function_ref<void(const Values &)> use) {
  Condition isFirst = {-getPlaceInGroup(kernel, group)};
  Values values = shuffleWithinSubgroups(kernel, own, group, combiner);
  if (group.count == 1)
    return kernel.guard(isFirst, [&] { use(values); });
  auto read = publish(kernel, values);
  kernel.guard(isFirst, [&] {
    use(kernel.loop(group.count - 1, countThreadsAtOnce(kernel, group.count - 1, values.size()),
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
