#include "test/fuzz/ImportHarness.h"

#include "compiler/Builder/Core/GraphState.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace modelc::fuzz {

/// A context costs more than most imports, but never frees its types and attributes.
static MLIRContext &getContext() {
  constexpr int kImportsPerContext = 200;
  static std::unique_ptr<MLIRContext> context;
  static int imports = 0;
  if (imports++ % kImportsPerContext == 0) {
    context = std::make_unique<MLIRContext>(MLIRContext::Threading::DISABLED);
    context->loadDialect<func::FuncDialect, graph::GraphDialect>();
  }
  return *context;
}

void checkImport(std::string_view file,
                 const std::function<void(Builder &, const Bytes &)> &import) {
  WeightStore weights;
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&getContext()));
  GraphState graph(*module, weights);
  // Both ways of computing float64 get their share of the inputs.
  graph.hasFloat64 = file.size() % 2 == 0;
  Builder builder(graph);
  try {
    import(builder, Bytes::own(std::string(file)));
    graph.finish();
  } catch (const Refusal &) {
    return;
  }
  if (failed(verify(*module)))
    std::abort();
}

} // namespace modelc::fuzz
