// The order of the passes, which is decided here and nowhere else.
#pragma once

#include "compiler/Support/Precision.h"
#include "compiler/Weights/WeightStore.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

namespace modelc {

/// Where the pipeline can stop, in order.
enum class Stage : uint8_t {
  /// Dispatches with their layouts and tilings, which may still be replaced.
  Tilings,
  /// The same, merged, and with weights packed for those tilings.
  Graph,
  /// Tile functions as the generators wrote them.
  Tile,
  /// The code of one thread.
  Kernel,
  /// Buffers, bindings and barriers.
  Schedule,
  /// All that the bundle needs.
  Spirv,
};

struct PipelineOptions {
  Stage last = Stage::Spirv;
  bool fuse = true;
  bool reuseBuffers = true;
  std::string forcedTiling;
  Precision precision;
  /// What `graph.weight` names. Null for printed IR.
  WeightStore *weights = nullptr;
  unsigned taps = 0;
  /// Forms the dispatches that the first release did, for which its tuning files have tilings.
  bool firstRules = false;
  /// Whether any program of the bundle multiplies in fp16. All then store the same weights.
  bool sumsHalves = false;
  /// The bytes of activations that strips are to aim for, or zero.
  int64_t memoryAim = 0;
  /// Unless zero, tensors above this run in strips even if a binding reaches them.
  int64_t stripBytes = 0;
  bool largeTensors = true;
  /// Whether a launch may pass constants to its kernel. The steps that pack weights cannot.
  bool shareKernels = true;
};

void registerDialects(mlir::DialectRegistry &registry);

/// From an imported module that has a target.
void buildPipeline(mlir::OpPassManager &passes, const PipelineOptions &options);
/// Just the part after `Stage::Tilings`.
void buildPipelineFromTilings(mlir::OpPassManager &passes, const PipelineOptions &options);
/// Just the part after `Stage::Graph`.
void buildPipelineFromGraph(mlir::OpPassManager &passes, const PipelineOptions &options);

} // namespace modelc
