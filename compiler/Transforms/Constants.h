#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseMap.h"

namespace modelc {

/// Knows which tensors depend on weights alone. Ops are added in their order in the block.
class ConstantAnalysis {
public:
  void add(mlir::Operation *op);

  bool isConstant(mlir::Value value) const { return facts.contains(value); }
  /// Whether storing the value takes no more elements than the data it is made from.
  bool isCompact(mlir::Value value) const;

private:
  struct Facts {
    int64_t sourceElements = 0;
    int64_t depth = 0;
  };
  llvm::DenseMap<mlir::Value, Facts> facts;
};

} // namespace modelc
