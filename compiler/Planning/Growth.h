// How large each tensor is in a session that grows its memory on demand.
#pragma once

#include "compiler/Planning/Timeline.h"
#include "dialects/Graph/Graph.h"

#include <map>

namespace modelc {

class Growth {
public:
  Growth(mlir::Operation *function, const Timeline &timeline);

  /// The bytes of a tensor that is first written in that wave, with its padding. They
  /// are a formula of the symbols' rooms or, for a port, of the symbols themselves.
  Size countBytes(mlir::Value tensor, int64_t firstWave, bool isPort);

  /// Whether a formula has used the symbol that this op reads.
  bool dependsOn(graph::ReadOp read) const { return used.contains(read); }

private:
  const Timeline &timeline;
  int64_t slack;
  /// For each symbol that is read, where the host learns it in time to make room, or null.
  std::map<std::string, mlir::Operation *> reads;
  llvm::DenseSet<mlir::Operation *> used;
};

constexpr int64_t kBufferGranule = 16;

} // namespace modelc
