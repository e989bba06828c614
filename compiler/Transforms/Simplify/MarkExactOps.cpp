// Vulkan lets a division be 2.5 units in the last place off, and a square root as much as the
// reciprocal of an inverse square root. That is harmless until the result is rounded or compared:
// a GPU takes 41 / 41 as 41 * (1 / 41), whose floor is 0. This pass walks back from every
// discontinuous op and marks the divisions, square roots and powers on the way, which
// ExpandArithmetic then rounds correctly, at some 30 instructions each.
//
// The walk ends at a matmul and at a transcendental activation, whose last bits differ between
// implementations anyway. It passes a logarithm, which is zero exactly where a quotient is one.
#include "compiler/Analysis/Sources.h"
#include "compiler/Transforms/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_MARKEXACTOPS
#include "compiler/Transforms/Passes.h.inc"
namespace {

bool isInexactAnyway(Operation *op) {
  return isProduct(op) ||
         isa<math::ExpOp, math::ExpM1Op, math::TanhOp, math::ErfOp, math::SinOp, math::CosOp>(op);
}

class MarkExactOps : public impl::MarkExactOpsBase<MarkExactOps> {
  void runOnOperation() override {
    for (Value value : findSources(findOperands(getOperation(), isDiscontinuous), isInexactAnyway))
      if (Operation *op = value.getDefiningOp();
          isa_and_present<arith::DivFOp, math::SqrtOp, math::PowFOp>(op))
        op->setAttr(graph::kExactAttribute, UnitAttr::get(&getContext()));
  }
};

} // namespace
} // namespace modelc
