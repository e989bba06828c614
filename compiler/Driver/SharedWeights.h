// Stores each weight once, however many programs or dispatches read it, and in whatever layouts.
#pragma once

#include "compiler/Weights/WeightStore.h"

#include "mlir/IR/BuiltinOps.h"

namespace modelc {

/// Makes the uploads of the lowered programs hold their sources, where that is worth packing on the
/// device. Gives the module whose dispatches do that packing, still to be lowered, or null.
mlir::OwningOpRef<mlir::ModuleOp> shareWeights(llvm::ArrayRef<mlir::ModuleOp> programs,
                                               const WeightStore &store);

} // namespace modelc
