#include "compiler/Driver/Pipeline.h"

#include "compiler/Codegen/Passes.h"
#include "compiler/Codegen/Spirv/Spirv.h"
#include "compiler/Planning/Passes.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/WeightPasses.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace modelc {

void registerDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, base::BaseDialect, func::FuncDialect, graph::GraphDialect,
                  kernel::KernelDialect, linalg::LinalgDialect, math::MathDialect, scf::SCFDialect,
                  schedule::ScheduleDialect, tile::TileDialect, vector::VectorDialect>();
  registerSpirvDialect(registry);
}

void buildPipeline(OpPassManager &passes, const PipelineOptions &options) {
  OpPassManager &graph = passes.nest<func::FuncOp>();
  graph.addPass(createCSEPass());
  if (!options.firstRules)
    graph.addPass(createHoistSlices());
  graph.addPass(createFormIntegerProducts(options.weights));
  graph.addPass(createExpandDequantize());
  graph.addPass(createInlineScales());
  if (options.fuse) {
    graph.addPass(createMatchAttention({.firstRules = options.firstRules}));
    if (!options.firstRules)
      graph.addPass(createDropEmptyMasks(options.weights));
    graph.addPass(createMergeSmallOps(options.weights, options.firstRules));
    graph.addPass(createHoistFromLoops());
  }
  graph.addPass(createSinkViews());
  graph.addPass(createFoldScales());
  graph.addPass(createMergeProducts());
  // Its transforms multiply the size of the weights, and magnify their rounding.
  if (!options.precision.half && options.precision.weightBits == 0)
    graph.addPass(createUseWinograd({.firstRules = options.firstRules}));
  graph.addPass(createSplitGathers());
  graph.addPass(createFoldConstants());
  if (options.precision.weightBits != 0)
    graph.addPass(createQuantizeWeights(options.weights, options.precision));
  graph.addPass(createScaleHalfWeights(
      options.weights, options.sumsHalves && !options.precision.halfLayers &&
                           !options.precision.measuresRanges && !options.firstRules));
  if (!options.firstRules || options.precision.byteActivations)
    graph.addPass(createQuantizeActivations({.all = options.precision.byteActivations}));
  if (options.fuse && !options.firstRules)
    graph.addPass(createFindSpans(options.weights));
  if (!options.firstRules)
    graph.addPass(createSplitStatistics({.bytes = options.memoryAim > 0 ? 1 : 0}));
  graph.addPass(createMarkExactOps());
  graph.addPass(createFormDispatches({.fuse = options.fuse, .taps = options.taps}));
  graph.addPass(createUpdateStates());
  if (options.precision.half)
    graph.addPass(createChoosePrecision(options.weights, options.precision));
  if (options.fuse && !options.firstRules)
    graph.addPass(createSkipUnchanged());
  if (options.fuse)
    graph.addPass(createFuseLoops({.firstRules = options.firstRules}));
  graph.addPass(createLimitBindings());
  graph.addPass(createTileRoutines());
  graph.addPass(createChooseLayouts());
  graph.addPass(createGatherTexels());
  if (options.fuse && !options.firstRules)
    graph.addPass(createFusePixelLayers());
  graph.addPass(createChooseTilings({.forced = options.forcedTiling}));
  passes.addPass(createAlignEntries());
  if (options.last != Stage::Tilings)
    buildPipelineFromTilings(passes, options);
}

void buildPipelineFromTilings(OpPassManager &passes, const PipelineOptions &options) {
  OpPassManager &graph = passes.nest<func::FuncOp>();
  if (options.fuse)
    graph.addPass(createMergeDispatches());
  graph.addPass(createPackWeights());
  graph.addPass(createFormStrips({.aim = options.memoryAim, .bytes = options.stripBytes}));
  graph.addPass(createPlaceConcatenations());
  graph.addPass(createChooseTypes());
  if (options.last != Stage::Graph)
    buildPipelineFromGraph(passes, options);
}

void buildPipelineFromGraph(OpPassManager &passes, const PipelineOptions &options) {
  passes.addPass(createGenerateTiles());
  if (options.last == Stage::Tile)
    return;

  passes.nest<tile::FuncOp>().addPass(createPrefetch());
  passes.addPass(createLowerTiles());
  OpPassManager &threads = passes.nest<kernel::FuncOp>();
  threads.addPass(createAllocateShared());
  threads.addPass(createPlaceBarriers());
  passes.addPass(createKeepSizesOnDevice());
  if (options.shareKernels)
    passes.addPass(createShareKernels());
  passes.nest<kernel::FuncOp>().addPass(createCSEPass());
  if (options.last == Stage::Kernel)
    return;

  passes.addPass(
      createPlanSchedule({.reuse = options.reuseBuffers, .largeTensors = options.largeTensors}));
  passes.addPass(createBindOperands());
  if (options.last == Stage::Schedule)
    return;

  passes.addPass(createLowerTexels());
  OpPassManager &kernels = passes.nest<kernel::FuncOp>();
  kernels.addPass(createVectorizeAccesses());
  kernels.addPass(createLowerStorage());
  kernels.addPass(createExpandArithmetic());
  kernels.addPass(createLimitTrips());
  kernels.addPass(createGuardEmptyLoops());
  kernels.addPass(createEmulateInt64());
  kernels.addPass(createCSEPass());
  kernels.addPass(createDelayStaging());
  kernels.addPass(createPinStoredValues());
  kernels.addPass(createChooseTexelBuffers());
  passes.addPass(createConvertToSpirv());
}

} // namespace modelc
