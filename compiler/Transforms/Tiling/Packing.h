// A constant's recipe in two parts: a source that is the same for every target, and the packing
// that a program can do on the device as it loads.
#pragma once

#include "dialects/Graph/Generics.h"

namespace modelc {

/// On a dispatch: the columns for which its weights are packed, if not for those of its tiles.
constexpr llvm::StringLiteral kPackedWidthAttribute = "graph.packed_width";

class Packing {
public:
  /// Nothing unless the packing has one source, of words or of fields in words.
  static std::optional<Packing> split(mlir::Value packed);

  /// Builds the source as it is stored: row-major, with narrow numbers side by side.
  mlir::Value buildSource(mlir::OpBuilder &builder) const;
  /// The type in which a packing dispatch reads that.
  mlir::Type getSourceType() const;
  /// Whether the stored source already has the packed bytes.
  bool changesNothing() const;
  /// Builds a dispatch that makes the packed bytes of `stored`.
  graph::DispatchOp buildDispatch(mlir::OpBuilder &builder, mlir::Value stored) const;

private:
  bool findSource(mlir::Value value);
  mlir::Value rebuild(mlir::OpBuilder &builder, mlir::Value value, mlir::IRMapping &clones) const;

  /// `last` is the packed tensor before it is rounded to f16, if it is.
  mlir::Value last, source;
  bool roundsToHalves = false, computes = false;
  /// Of each element of the source.
  int64_t bits = 32;
  llvm::DenseSet<mlir::Value> weighted, visited;
};

} // namespace modelc
