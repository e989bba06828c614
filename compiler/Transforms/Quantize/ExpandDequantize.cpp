// The dequantisation of anything but a weight becomes an ordinary generic. That of a weight stays
// an op, and folds into a recipe: later passes see a plain constant, until PackWeights opens it.
#include "compiler/Analysis/Constants.h"
#include "compiler/Analysis/Quantized.h"
#include "compiler/Transforms/Cleanup.h"
#include "compiler/Transforms/Passes.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_EXPANDDEQUANTIZE
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// Unpacking fewer weights than this in a kernel saves nothing.
constexpr int64_t kMinPackedElements = 1024;

class ExpandDequantize : public impl::ExpandDequantizeBase<ExpandDequantize> {
  void runOnOperation() override {
    ConstantAnalysis constants;
    for (Operation *op : graph::getOpsInOrder(getOperation())) {
      constants.add(op);
      auto dequantize = dyn_cast<graph::DequantizeOp>(op);
      if (dequantize && (!constants.isCompact(dequantize) ||
                         dequantize.getType().getNumElements() < kMinPackedElements))
        expandDequantization(dequantize);
    }
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace modelc
