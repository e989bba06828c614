// A tile product becomes multiply-adds. A reduction across lanes becomes a butterfly: in each round
// a thread combines its value with that of the thread whose id differs in one bit. Threads trade
// values by subgroup shuffles where the target fixes the subgroup's width, and else through shared
// memory.
//
// A reduction over a whole workgroup uses subgroup arithmetic where the target has it: each
// subgroup leaves its total in shared memory, and every thread combines those. That holds for any
// width, and however the device deals threads to subgroups.
#include "compiler/Arithmetic/Scalar.h"
#include "compiler/Codegen/Emit/Trips.h"
#include "compiler/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_LOWERTILES
#include "compiler/Passes.h.inc"
namespace {

void lower(kernel::ContractOp contract) {
  OpBuilder builder(contract);
  SmallVector<Value> sums;
  for (Value row : contract.getRows())
    for (Value column : contract.getColumns())
      sums.push_back(math::FmaOp::create(builder, contract.getLoc(), row, column,
                                         contract.getTile()[sums.size()]));
  contract.replaceAllUsesWith(sums);
  contract.erase();
}

Value exchangeInMemory(OpBuilder &builder, Value shared, Value value, int64_t distance) {
  Location location = value.getLoc();
  ScalarValue thread(builder, kernel::ThreadIdOp::create(builder, location));
  kernel::StoreOp::create(builder, location, value, shared, thread, 0, 1);
  kernel::BarrierOp::create(builder, location);
  Value partner = thread ^ static_cast<double>(distance);
  Value other = kernel::LoadOp::create(builder, location, value.getType(), shared, partner, 0,
                                       Value(), Value(), 1, false);
  kernel::BarrierOp::create(builder, location);
  return other;
}

Value combine(OpBuilder &builder, kernel::ReduceOp reduce, Value lhs, Value rhs) {
  IRMapping clones;
  clones.map(reduce.getBody()->getArguments(), ValueRange{lhs, rhs});
  for (Operation &op : reduce.getBody()->getOperations())
    if (!isa<kernel::YieldOp>(op))
      builder.clone(op, clones);
  return clones.lookup(reduce.getBody()->back().getOperand(0));
}

/// Null if no subgroup instruction does what the combiner does. Every minimum and maximum becomes a
/// signed maximum of keys, because a driver's own for floats would drop a NaN.
Value reduceSubgroup(OpBuilder &builder, kernel::ReduceOp reduce) {
  Operation *op = &reduce.getBody()->front();
  ScalarValue value(builder, reduce.getValue());
  if (reduce.getBody()->getOperations().size() != 2)
    return {};
  if (isa<arith::AddFOp, arith::AddIOp>(op))
    return value.apply<kernel::SubgroupSumOp>();
  bool isMinimum = isa<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>(op);
  if (!isMinimum && !isa<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>(op))
    return {};
  int32_t flip = (isMinimum ? -1 : 0) ^ (isa<arith::MaxUIOp, arith::MinUIOp>(op) ? INT32_MIN : 0);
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

Value combineSubgroups(OpBuilder &builder, kernel::ReduceOp reduce, Value shared, Value part) {
  Location location = reduce.getLoc();
  auto load = [&](Value index) -> Value {
    return kernel::LoadOp::create(builder, location, part.getType(), shared, index, 0, Value(),
                                  Value(), 1, false);
  };
  ScalarValue subgroup(builder, kernel::SubgroupIdOp::create(builder, location));
  OpBuilder elected =
      scf::IfOp::create(builder, location, kernel::ElectOp::create(builder, location))
          .getThenBodyBuilder();
  kernel::StoreOp::create(elected, location, part, shared, subgroup, 0, 1);
  kernel::BarrierOp::create(builder, location);
  Value one = subgroup.constant(1), first = load(subgroup.constant(0));
  auto loop = scf::ForOp::create(
      builder, location, one, kernel::SubgroupCountOp::create(builder, location), one, first,
      [&](OpBuilder &, Location, Value index, ValueRange total) {
        scf::YieldOp::create(builder, location, combine(builder, reduce, total[0], load(index)));
      });
  setMaxTrips(loop, static_cast<int64_t>(reduce.getLanes()));
  kernel::BarrierOp::create(builder, location);
  return loop.getResult(0);
}

class LowerTiles : public impl::LowerTilesBase<LowerTiles> {
  void runOnOperation() override {
    DenseMap<Type, Value> sharedByType;
    getOperation().walk(lower);
    getOperation().walk([&](kernel::ReduceOp reduce) {
      reduce.replaceAllUsesWith(lowerReduce(reduce, sharedByType[reduce.getType()]));
      reduce.erase();
    });
  }

  Value lowerReduce(kernel::ReduceOp reduce, Value &shared) {
    kernel::FuncOp function = getOperation();
    base::TargetAttr target = getTarget(function);
    bool oneSubgroup = static_cast<int64_t>(function.getWorkgroup()) == target.getSubgroupSize();
    auto builder = OpBuilder::atBlockBegin(function.getBody());
    if (!oneSubgroup && !shared)
      shared = kernel::SharedOp::create(builder, reduce.getLoc(),
                                        kernel::BufferType::get(&getContext(), reduce.getType()),
                                        function.getWorkgroup());
    builder.setInsertionPoint(reduce);
    if (!oneSubgroup && reduce.getLanes() == function.getWorkgroup() &&
        target.has("subgroup_basic") && target.has("subgroup_arithmetic"))
      if (Value part = reduceSubgroup(builder, reduce))
        return combineSubgroups(builder, reduce, shared, part);

    Value value = reduce.getValue();
    for (auto distance = static_cast<int64_t>(reduce.getLanes() / 2); distance > 0; distance /= 2) {
      Value other = oneSubgroup
                        ? kernel::ExchangeOp::create(builder, reduce.getLoc(), value, distance)
                        : exchangeInMemory(builder, shared, value, distance);
      value = combine(builder, reduce, value, other);
    }
    return value;
  }
};

} // namespace
} // namespace modelc
