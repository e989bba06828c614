#include "compiler/Analysis/RecipeReads.h"

#include "dialects/Graph/Generics.h"

using namespace mlir;

namespace modelc {

constexpr int64_t kMaxReads = 256;

bool RecipeReads::add(Operation *op) {
  bool shares = graph::isElementwise(op);
  Sources own;
  int64_t reads = isa<graph::WeightOp, graph::IndexOp>(op) ? 1 : 0;
  for (Value operand : op->getOperands())
    for (auto [source, count] : sources.lookup(operand))
      if (!shares || own.try_emplace(source, count).second)
        reads += count;
  // A splat is free, but its copies in a concat are not.
  if (isa<graph::ConcatOp>(op))
    reads = std::max<int64_t>(reads, op->getNumOperands());
  if (!shares && reads > 0)
    own[op] = reads;
  sources[op->getResult(0)] = std::move(own);
  return reads <= kMaxReads;
}

} // namespace modelc
