#include "compiler/Planning/Growth.h"

#include "dialects/Base/Rooms.h"

using namespace mlir;

namespace modelc {

Growth::Growth(Operation *function, const Timeline &timeline)
    : timeline(timeline), slack(getTarget(function).has(Quirk::Simd) ? kMaxOverreadBytes : 0) {
  for (graph::ReadOp read : graph::getOpsInOrder<graph::ReadOp>(function)) {
    auto [known, isNew] = reads.try_emplace(read.getSymbol().getValue().asAtom()->name);
    // Memory cannot grow within a loop or a branch, nor for a value that is read more than once.
    if (!read.getDeferred() || read.getForRoom())
      known->second = isNew && read->getParentOp() == function ? read.getOperation() : nullptr;
  }
}

Size Growth::countBytes(Value tensor, int64_t firstWave, bool isPort) {
  auto bound = [&](const Atom &symbol) -> Size {
    if (auto read = reads.find(symbol.name); read != reads.end()) {
      if (!read->second || timeline.getWave(read->second) >= firstWave)
        return symbol.bounds.max;
      used.insert(read->second);
    }
    return isPort ? Size::symbol(symbol.name, symbol.bounds.min, symbol.bounds.max)
                  : getRoom(symbol);
  };
  Size bytes = getMaxBytes(RankedTensorType::get({}, getElementType(tensor)));
  for (const Size &extent : getShape(tensor))
    bytes = bytes * boundFromAbove(extent, bound);
  return ceilDiv(max(bytes, 1) + slack, kBufferGranule) * kBufferGranule;
}

} // namespace modelc
