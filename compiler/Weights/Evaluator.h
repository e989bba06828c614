// Computes the bytes of a recipe: the region of a `graph.constant` or a `schedule.upload`.
#pragma once

#include "compiler/Weights/Column.h"
#include "compiler/Weights/WeightStore.h"

#include "mlir/IR/Block.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace modelc {

/// Whether this op may be part of a recipe.
bool canEvaluate(mlir::Operation *op);

/// Passes the elements of a tensor that depends on weights alone to `visit`, in row-major order.
void visitElements(mlir::Value tensor, const WeightStore &store,
                   llvm::function_ref<void(const Column &)> visit);

/// Passes the row-major bytes to `write` in small pieces, so a large weight needs no memory.
void evaluateRecipe(mlir::Block &recipe, const WeightStore &store,
                    llvm::function_ref<void(std::string_view)> write);

} // namespace modelc
