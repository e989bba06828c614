// How a dispatch walks through memory, which decides its layout and its tiling.
#pragma once

#include "dialects/Graph/Generics.h"

namespace modelc {

/// A read of one of the dispatch's inputs.
struct Access {
  mlir::BlockArgument input;
  Indices indices;
};

/// Of the reads that the element of `value` at `indices` needs, the one into the largest input that
/// is not a weight, if there is one.
std::optional<Access> findMainAccess(mlir::Value value, const Indices &indices);

/// For each axis of `shape`, about how many elements the access moves when that index grows by one.
std::vector<double> getStrides(const Access &access, const Shape &shape);

/// Sorts by falling stride, with the axes of extent 1 first. The order stays if the access ignores
/// one of the other axes.
void sortByStride(Axes &axes, const std::optional<Access> &access, const Shape &shape);

/// False only if the element of `value` at `indices` is the same for all values of index `id`.
bool variesWith(mlir::Value value, const Indices &indices, int id);

/// Whether the operand has long unbroken runs along this loop. Nothing for a weight.
std::optional<bool> isContiguousAlong(mlir::linalg::GenericOp generic, mlir::OpOperand *operand,
                                      int64_t loop);

/// The axes of the yielded tensor, in the order that reads the main input most directly.
Axes getReadingOrder(graph::DispatchOp dispatch);

/// A contraction as a batch of matrix products. Threads spread along the columns.
struct MatrixProduct {
  mlir::linalg::GenericOp generic;
  mlir::OpOperand *rowOperand, *columnOperand;
  /// Axes of the result.
  Axes batch, rows, columns;
  /// Loops, with the one that is closest to contiguous in the row operand last.
  Axes reduced;
};

/// Nothing if the dispatch has no contraction, or none with enough columns to share a load, as in a
/// depthwise convolution.
std::optional<MatrixProduct> matchMatrixProduct(graph::DispatchOp dispatch);

/// The weight that is this value inside a dispatch, if it is one.
graph::ConstantOp getWeight(mlir::Value value);

} // namespace modelc
