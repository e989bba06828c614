// Within a block, accesses that differ only in their constant offset are grouped in aligned fours.
// A full group becomes one access: a load at its first member, or a store at its last. A kernel
// never reads what it stores, and stores each element once, so nothing can come between them.
#include "compiler/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_VECTORIZEACCESSES
#include "compiler/Passes.h.inc"
namespace {

constexpr int64_t kWidth = 4;

/// The members of each full group, by offset.
template <typename Op>
SmallVector<std::array<Op, kWidth>> findGroups(Block &block) {
  llvm::MapVector<std::tuple<Value, Value, Value, int64_t>, std::array<Op, kWidth>> groups;
  for (Op op : block.getOps<Op>()) {
    Type element = op.getBuffer().getType().getElement();
    if (op.getAlignment() % kWidth != 0 || element.getIntOrFloatBitWidth() != 32)
      continue;
    Value mask;
    if constexpr (std::is_same_v<Op, kernel::LoadOp>)
      mask = op.getMask();
    auto offset = static_cast<int64_t>(op.getOffset());
    groups[{op.getBuffer(), op.getIndex(), mask, llvm::divideFloorSigned(offset, kWidth)}]
          [llvm::mod(offset, kWidth)] = op;
  }
  SmallVector<std::array<Op, kWidth>> full;
  for (const auto &[key, members] : groups)
    if (!llvm::is_contained(members, Op()))
      full.push_back(members);
  return full;
}

bool isBefore(Operation *lhs, Operation *rhs) { return lhs->isBeforeInBlock(rhs); }

void joinLoads(Block &block) {
  auto groups = findGroups<kernel::LoadOp>(block);
  // Asked first, because each change makes the block number its ops again.
  auto firsts =
      llvm::map_to_vector(groups, [](auto &g) { return *llvm::min_element(g, isBefore); });
  for (auto [members, first] : llvm::zip(groups, firsts)) {
    OpBuilder builder(first);
    auto joined = cast<kernel::LoadOp>(builder.clone(*members[0]));
    joined.getResult().setType(VectorType::get(kWidth, joined.getType()));
    for (auto [position, load] : llvm::enumerate(members))
      load.replaceAllUsesWith(
          vector::ExtractOp::create(builder, load.getLoc(), joined, position).getResult());
    for (kernel::LoadOp load : members)
      load.erase();
  }
}

void joinStores(Block &block) {
  auto groups = findGroups<kernel::StoreOp>(block);
  auto lasts = llvm::map_to_vector(groups, [](auto &g) { return *llvm::max_element(g, isBefore); });
  for (auto [members, last] : llvm::zip(groups, lasts)) {
    OpBuilder builder(last);
    auto values =
        llvm::map_to_vector(members, [](kernel::StoreOp s) -> Value { return s.getValue(); });
    Value vector = vector::FromElementsOp::create(
        builder, last.getLoc(), VectorType::get(kWidth, values[0].getType()), values);
    cast<kernel::StoreOp>(builder.clone(*members[0])).getValueMutable().assign(vector);
    for (kernel::StoreOp store : members)
      store.erase();
  }
}

class VectorizeAccesses : public impl::VectorizeAccessesBase<VectorizeAccesses> {
  void runOnOperation() override {
    getOperation().walk([](Block *block) {
      joinLoads(*block);
      joinStores(*block);
    });
  }
};

} // namespace
} // namespace modelc
