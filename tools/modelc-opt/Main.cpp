#include "compiler/Driver/Pipeline.h"
#include "compiler/Passes.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  modelc::registerDialects(registry);
  modelc::registerModelcPasses();
  mlir::registerCSE();
  mlir::PassPipelineRegistration<>(
      "modelc-pipeline", "Every pass, in the compiler's order",
      [](mlir::OpPassManager &passes) { modelc::buildPipeline(passes, {}); });
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "modelc's pass driver\n", registry));
}
