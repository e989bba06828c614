#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

#include <string>

namespace modelc {

/// Equal for two tensors that are computed alike from the same weights, wherever their ops stand.
std::string describeRecipe(mlir::Value tensor);

/// Clones the ops that the value needs, except those whose results `clones` has.
mlir::Value cloneWithProducers(mlir::OpBuilder &builder, mlir::Value value,
                               mlir::IRMapping &clones);

} // namespace modelc
