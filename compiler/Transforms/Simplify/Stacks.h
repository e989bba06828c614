// Puts tensors of one form side by side along a new first axis, without copying them on the device.
#pragma once

#include "compiler/Analysis/Constants.h"
#include "compiler/Transforms/Simplify/Batching.h"
#include "compiler/Weights/WeightStore.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <map>

namespace modelc {

/// Weights are joined in the store, and slices of one tensor become a view or a gather of it.
/// Views, and arithmetic on weights, are repeated on the stacks of their operands.
class Stacker {
public:
  /// Without a store, different weights have different forms.
  Stacker(WeightStore *store, const ConstantAnalysis &constants)
      : store(store), constants(constants) {}

  /// Equal for values that can be stacked.
  int64_t getForm(mlir::Value value);
  /// Equal for ops that differ only in operands that can be stacked.
  int64_t getForm(mlir::Operation *op);

  BatchOperand stack(mlir::OpBuilder &builder, llvm::ArrayRef<mlir::Value> values);
  /// The results of all the ops, each stacked.
  llvm::SmallVector<mlir::Value> stackResults(mlir::OpBuilder &builder,
                                              llvm::ArrayRef<mlir::Operation *> ops);

  /// `source`'s elements at the given row-major offsets, which have the result's shape.
  static mlir::Value gatherFlat(mlir::OpBuilder &builder, mlir::Value source, mlir::Value offsets);
  mlir::Value createTable(mlir::OpBuilder &builder, mlir::Location location, const Shape &shape,
                          const std::vector<int32_t> &numbers);

private:
  enum class Kind : uint8_t { Single, Weight, Splat, Slice, Repeated };
  using Key = std::vector<intptr_t>;

  Kind classify(mlir::Value value) const;
  int64_t intern(Key key);
  mlir::Value stackBytes(mlir::OpBuilder &builder, llvm::ArrayRef<mlir::Value> values);
  mlir::Value stackSlices(mlir::OpBuilder &builder, llvm::ArrayRef<mlir::Value> values);
  /// Where the ops' bodies hold different numbers, gives their batch an input with them all.
  void stackNumbers(mlir::linalg::GenericOp batch, llvm::ArrayRef<mlir::Operation *> ops);

  WeightStore *store;
  const ConstantAnalysis &constants;
  std::map<Key, int64_t> numbers;
  llvm::DenseMap<mlir::Value, int64_t> forms;
};

} // namespace modelc
