// An output has a fixed layout and precision, which the kernel that writes it must serve. `modelc
// verify` wants inner values from the kernels of the real model, so those outputs are copies.
#include "compiler/Passes.h"
#include "compiler/Transforms/Copies.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_TAPOUTPUTS
#include "compiler/Passes.h.inc"
namespace {

class TapOutputs : public impl::TapOutputsBase<TapOutputs> {
public:
  using TapOutputsBase::TapOutputsBase;

private:
  void runOnOperation() override {
    Operation *end = getOperation().front().getTerminator();
    for (OpOperand &output : end->getOpOperands().take_front(count)) {
      // Other types are converted on their way out in any case.
      if (!getElementType(output.get()).isF32())
        continue;
      OpBuilder builder(end);
      builder.setInsertionPointAfterValue(output.get());
      output.set(createCopyDispatch(builder, output.get()));
    }
  }
};

} // namespace
} // namespace modelc
