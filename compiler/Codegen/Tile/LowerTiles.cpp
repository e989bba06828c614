// Replaces each tile function by its kernel (Lowering.cpp), and gives its launches what that turns
// out to need: sizes from the host, the page of zeros and the failures that it can report.
#include "compiler/Codegen/Passes.h"
#include "compiler/Codegen/Tile/Lowering.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_LOWERTILES
#include "compiler/Codegen/Passes.h.inc"
namespace {

Value createZeros(func::FuncOp model) {
  auto builder = OpBuilder::atBlockBegin(&model.front());
  Type type = getTensorType({kernel::kZeroPageElements}, builder.getF32Type());
  auto zeros = graph::ConstantOp::create(builder, model.getLoc(), type);
  builder.createBlock(&zeros.getRecipe());
  graph::YieldOp::create(
      builder, model.getLoc(),
      graph::SplatOp::create(builder, model.getLoc(), type, builder.getF32FloatAttr(0)));
  return zeros;
}

class LowerTiles : public impl::LowerTilesBase<LowerTiles> {
  void runOnOperation() override {
    llvm::StringMap<LoweredKernel> kernels;
    auto sources = llvm::to_vector(getOperation().getOps<tile::FuncOp>());
    for (auto [source, lowered] : llvm::zip(sources, lowerToKernels(sources))) {
      kernels.try_emplace(source.getSymName(), std::move(lowered));
      source.erase();
    }
    for (func::FuncOp model : getOperation().getOps<func::FuncOp>()) {
      Value zeros;
      for (kernel::LaunchOp launch : graph::getOpsInOrder<kernel::LaunchOp>(model)) {
        auto found = kernels.find(launch.getKernel());
        if (found == kernels.end())
          continue;
        const LoweredKernel &lowered = found->second;
        Shape sizes = lowered.sizes;
        for (Size &size : sizes)
          size = kernel::substituteValues(size, launch.getValuesAttr());
        launch.setSizesAttr(base::ShapeAttr::get(&getContext(), sizes));
        launch.setFailuresAttr(lowered.failures);
        if (lowered.usesZeros)
          launch.getInputsMutable().append(zeros = zeros ? zeros : createZeros(model));
      }
    }
  }
};

} // namespace
} // namespace modelc
