#include "compiler/Codegen/Launch/Reports.h"

#include "compiler/Analysis/Fusion.h"
#include "compiler/Codegen/Legalize/ExpandArithmetic.h"
#include "compiler/Target/TilingLimits.h"
#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {

Size estimateCost(graph::DispatchOp dispatch) {
  Size cost = countElements(dispatch.getDomain());
  for (linalg::GenericOp generic : dispatch.getBody()->getOps<linalg::GenericOp>())
    cost = cost + countElements(graph::getLoopExtents(generic)) * countInstructions(generic);
  if (graph::RoutineInterface routine = dispatch.getRoutine())
    cost = cost + routine.estimateCost();
  for (auto loop : dispatch.getBody()->getOps<graph::FusedLoopOp>())
    for (auto step : loop.getBody()->getOps<graph::DispatchOp>())
      cost = cost + loop.countTripsAtOnce() * estimateCost(step);
  return cost;
}

DictionaryAttr createReport(graph::DispatchOp dispatch, graph::TilingAttr tiling) {
  llvm::SetVector<StringRef> names;
  if (linalg::GenericOp root = graph::findOp(dispatch, graph::isReduction))
    names.insert(getNodeName(root.getLoc()));
  dispatch.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getNumResults() != 0 && !isFreeToRepeat(op))
      names.insert(getNodeName(op->getLoc()));
    return isa<linalg::GenericOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  names.insert(getNodeName(dispatch.getLoc()));
  Builder builder(dispatch);
  return builder.getDictionaryAttr(
      {builder.getNamedAttr("nodes", builder.getStrArrayAttr(names.getArrayRef())),
       builder.getNamedAttr("tiling", builder.getStringAttr(describeTiling(tiling)))});
}

} // namespace modelc
