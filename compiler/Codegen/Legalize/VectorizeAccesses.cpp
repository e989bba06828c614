// A full group of AccessGroups.h becomes one access: a load at its first member, or a store at its
// last. Only suppression reads what it stores, and never in aligned fours, so nothing can come
// between them.
#include "compiler/Codegen/Legalize/AccessGroups.h"
#include "compiler/Codegen/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_VECTORIZEACCESSES
#include "compiler/Codegen/Passes.h.inc"
namespace {

bool isBefore(Operation *lhs, Operation *rhs) { return lhs->isBeforeInBlock(rhs); }

void joinLoads(Block &block) {
  auto groups = findGroups<kernel::LoadOp>(block);
  // Asked first, because each change makes the block number its ops again.
  auto firsts =
      llvm::map_to_vector(groups, [](auto &g) { return *llvm::min_element(g, isBefore); });
  for (auto [members, first] : llvm::zip(groups, firsts)) {
    OpBuilder builder(first);
    auto joined = cast<kernel::LoadOp>(builder.clone(*members[0]));
    joined.getResult().setType(VectorType::get(kGroupWidth, joined.getType()));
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
        builder, last.getLoc(), VectorType::get(kGroupWidth, values[0].getType()), values);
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
