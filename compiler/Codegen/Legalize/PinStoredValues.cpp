// On a CPU, lavapipe stores a vector lane by lane, each behind a branch. LLVM then sinks the
// arithmetic of each value down to its store. So a tile's sums are computed one after the other,
// each waiting for its own additions, from operands that were all spilled.
//
// This pass makes a block's first store seem to need all the values, which keeps them in place.
#include "compiler/Arithmetic/Scalar.h"
#include "compiler/Codegen/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_PINSTOREDVALUES
#include "compiler/Codegen/Passes.h.inc"
namespace {

void pinIn(Block &block) {
  SmallVector<kernel::StoreOp> stores;
  for (Operation &op : block)
    if (auto store = dyn_cast<kernel::StoreOp>(op))
      stores.push_back(store);
    else if (auto guard = dyn_cast<scf::IfOp>(op))
      llvm::append_range(stores, guard.thenBlock()->getOps<kernel::StoreOp>());
  llvm::erase_if(stores, [&](kernel::StoreOp store) {
    return !store.getValue().getType().isF32() || store.getValue().getParentBlock() != &block;
  });
  // A loop's sums stay in it anyway.
  if (stores.empty() || !block.getOps<scf::ForOp>().empty())
    return;
  Operation *first = block.findAncestorOpInBlock(*stores[0]);
  llvm::erase_if(stores, [&](kernel::StoreOp store) {
    Operation *source = store.getValue().getDefiningOp();
    return source && !source->isBeforeInBlock(first);
  });
  if (stores.size() < 2)
    return;
  OpBuilder builder(first);
  ScalarValue own(builder, stores[0].getValue()), all = own.bitcast();
  for (kernel::StoreOp store : llvm::drop_begin(stores))
    all = all | ScalarValue(builder, store.getValue()).bitcast();
  ScalarValue never =
      ScalarValue(builder, kernel::WorkgroupIdOp::create(builder, first->getLoc())) < 0;
  stores[0].getValueMutable().assign(select(never, all.bitcast(), own));
}

class PinStoredValues : public impl::PinStoredValuesBase<PinStoredValues> {
  void runOnOperation() override {
    if (getTarget(getOperation()).has(Quirk::Simd))
      getOperation().walk([](Block *block) { pinIn(*block); });
  }
};

} // namespace
} // namespace modelc
