#pragma once

#include "dialects/Graph/Graph.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace modelc {

/// Gives the model the outputs that `Precision::measuresRanges` describes, for dispatches and their
/// layers. Those in branches and loops are left out.
void addRangeOutputs(mlir::func::FuncOp function,
                     llvm::ArrayRef<std::pair<graph::DispatchOp, std::string>> layers);

} // namespace modelc
