// What the ratings of all generators' tilings have in common.
#pragma once

#include "compiler/Target/TileTables.h"
#include "compiler/Target/TilingLimits.h"
#include "dialects/Graph/Generics.h"

#include <cmath>

namespace modelc {

struct TilingCandidate {
  graph::AxesAttr axes;
  graph::TilingAttr tiling;
  /// An estimate of the relative speed.
  double rating;
  /// Where in the family's tables it comes from.
  const TileRow *row;
};

/// The share of the tiles along an axis that lies inside it.
inline double getUsefulShare(int64_t extent, int64_t tile) {
  extent = std::max<int64_t>(extent, 1);
  return static_cast<double>(extent) / static_cast<double>(llvm::alignTo(extent, tile));
}

inline int64_t countBusyThreads(base::TargetAttr target) {
  return target.getCores() * getFamily(target.getFamily()).threadsPerCore;
}

/// Threads on an emptier device wait for memory less, so speed falls more slowly than their number.
inline double rateFullness(int64_t threads, base::TargetAttr target) {
  return std::sqrt(
      std::min(static_cast<double>(threads) / static_cast<double>(countBusyThreads(target)), 1.0));
}

/// Matrices that no device of the family has are never chosen, but a tuning file may name them.
inline double getSpeed(const TileRow &row, base::TargetAttr target, base::DotAttr matrices) {
  bool isAbsent = row.matrix && matrices.getRows() > getFamily(target.getFamily()).matrixRows;
  return isAbsent ? 0 : row.speed;
}

/// The subgroups that multiply matrices in a workgroup of this row.
inline int64_t countMatrixSubgroups(const TileRow &row, int64_t workgroup, base::DotAttr dot) {
  return !row.matrix ? 0 : dot ? std::max<int64_t>(workgroup / dot.getLanes(), 1) : 1;
}

/// Why the dispatch's matmul cannot multiply in f16 as the row does, or null.
inline const char *findPrecisionMisfit(graph::DispatchOp dispatch, const TileRow &row) {
  if ((!row.matrix || sumsBytes(dispatch)) && !row.half)
    return nullptr;
  mlir::linalg::GenericOp matmul = graph::findOp(dispatch, graph::isContraction);
  if (!matmul || graph::isScaledByBlocks(matmul) ||
      !matmul->hasAttr(graph::kHalfOperandsAttribute) ||
      (row.matrix && matmul->hasAttr(graph::kRoundedOperandsAttribute)))
    return "the operands may not be rounded to f16";
  for (mlir::Value input : dispatch.getInputs())
    if (auto weight = input.getDefiningOp<graph::ConstantOp>();
        row.half && weight && weight->hasAttr(graph::kMagnifiedAttribute))
      return "sums of its weights may not fit f16";
  return nullptr;
}

} // namespace modelc
