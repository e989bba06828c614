// Walks a kernel with the shared buffers that were read and written since the last barrier. An op
// needs a barrier first if it reads a slot that was written, or writes one that was read, or that
// was written as another buffer. Stores to one buffer are taken to reach different elements.
//
// A barrier for a read goes as early as it can, and one for a write as late, so that loads from
// global memory and arithmetic overlap them. All threads must reach it, so none goes into a branch.
// A loop that writes must be one that all threads run alike, unless it is marked as independent.
#include "compiler/Codegen/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_PLACEBARRIERS
#include "compiler/Codegen/Passes.h.inc"
namespace {

using Buffers = llvm::SmallSetVector<kernel::SharedOp, 4>;

struct Accesses {
  Buffers reads, writes;
  /// Those writes that may reach what was read since the last barrier.
  Buffers overwrites;

  void add(const Accesses &other) {
    reads.insert_range(other.reads);
    writes.insert_range(other.writes);
  }
};

Accesses findAccesses(Operation *root) {
  Accesses accesses;
  root->walk([&](Operation *op) {
    for (Value operand : op->getOperands()) {
      auto buffer = operand.getDefiningOp<kernel::SharedOp>();
      if (!buffer)
        continue;
      bool reads = isa<kernel::LoadOp, kernel::FetchOp, kernel::MatrixLoadOp>(op);
      (reads ? accesses.reads : accesses.writes).insert(buffer);
      if (auto stage = dyn_cast<kernel::StageOp>(op); !reads && !(stage && stage.getSpare()))
        accesses.overwrites.insert(buffer);
    }
  });
  return accesses;
}

bool overlap(const Buffers &lhs, const Buffers &rhs, bool onlyIfDifferent = false) {
  for (kernel::SharedOp a : lhs)
    for (kernel::SharedOp b : rhs)
      if (a.getSlot() == b.getSlot() && !(onlyIfDifferent && a == b))
        return true;
  return false;
}

void placeIn(Block &block, Accesses &pending) {
  Block::iterator afterWrites = block.begin();
  for (Block::iterator op = block.begin(); op != block.end(); ++op) {
    Accesses own = findAccesses(&*op);
    if (isa<scf::ForOp, scf::WhileOp>(*op) && !own.writes.empty() &&
        !op->hasAttr(kernel::kIndependentAttribute)) {
      // The second round sees what one iteration leaves to the next. The loop may also not run.
      Accesses before = pending;
      for (int round = 0; round < 2; ++round) {
        for (Region &region : op->getRegions())
          placeIn(region.front(), pending);
        pending.add(before);
      }
      afterWrites = std::next(op);
      continue;
    }
    bool readsNew = overlap(own.reads, pending.writes);
    if (readsNew || overlap(own.overwrites, pending.reads) ||
        overlap(own.writes, pending.writes, /*onlyIfDifferent=*/true)) {
      OpBuilder builder(&block, readsNew ? afterWrites : op);
      op = kernel::BarrierOp::create(builder, op->getLoc())->getIterator();
    }
    if (isa<kernel::BarrierOp>(*op)) {
      pending = {};
    } else {
      pending.add(own);
      afterWrites = own.writes.empty() ? afterWrites : std::next(op);
    }
  }
}

class PlaceBarriers : public impl::PlaceBarriersBase<PlaceBarriers> {
  void runOnOperation() override {
    Accesses pending;
    placeIn(*getOperation().getBody(), pending);
  }
};

} // namespace
} // namespace modelc
