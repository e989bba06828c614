// "The value of this tensor at these indices": the one routine behind all fusion. It loads a stored
// tensor, remaps indices through a view, inlines an elementwise body or loops over a reduction.
#pragma once

#include "compiler/Codegen/Emit/KernelBuilder.h"
#include "dialects/Graph/Generics.h"

namespace modelc {

class TensorReader {
public:
  /// Gives an element of a dispatch's input, or zero where the mask does not hold.
  using Loader =
      std::function<mlir::Value(mlir::BlockArgument, const Size &offset, const Condition &mask)>;

  /// With no loader, the dispatch's inputs are the kernel's.
  explicit TensorReader(KernelBuilder &kernel, Loader loader = nullptr)
      : kernel(kernel), loader(std::move(loader)) {}

  /// Where `mask` does not hold, the indices may be out of range and the value means nothing.
  mlir::Value read(mlir::Value tensor, const Indices &indices, const Condition &mask = {});

  /// Lets a generator supply an element that it has computed in its own way.
  void define(mlir::Value tensor, const Indices &indices, mlir::Value value);

  /// Says which threads will use the next values. Only those can fail the run.
  void setActive(Condition condition) { active = std::move(condition); }

  /// Stores one of a scatter's values, in a vector that begins at `start` of the kernel's result.
  void scatter(graph::ScatterOp op, const Indices &indices, Condition inside, const Size &start = 0,
               llvm::function_ref<mlir::Value(mlir::Value)> encode = nullptr);

  /// Applies the generic's body at `loops` to the partial results.
  Values step(mlir::linalg::GenericOp generic, const Indices &loops, const Values &partial,
              const Condition &mask = {});

private:
  mlir::Value readView(graph::ViewInterface view, const Indices &indices, Condition mask);
  mlir::Value readConcat(graph::ConcatOp concat, Indices indices, const Condition &mask);
  mlir::Value readGather(graph::GatherOp gather, const Indices &indices, const Condition &mask);
  mlir::Value readGeneric(mlir::OpResult result, const Indices &indices, const Condition &mask);
  mlir::Value createConstant(mlir::TypedAttr value);

  KernelBuilder &kernel;
  Loader loader;
  Condition active;
};

} // namespace modelc
