#include "compiler/Codegen/Passes.h"
#include "compiler/Driver/Pipeline.h"
#include "compiler/Planning/Passes.h"
#include "compiler/Transforms/Passes.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  modelc::registerDialects(registry);
  modelc::registerTransformsPasses();
  modelc::registerCodegenPasses();
  modelc::registerPlanningPasses();
  mlir::registerCSE();
  mlir::PassPipelineRegistration<>(
      "modelc-pipeline", "Every pass, in the compiler's order",
      [](mlir::OpPassManager &passes) { modelc::buildPipeline(passes, {}); });
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "modelc's pass driver\n", registry));
}
