#pragma once

#include "dialects/Graph/Graph.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace modelc {

struct MeasuredTensor {
  mlir::Value tensor;
  /// The one that would round it, as its result or as an operand.
  graph::DispatchOp dispatch;
  std::string layer;
};

/// Gives the model the outputs that `Precision::measuresRanges` describes. Dispatches in branches
/// and loops are left out.
void addRangeOutputs(mlir::func::FuncOp function, llvm::ArrayRef<MeasuredTensor> tensors);

} // namespace modelc
