// A tile product becomes multiply-adds. A reduction across lanes becomes a butterfly: in each round
// a thread combines its value with that of the thread whose id differs in one bit. Threads trade
// values by subgroup shuffles where the target fixes the subgroup's width, and else through shared
// memory.
#include "compiler/Codegen/Scalar.h"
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

class LowerTiles : public impl::LowerTilesBase<LowerTiles> {
  void runOnOperation() override {
    DenseMap<Type, Value> sharedByType;
    getOperation().walk(lower);
    getOperation().walk(
        [&](kernel::ReduceOp reduce) { lowerReduce(reduce, sharedByType[reduce.getType()]); });
  }

  void lowerReduce(kernel::ReduceOp reduce, Value &shared) {
    kernel::FuncOp function = getOperation();
    auto lanes = static_cast<int64_t>(reduce.getLanes());
    bool oneSubgroup =
        static_cast<int64_t>(function.getWorkgroup()) == getTarget(function).getSubgroupSize();
    auto builder = OpBuilder::atBlockBegin(function.getBody());
    if (!oneSubgroup && !shared)
      shared = kernel::SharedOp::create(builder, reduce.getLoc(),
                                        kernel::BufferType::get(&getContext(), reduce.getType()),
                                        function.getWorkgroup());
    builder.setInsertionPoint(reduce);
    Value value = reduce.getValue();
    for (int64_t distance = lanes / 2; distance > 0; distance /= 2) {
      Value other = oneSubgroup
                        ? kernel::ExchangeOp::create(builder, reduce.getLoc(), value, distance)
                        : exchangeInMemory(builder, shared, value, distance);
      IRMapping clones;
      clones.map(reduce.getBody()->getArguments(), ValueRange{value, other});
      for (Operation &op : reduce.getBody()->getOperations())
        if (auto yield = dyn_cast<kernel::YieldOp>(op))
          value = clones.lookup(yield.getValue());
        else
          builder.clone(op, clones);
    }
    reduce.replaceAllUsesWith(value);
    reduce.erase();
  }
};

} // namespace
} // namespace modelc
