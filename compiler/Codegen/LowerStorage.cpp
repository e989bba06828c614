// Afterwards every buffer holds f32 or i32, no load has `lanes`, and a load has a mask only
// together with `zeros`.
//
// A `lanes` load becomes one load for each lane, at addresses that are equal in all lanes, and
// selects on the lane id. That looks eight times the work, but a CPU driver knows the lane ids as
// constants and folds it all into one vector load. It would run the plain load as a gather.
#include "compiler/Codegen/Scalar.h"
#include "compiler/Passes.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_LOWERSTORAGE
#include "compiler/Passes.h.inc"
namespace {

class Lowering {
public:
  explicit Lowering(kernel::FuncOp function) : function(function), builder(function.getContext()) {}

  void run() {
    function.walk([&](Operation *op) {
      builder.setInsertionPoint(op);
      if (auto load = dyn_cast<kernel::LoadOp>(op)) {
        load.replaceAllUsesWith(lower(load));
        load.erase();
      } else if (auto store = dyn_cast<kernel::StoreOp>(op)) {
        lower(store);
      }
    });
    for (BlockArgument buffer : function.getBuffers())
      if (!cast<kernel::BufferType>(buffer.getType()).getElement().isF32())
        buffer.setType(kernel::BufferType::get(builder.getContext(), builder.getI32Type()));
  }

private:
  Value loadWord(kernel::LoadOp load, Type type, ScalarValue index, int64_t offset) {
    Location location = load.getLoc();
    if (!load.getMask() || load.getZeros())
      return kernel::LoadOp::create(builder, location, type, load.getBuffer(), index, offset,
                                    load.getMask(), load.getZeros(), load.getAlignment(), false);
    ScalarValue mask(builder, load.getMask());
    Value safe = select(mask, index + static_cast<double>(offset), index.constant(0));
    Value value = kernel::LoadOp::create(builder, location, type, load.getBuffer(), safe, 0,
                                         Value(), Value(), load.getAlignment(), false);
    Value zero = arith::ConstantOp::create(builder, location, builder.getZeroAttr(type));
    return arith::SelectOp::create(builder, location, mask, value, zero);
  }

  /// Made at the top of the kernel: inside a loop, the driver would not see them as constants.
  ArrayRef<Value> getLaneTests() {
    if (laneTests.empty()) {
      auto top = OpBuilder::atBlockBegin(function.getBody());
      ScalarValue lane(top, kernel::LaneIdOp::create(top, function.getLoc()));
      for (int64_t i = 0; i < getTarget(function).getSubgroupSize(); ++i)
        laneTests.push_back(lane == static_cast<double>(i));
    }
    return laneTests;
  }

  Value loadWords(kernel::LoadOp load, Type type) {
    ScalarValue index(builder, load.getIndex());
    auto offset = static_cast<int64_t>(load.getOffset());
    Value value = loadWord(load, type, index, offset);
    if (load.getLanes())
      for (Value isLane : getLaneTests().drop_front())
        value = arith::SelectOp::create(builder, load.getLoc(), isLane,
                                        loadWord(load, type, index, ++offset), value);
    return value;
  }

  Value lower(kernel::LoadOp load) {
    unsigned bits = load.getBuffer().getType().getElement().getIntOrFloatBitWidth();
    Type word = builder.getI32Type();
    ScalarValue index(builder, load.getIndex());
    auto offset = static_cast<int64_t>(load.getOffset());
    if (bits == 32)
      return loadWords(load, load.getType());
    if (bits == 1)
      return !(ScalarValue(builder, loadWords(load, word)) == 0);
    if (bits == 64) {
      auto loadHalf = [&](int64_t half) {
        return ScalarValue(builder, loadWord(load, word, index * 2, offset * 2 + half))
            .convert<arith::ExtUIOp>(load.getType());
      };
      ScalarValue low = loadHalf(0);
      return low | (loadHalf(1) << 32);
    }
    ScalarValue byte = (index + static_cast<double>(offset)) * (bits == 8 ? 1 : 2);
    ScalarValue packed(builder, loadWord(load, word, byte >> 2, 0));
    return (packed >> ((byte & 3) << 3)) & ((1 << bits) - 1);
  }

  void lower(kernel::StoreOp store) {
    ScalarValue value(builder, store.getValue());
    Type word = builder.getI32Type();
    if (value.getType().isInteger(1))
      store.getValueMutable().assign(value.convert<arith::ExtUIOp>(word));
    if (!value.getType().isInteger(64))
      return;
    Value index = ScalarValue(builder, store.getIndex()) * 2;
    for (int64_t half : {0, 1}) {
      Value part = (half == 0 ? value : value >> 32).convert<arith::TruncIOp>(word);
      kernel::StoreOp::create(builder, store.getLoc(), part, store.getBuffer(), index,
                              store.getOffset() * 2 + half, 1);
    }
    store.erase();
  }

  kernel::FuncOp function;
  OpBuilder builder;
  SmallVector<Value> laneTests;
};

class LowerStorage : public impl::LowerStorageBase<LowerStorage> {
  void runOnOperation() override { Lowering(getOperation()).run(); }
};

} // namespace
} // namespace modelc
