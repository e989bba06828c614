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

  /// Supplies elements that are already computed. Whatever its indices, a read of such a tensor
  /// gives that element.
  void setGiven(llvm::SmallDenseMap<mlir::Value, mlir::Value> elements) {
    given = std::move(elements);
  }

  /// Says which threads will use the next values. Only those can fail the run.
  void setActive(Condition condition) { active = std::move(condition); }

private:
  /// Applies the generic's body at `loops` to the partial results.
  Values step(mlir::linalg::GenericOp generic, const Indices &loops, const Values &partial,
              const Condition &mask);
  mlir::Value readView(graph::ViewInterface view, const Indices &indices, Condition mask);
  mlir::Value readConcat(graph::ConcatOp concat, Indices indices, const Condition &mask);
  mlir::Value readGather(graph::GatherOp gather, const Indices &indices, const Condition &mask);
  mlir::Value readGeneric(mlir::OpResult result, const Indices &indices, const Condition &mask);
  /// Sums all the channels of the pixel, unless that is done, and picks one.
  mlir::Value readChannel(mlir::linalg::GenericOp generic, const Indices &indices, Condition mask);
  Values sumTogether(mlir::linalg::GenericOp generic, llvm::ArrayRef<Indices> elements,
                     const Condition &mask);
  mlir::Value createConstant(mlir::TypedAttr value);

  KernelBuilder &kernel;
  Loader loader;
  Condition active;
  llvm::SmallDenseMap<mlir::Value, mlir::Value> given;
};

/// Stores `value` at an offset that is data, if `inside` holds and the offset is below `extent`.
void scatter(KernelBuilder &kernel, mlir::Value value, unsigned result, mlir::Value offset,
             const Size &extent, Condition inside, bool keepsLargest = false);

} // namespace modelc
