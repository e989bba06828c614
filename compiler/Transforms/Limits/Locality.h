// Along which axes dispatches can run in strips, and which rows a strip then reads.
#pragma once

#include "compiler/Analysis/Footprints.h"

#include <map>

namespace modelc {

/// For the dispatches that can run in strips, the axis of the domain along which each would.
using StripAxes = llvm::DenseMap<mlir::Operation *, int64_t>;

/// The bytes that the tensor will probably take, once it has its storage type. Zero for a weight.
int64_t estimateBytes(mlir::Value tensor);
/// The place in memory, among a result's axes, of one of its dispatch's.
int64_t findStoredAxis(mlir::Value result, int64_t axis);
/// Strips along that axis start at multiples of this. Zero if there can be none.
int64_t getGranule(graph::DispatchOp dispatch, int64_t axis);
bool writesState(mlir::Operation *op);

class Locality {
public:
  /// Starts at the dispatches with tensors above `threshold` bytes, the largest first, and gives
  /// each the axis that has the place `preference` in memory. Its neighbours follow it.
  StripAxes chooseAxes(mlir::Block &block, int64_t threshold, size_t preference);

  /// The rows that strips of its owner read of an operand, or null unless the operand's own
  /// dispatch makes those rows in the same order.
  const Footprint *findRead(mlir::OpOperand &operand, const StripAxes &axes);

private:
  const Footprint *find(mlir::OpOperand &operand, int64_t axis, int64_t inputAxis);
  void spread(graph::DispatchOp seed, StripAxes &axes);

  llvm::DenseMap<mlir::Operation *, std::vector<Access>> accesses;
  std::map<std::tuple<mlir::OpOperand *, int64_t, int64_t>, const Footprint *> footprints;
  /// By all that a footprint depends on. Many layers read alike, and a table takes long to fill.
  std::map<std::pair<std::string, Axes>, std::optional<Footprint>> distinct;
};

} // namespace modelc
