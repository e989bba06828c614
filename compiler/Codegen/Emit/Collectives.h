// The one place where the threads of a workgroup combine values. Every thread of it must get here.
#pragma once

#include "compiler/Codegen/Emit/KernelBuilder.h"
#include "dialects/Tile/Registers.h"

namespace modelc {

/// An associative operation on words.
struct Combiner {
  std::function<mlir::Value(mlir::Value, mlir::Value)> apply;
  /// If it is just one op, for which a subgroup may have an instruction.
  std::optional<mlir::TypeID> op;

  template <typename Op>
  static Combiner of(KernelBuilder &kernel) {
    return {
        [&](mlir::Value a, mlir::Value b) { return Op::create(kernel.ops, kernel.location, a, b); },
        mlir::TypeID::get<Op>()};
  }
};

/// Combines each of `values` over each group, for all of its threads.
Values reduceAcross(KernelBuilder &kernel, const Values &values, tile::ThreadGroup group,
                    const Combiner &combiner);

/// The same for the first thread of each group alone, which then runs `use`.
void reduceToFirst(KernelBuilder &kernel, const Values &values, tile::ThreadGroup group,
                   const Combiner &combiner, llvm::function_ref<void(const Values &)> use);

/// An exclusive scan: the sum of an i32 over the threads before this one in the workgroup.
mlir::Value sumEarlierThreads(KernelBuilder &kernel, mlir::Value value);

/// A tensor of the graph that all threads of the workgroup can read and write.
class WorkgroupTensor {
public:
  WorkgroupTensor() = default;
  WorkgroupTensor(KernelBuilder &kernel, mlir::Value tensor);

  mlir::Value load(KernelBuilder &kernel, const Size &offset, const Condition &mask) const;
  void store(KernelBuilder &kernel, mlir::Value value, const Size &offset) const;

private:
  mlir::Value memory;
  bool isBoolean = false;
};

} // namespace modelc
