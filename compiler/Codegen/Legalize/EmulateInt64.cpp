// Runs MLIR's wide-integer emulation on a kernel. It does so on every target: models use int64 for
// indices and masks, where speed does not matter, and one path is then tested everywhere.
#include "compiler/Codegen/Passes.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Transforms/WideIntEmulationConverter.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_EMULATEINT64
#include "compiler/Codegen/Passes.h.inc"
namespace {

class EmulateInt64 : public impl::EmulateInt64Base<EmulateInt64> {
  void runOnOperation() override {
    kernel::FuncOp function = getOperation();
    auto isWide = [](Type type) { return type.isInteger(64); };
    auto findWide = [&](Operation *op) {
      return llvm::any_of(op->getResultTypes(), isWide) ? WalkResult::interrupt()
                                                        : WalkResult::advance();
    };
    if (!function.walk(findWide).wasInterrupted())
      return;

    arith::WideIntEmulationConverter converter(32);
    ConversionTarget target(getContext());
    target.markUnknownOpDynamicallyLegal([&](Operation *op) {
      return llvm::none_of(op->getOperandTypes(), isWide) &&
             llvm::none_of(op->getResultTypes(), isWide);
    });
    RewritePatternSet patterns(&getContext());
    arith::populateArithWideIntEmulationPatterns(converter, patterns);
    scf::populateSCFStructuralTypeConversions(converter, patterns);
    if (failed(applyPartialConversion(function, target, std::move(patterns))))
      return signalPassFailure();
    // Folding takes apart most of the pairs again.
    (void)applyPatternsGreedily(function, RewritePatternSet(&getContext()));
  }
};

} // namespace
} // namespace modelc
