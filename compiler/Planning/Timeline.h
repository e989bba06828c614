// When each launch runs, and for how long each tensor needs its bytes.
#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/MapVector.h"

namespace modelc {

/// Launches keep their order, and a wave ends when a launch depends on one in it. Running
/// everything as early as possible would save a few barriers, but keep far more tensors alive.
/// Waves are numbered straight through both sides of a branch and once through a loop.
class Timeline {
public:
  explicit Timeline(mlir::Operation *function);

  /// Of a launch, or of a read, which ends its wave.
  int64_t getWave(mlir::Operation *op) const { return waves.lookup(op); }

  /// What enters and leaves a branch or a loop has the same bytes as its result, and stands for it.
  /// A state's next value has those of the state.
  mlir::Value getStorage(mlir::Value tensor) const;

  struct Lifetime {
    int64_t first, last;
  };
  /// For each storage that a launch writes.
  const llvm::MapVector<mlir::Value, Lifetime> &getLifetimes() const { return lifetimes; }

private:
  /// The tensor that this one hands its bytes on to, or null.
  mlir::Value findHeir(mlir::Value tensor) const;
  void add(mlir::Block &block);
  void addLaunch(mlir::Operation *launch);
  void addControl(mlir::Operation *op);
  void use(mlir::Value tensor);
  void endWave();

  int64_t wave = 0;
  llvm::DenseSet<mlir::Value> readInWave, writtenInWave;
  /// The storages used since the innermost open loop began.
  llvm::DenseSet<mlir::Value> usedInLoop;
  llvm::DenseMap<mlir::Operation *, int64_t> waves;
  mutable llvm::DenseMap<mlir::Value, mlir::Value> storages;
  llvm::MapVector<mlir::Value, Lifetime> lifetimes;
};

} // namespace modelc
