#pragma once

#include "compiler/Analysis/RecipeReads.h"
#include "compiler/Weights/WeightStore.h"
#include "dialects/Graph/Graph.h"

#include "llvm/ADT/DenseMap.h"

namespace modelc {

/// Knows which tensors depend on weights alone. Ops are added in their order in the block.
class ConstantAnalysis {
public:
  void add(mlir::Operation *op);

  bool canCompute(mlir::Value value) const { return facts.contains(value); }
  bool isConstant(mlir::Value value) const;
  /// Whether storing the value takes no more elements than the data it is made from.
  bool isCompact(mlir::Value value) const;

  /// Whether the value is f16 weights that have only been widened and moved.
  bool isHalf(mlir::Value value) const { return facts.lookup(value).form == Form::Half; }
  /// If the value is quantised weights that have only been moved, an op that shows their format.
  graph::DequantizeOp getQuantized(mlir::Value value) const { return facts.lookup(value).format; }
  /// Whether arithmetic on the value would make the bundle larger.
  bool isNarrow(mlir::Value value) const { return isHalf(value) || getQuantized(value); }
  /// Equal for two values that can be joined and still be stored as narrowly.
  int64_t getFormatKey(mlir::Value value) const;

private:
  enum class Form : uint8_t {
    Plain,
    Half,
    /// Widened from bytes. Storing it would undo a quantisation, so it does not count as constant.
    Widened,
    Quantized,
  };
  struct Facts {
    int64_t sourceElements = 0;
    int64_t depth = 0;
    Form form = Form::Plain;
    graph::DequantizeOp format;
  };
  bool findForm(mlir::Operation *op, Facts &result) const;

  llvm::DenseMap<mlir::Value, Facts> facts;
  RecipeReads reads;
};

/// The analysis of a `graph.constant`'s recipe.
ConstantAnalysis analyzeRecipe(graph::ConstantOp constant);

/// Of the elements that are finite and not zero.
struct Magnitudes {
  float least = std::numeric_limits<float>::infinity(), largest = 0;

  void add(float value) {
    if (float magnitude = std::abs(value); magnitude != 0 && std::isfinite(magnitude)) {
      least = std::min(least, magnitude);
      largest = std::max(largest, magnitude);
    }
  }
};
/// `tensor` is an f32 value in a `graph.constant`'s recipe.
Magnitudes measureMagnitudes(mlir::Value tensor, const WeightStore &store);

} // namespace modelc
