#include "compiler/Analysis/Structure.h"

using namespace mlir;

namespace modelc {
namespace {

/// Layers share their splats and empty tensors, which therefore lie wherever the first one put
/// them.
void sinkOpsWithoutOperands(Block &body) {
  DenseSet<Operation *> placed;
  for (Operation *user : llvm::map_to_vector(body, [](Operation &op) { return &op; }))
    for (Value operand : user->getOperands())
      if (Operation *source = operand.getDefiningOp();
          source && source->getNumOperands() == 0 && placed.insert(source).second)
        source->moveBefore(user);
}

} // namespace

std::string printStructure(graph::DispatchOp dispatch, ArrayRef<StringRef> ignored) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::interleaveComma(dispatch.getBody()->getArgumentTypes(), stream);
  OwningOpRef<graph::DispatchOp> copy = dispatch.clone();
  (*copy)->setOperands({});
  for (StringRef name : ignored)
    (*copy)->removeAttr(name);
  sinkOpsWithoutOperands(*copy->getBody());
  (*copy)->print(stream, OpPrintingFlags().printGenericOpForm().useLocalScope());
  return text;
}

} // namespace modelc
